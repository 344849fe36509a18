package triage

import (
	"slices"
	"testing"

	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/project"
)

func TestASessionTellsOfEachFindingOnce(t *testing.T) {
	var notes []string
	session := &Session{Dir: t.TempDir()}
	for range 2 {
		collector, err := session.Collector(project.Target{Name: "t"}, engines.Options{}, nil, func(note string) { notes = append(notes, note) })
		if err != nil {
			t.Fatal(err)
		}
		for _, id := range []string{"a", "b", "a"} {
			collector.Found(&findings.Finding{ID: id, Dir: id, Target: "t", Report: findings.Report{Kind: findings.Abort}}, false)
		}
	}
	if want := []string{"met the known finding a, abort", "met the known finding b, abort"}; !slices.Equal(notes, want) || len(session.Met()) != 2 {
		t.Errorf("the notes are %q, and it has met %v", notes, session.Met())
	}
}
