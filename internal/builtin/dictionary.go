package builtin

import (
	"fmt"
	"regexp"
	"strings"

	"branchflip/internal/store"
)

var dictionaryEntry = regexp.MustCompile(`^(?:[^"=]*=?\s*)(".*")$`)

// ReadDictionary returns the words of a dictionary in the format of AFL++ and libFuzzer.
func ReadDictionary(path string) ([]string, error) {
	text, err := store.ReadText(path, 64, "a dictionary")
	if err != nil {
		return nil, err
	}
	return parseDictionary(text, path)
}

func parseDictionary(text, name string) (words []string, _ error) {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		m := dictionaryEntry.FindStringSubmatch(line)
		if m == nil {
			return nil, fmt.Errorf(`%s:%d: not a dictionary entry: write "word" or name="word", with \xNN for other bytes`, name, i+1)
		}
		if word := unquote(m[1]); word != "" {
			words = append(words, word)
		}
	}
	return words, nil
}
