package engines

import (
	"path/filepath"

	"branchflip/internal/builtin"
	"branchflip/internal/store"
)

// copyDictionary writes the dictionary into a directory as both fuzzers read it, and returns the copy, or
// "" if it has no words. On their own they differ in what they refuse, and libFuzzer does not name the file.
func (o *Options) copyDictionary(dir string) (string, error) {
	if o.Dict == "" {
		return "", nil
	}
	text, err := builtin.PlainDictionary(o.Dict, func(warning string) { o.Notify.Notef("%s", warning) })
	if err != nil {
		return "", err
	} else if len(text) == 0 {
		o.Notify.Notef("%s has no words, so the fuzzer goes without a dictionary", o.Dict)
		return "", nil
	}
	path := filepath.Join(dir, "dictionary", filepath.Base(o.Dict))
	return path, store.WriteBytes(path, text)
}
