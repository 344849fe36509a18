package agent

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// A shorter value is a placeholder such as "EMPTY", which source code may contain.
const minSecretLen = 12

// secretName is narrower than sandbox.NamedLikeKey, since a file that holds such a value is refused.
var secretName = regexp.MustCompile(`(?i)(^|_)(KEY|TOKEN|SECRET|PASSWORD)$`)

// secrets are the keys that an agent could come by, and repeat.
type secrets []string

// findSecrets returns the keys in our environment, and those given.
func findSecrets(given []string) secrets {
	found := slices.Clone(given)
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); secretName.MatchString(name) {
			found = append(found, strings.TrimSpace(value))
		}
	}
	// A variable such as SSL_KEY can hold a path instead, which build scripts may name.
	return slices.DeleteFunc(found, func(s string) bool {
		_, err := os.Stat(s)
		return len(s) < minSecretLen || err == nil
	})
}

func (s secrets) hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text
}

func (s secrets) in(text string) bool {
	return slices.ContainsFunc(s, func(secret string) bool { return strings.Contains(text, secret) })
}
