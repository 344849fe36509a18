package fuzzbench

import (
	"os"
	"strings"
	"testing"
)

func TestUpgradeTellsEditsFromOlderReleases(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = root.Close() }()
	install := func(text string, names ...string) (result Installation, err error) {
		files := fileSet{}
		for _, name := range names {
			files[name] = []byte(text)
		}
		err = files.apply(t.Context(), root, false, &result)
		return result, err
	}
	expect := func(want map[string]string) {
		t.Helper()
		for name, text := range want {
			if got, _ := root.ReadFile(name); string(got) != text {
				t.Errorf("%s holds %q, want %q", name, got, text)
			}
		}
	}
	edit := func(name string) {
		if err := root.WriteFile(name, []byte("edit"), 0o666); err != nil {
			t.Fatal(err)
		}
	}

	if _, err := install("1", "a", "b", "dropped", "dropped-but-edited"); err != nil {
		t.Fatal(err)
	}
	edit("dropped-but-edited")
	if result, err := install("2", "a", "b"); err != nil || result.Written != 2 || result.Removed != 1 {
		t.Fatalf("%+v, %v", result, err)
	}
	expect(map[string]string{"a": "2", "dropped": "", "dropped-but-edited": "edit"})

	edit("b")
	edit("foreign")
	if _, err := install("3", "a", "b", "foreign"); err == nil || !strings.Contains(err.Error(), "lost: b, foreign;") {
		t.Fatal(err)
	}
	expect(map[string]string{"a": "2", "b": "edit", "foreign": "edit"})
}
