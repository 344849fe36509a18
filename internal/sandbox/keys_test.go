package sandbox

import (
	"os"
	"strings"
	"testing"
)

func TestGuardKey(t *testing.T) {
	t.Setenv("ODD_NAME", "sk-odd")
	t.Setenv("BRANCHFLIP_KEY_ODD_NAME", "") // so that it is put back
	t.Setenv("SOME_APIKEY", "sk-usual")
	for range 2 {
		if got := os.Getenv(GuardKey("ODD_NAME")); got != "sk-odd" {
			t.Errorf("the key is now %q", got)
		}
	}
	if env := strings.Join(KeylessEnviron(), "\n"); strings.Contains(env, "sk-odd") || strings.Contains(env, "sk-usual") || !strings.Contains(env, "PATH=") {
		t.Error("a key is left in the environment, or PATH is not")
	}
	for _, name := range []string{"SOME_APIKEY", "NOT_SET_AT_ALL", ""} {
		if got := GuardKey(name); got != name {
			t.Errorf("%q became %q", name, got)
		}
	}
}

func FuzzHide(f *testing.F) {
	f.Add("sk-test-0123456789abcdef", "key ", "sk-test-0123456789ab")
	f.Add("aaaaaaaaaaaa", "a", "a")
	f.Fuzz(func(t *testing.T, key, before, after string) {
		// A key with a bracket could be spelled by the marker itself.
		if len(key) < fragmentLen || strings.ContainsAny(key, "[]") {
			return
		}
		secrets := NewSecrets(key)
		if got := secrets.Hide(before + key + after); strings.Contains(got, key) || !secrets.In(before+key+after) {
			t.Errorf("%q still holds the key, or it was not seen", got)
		}
	})
}
