package builtin

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"branchflip/internal/store"
)

var dictionaryEntry = regexp.MustCompile(`^(?:[^"=]*=?\s*)(".*")$`)

// ReadDictionary returns the words of a dictionary in the format of AFL++ and libFuzzer.
func ReadDictionary(path string) ([]string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return parseDictionary(f, path)
}

func parseDictionary(r io.Reader, name string) (words []string, _ error) {
	lines, n := bufio.NewScanner(store.TextReader(r)), 0
	for lines.Scan() {
		n++
		line := strings.TrimSpace(lines.Text())
		if line == "" || line[0] == '#' {
			continue
		}
		m := dictionaryEntry.FindStringSubmatch(line)
		if m == nil {
			return nil, fmt.Errorf(`%s:%d: not a dictionary entry: write "word" or name="word", with \xNN for other bytes`, name, n)
		}
		if word := unquote(m[1]); word != "" {
			words = append(words, word)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("%s:%d: the line is longer than 64 KiB: pass a dictionary with one word on each line", name, n+1)
	} else if err != nil {
		return nil, fmt.Errorf("reading the dictionary %s: %w", name, err)
	}
	return words, nil
}
