package findings

import (
	"fmt"
	"strings"
	"testing"
)

func TestOneBugOfSeveralTargets(t *testing.T) {
	s := NewStore(t.TempDir())
	at := func(kind, function string, line int) Report {
		return Report{Kind: kind, Frames: []Frame{{Function: function, File: "/src/lexer.c", Line: line}}}
	}
	var list []*Finding
	for _, f := range []Finding{
		{Target: "a", Report: at(Segfault, "trim", 7), Status: Flaky},
		{Target: "b", Report: at("heap-buffer-overflow", "trim", 7)},
		{Target: "c", Report: at(Segfault, "trim", 7)},
		{Target: "d", Report: at(Segfault, "trim", 7), Status: Fixed},
		{Target: "c", Report: at(Segfault, "trim", 9)},
		{Target: "a", Report: at(Timeout, "scan", 20)},
		{Target: "b", Report: at(Timeout, "scan", 21)},
		{Target: "c", Report: at(Timeout, "print", 40)},
		{Target: "a", Report: at(Abort, "LLVMFuzzerTestOneInput", 3)},
		{Target: "b", Report: at(Abort, "LLVMFuzzerTestOneInput", 3)},
	} {
		stored, isNew, err := s.Add(f, []byte(f.Target))
		if err != nil || !isNew {
			t.Fatalf("%+v: %v", f, err)
		}
		list = append(list, stored)
	}
	var got []string
	bugs := Bugs(list)
	for _, bug := range bugs {
		got = append(got, strings.Join(bug.Targets(), ""))
	}
	if fmt.Sprint(got) != "[bac d c ab c a b]" {
		t.Errorf("got %v", got)
	}
	var sarif strings.Builder
	if err := WriteSARIF(&sarif, bugs[:1], "/src"); err != nil || !strings.Contains(sarif.String(), "of the fuzz targets b, a, c.") {
		t.Errorf("%v\n%s", err, &sarif)
	}
	if text := bugs[0].Describe(func(path string) string { return path }); !strings.Contains(text, "c, as finding "+list[2].ID) {
		t.Error(text)
	}
	if list[1].Also != nil {
		t.Error("the list was changed")
	}
}
