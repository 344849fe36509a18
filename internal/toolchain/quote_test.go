package toolchain

import (
	"os/exec"
	"strings"
	"testing"
)

func TestBashReadsQuotedWordsBack(t *testing.T) {
	words := []string{"plain", "", "a b", "it's", `"$HOME"`, "~", "*", "é\n\xff", "a=b", "if", "#", "{a,b}"}
	got, err := exec.Command("bash", "-c", `printf '%s\0' `+Quote(words...)).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}
