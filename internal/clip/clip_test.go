package clip

import "testing"

func TestClipping(t *testing.T) {
	for _, c := range [][2]string{
		{Head("café", 4), "caf"},
		{Short("café", 5), "café"},
		{Short("café", 4), "caf ..."},
		{Counted("café au lait", 5), "café [8 more bytes]"},
		{Counted("a\xff", 2), "a\uFFFD"},
		{Ends("éabcé", 7, "|"), "éabcé"},
		{Ends("aébcéd", 4, "|"), "a|d"},
		{LastLine([]byte("first\r\n  bad \xff input\r\n\n"), 7), "bad ? i"},
		{List([]string{"a", "b"}, 2), "a, b"},
		{List([]string{"a", "b", "c"}, 2), "a, b and 1 more"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
