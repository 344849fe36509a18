package builtin

import (
	"fmt"
	"regexp"
	"strings"

	"branchflip/internal/store"
)

var dictionaryEntry = regexp.MustCompile(`^(?:[^"=]*=?\s*)(".*")$`)

// ReadDictionary returns the words of a dictionary in the format of AFL++ and libFuzzer.
func ReadDictionary(path string) ([]string, error) { return readDictionary(path, func(string) {}) }

// PlainDictionary returns a dictionary's words in the part of the format that every
// fuzzer takes: ASCII, with no names. warn is told of each entry that is left out.
func PlainDictionary(path string, warn func(message string)) (text []byte, _ error) {
	words, err := readDictionary(path, warn)
	for _, word := range words {
		text = append(text, '"')
		for _, b := range []byte(word) {
			if b < ' ' || b > '~' || b == '"' || b == '\\' {
				text = fmt.Appendf(text, `\x%02x`, b)
			} else {
				text = append(text, b)
			}
		}
		text = append(text, '"', '\n')
	}
	return text, err
}

func readDictionary(path string, warn func(string)) ([]string, error) {
	text, err := store.ReadText(path, 64, "a dictionary")
	if err != nil {
		return nil, err
	}
	return parseDictionary(text, path, warn)
}

func parseDictionary(text, name string, warn func(string)) (words []string, _ error) {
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
		} else {
			warn(fmt.Sprintf("%s:%d: the word is empty, so it is left out", name, i+1))
		}
	}
	return words, nil
}
