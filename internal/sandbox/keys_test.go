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
