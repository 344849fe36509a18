package findings

import (
	"os"
	"testing"
)

func TestCopiesFollowTheirOriginals(t *testing.T) {
	store, copies := NewStore(t.TempDir()), NewStore(t.TempDir())
	f, _, err := store.Add(Finding{Target: "t", Report: Report{Kind: Abort, Log: "log"}}, []byte("input"))
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		change func() error
		want   Status
	}{
		{func() error { return nil }, Open},
		{func() error { f.Status = Fixed; return f.save() }, Fixed},
		{func() error { return os.RemoveAll(f.Dir) }, Fixed},
	} {
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		if err := store.CopyTo(copies.Dir(), []string{f.ID, "gone"}); err != nil {
			t.Fatal(err)
		}
		list, err := copies.List("")
		if err != nil || len(list) != 1 || list[0].Status != step.want {
			t.Fatalf("got %+v, %v; want one that is %s", list, err, step.want)
		}
		if input, _ := os.ReadFile(list[0].InputPath()); string(input) != "input" {
			t.Errorf("the input is %q", input)
		}
	}
}
