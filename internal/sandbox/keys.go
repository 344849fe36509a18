package sandbox

import (
	"os"
	"regexp"
	"slices"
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
