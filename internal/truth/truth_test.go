package truth

import (
	"strings"
	"testing"
)

func TestRoute(t *testing.T) {
	if i, err := Route("q", "lua", []string{"js", "lua"}); i != 1 || err != nil {
		t.Errorf("by name: %d, %v", i, err)
	}
	if i, err := Route("q", "lua", []string{"renamed"}); i != 0 || err != nil {
		t.Errorf("to the only target: %d, %v", i, err)
	}
	if _, err := Route("q", "lua", []string{"js", "sql"}); err == nil || !strings.Contains(err.Error(), `"lua"`) {
		t.Errorf("to no target: %v", err)
	}
}
