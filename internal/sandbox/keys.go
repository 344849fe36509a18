package sandbox

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"branchflip/internal/store"
)

var keyVariable = regexp.MustCompile(`(?i)^[^=]*(KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL)`)

// NamedLikeKey reports whether a variable, given as NAME or NAME=VALUE, may hold a key.
func NamedLikeKey(variable string) bool { return keyVariable.MatchString(variable) }

// KeylessEnviron returns our environment without the variables that are named like keys.
func KeylessEnviron() []string { return slices.DeleteFunc(os.Environ(), NamedLikeKey) }

// GuardKey keeps a variable that is known to hold a key out of KeylessEnviron, whatever it is
// called, by renaming it if need be. It returns the name under which the key can be read.
func GuardKey(name string) string {
	if NamedLikeKey(name) {
		return name
	}
	guarded := "BRANCHFLIP_KEY_" + name
	if value := os.Getenv(name); value != "" && os.Setenv(guarded, value) == nil {
		_ = os.Unsetenv(name) // the name is a valid one
	}
	if os.Getenv(guarded) == "" {
		return name // for the error that says it is not set
	}
	return guarded
}

// guardedFiles has the files that are known to hold keys, as its keys.
var guardedFiles sync.Map

// GuardKeyFile keeps a file that is known to hold a key from a program that it lies beside, whatever it is called.
func GuardKeyFile(path string) {
	absolute, _ := filepath.Abs(path)
	if real, err := filepath.EvalSymlinks(absolute); err == nil && path != "" {
		guardedFiles.Store(real, true)
	}
}

func keyFiles() (paths []string) {
	for path := range guardedFiles.Range {
		paths = append(paths, path.(string))
	}
	return paths
}

const (
	// Any run of this many bytes from a secret is hidden, which also catches a key that a server has
	// shortened, wrapped or partly escaped. A shorter secret is mostly a word such as "EMPTY" or "ollama".
	fragmentLen = 12
	// Below this length a secret is a placeholder such as "x", and hiding it would only garble the text.
	minSecretLen = 4

	// Redacted stands where a secret was.
	Redacted = "[redacted]"
)

// Secrets finds and hides keys in text. The zero value knows none.
type Secrets struct {
	long, short []string
	fragments   map[string]bool
}

// NewSecrets returns the given keys, also as URLs and JSON spell them.
func NewSecrets(keys ...string) Secrets {
	s := Secrets{fragments: map[string]bool{}}
	for _, key := range keys {
		if len(key) < minSecretLen {
			continue
		}
		for _, form := range []string{key, url.QueryEscape(key), strings.ReplaceAll(key, "/", `\/`)} {
			if len(form) < fragmentLen {
				s.short = append(s.short, form)
			} else {
				s.long = append(s.long, form)
			}
			for i := 0; i+fragmentLen <= len(form); i++ {
				s.fragments[form[i:i+fragmentLen]] = true
			}
		}
	}
	return s
}

// secretVariable is narrower than keyVariable, since a file that holds such a value is refused.
var secretVariable = regexp.MustCompile(`(?is)^(?:[^=]*_)?(?:KEY|TOKEN|SECRET|PASSWORD)=\s*(.*?)\s*$`)

// EnvironSecrets returns the given keys and those in our environment, which a child could come by and repeat.
func EnvironSecrets(keys ...string) Secrets {
	for _, variable := range os.Environ() {
		if m := secretVariable.FindStringSubmatch(variable); m != nil {
			keys = append(keys, m[1])
		}
	}
	// A variable such as SSL_KEY can hold a path instead, which build scripts may name.
	return NewSecrets(slices.DeleteFunc(keys, func(key string) bool { return len(key) < fragmentLen || store.Exists(key) })...)
}

// In reports that text holds a whole secret that is not a short one.
func (s Secrets) In(text string) bool {
	return slices.ContainsFunc(s.long, func(key string) bool { return strings.Contains(text, key) })
}

// Hide removes secrets and their fragments. It leaves short secrets alone, since an answer may need those words.
func (s Secrets) Hide(text string) string {
	var b strings.Builder
	done := 0 // text[:done] is copied or hidden
	for i := 0; i+fragmentLen <= len(text) && len(s.fragments) > 0; i++ {
		if !s.fragments[text[i:i+fragmentLen]] {
			continue
		}
		if i >= done {
			b.WriteString(text[done:i])
			b.WriteString(Redacted)
		}
		done = i + fragmentLen
	}
	return b.String() + text[done:]
}

// HideAll removes short secrets too.
func (s Secrets) HideAll(text string) string {
	text = s.Hide(text)
	for _, key := range s.short {
		text = strings.ReplaceAll(text, key, Redacted)
	}
	return text
}
