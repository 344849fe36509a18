package datasets

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// Why a question is dropped for its difficulty. If all answers to it are alike, they teach little.
const (
	AlwaysSolved questions.Reason = "always_solved"
	NeverSolved  questions.Reason = "never_solved"
)

// Attempts says how a model did on a question.
type Attempts struct{ Samples, Solved int }

// WithoutExtremes returns the source less the questions that were always or never
// solved, and how many of its questions were attempted. The others are kept.
func (s Source) WithoutExtremes(attempts map[string]Attempts) (_ Source, attempted int, _ error) {
	reasonOf := func(q *questions.Question) questions.Reason {
		switch a := attempts[q.ID]; {
		case a.Samples > 0 && a.Solved == 0:
			return NeverSolved
		case a.Samples > 0 && a.Solved == a.Samples:
			return AlwaysSolved
		}
		return ""
	}
	s.Report = cloneReport(s.Report)
	for q, err := range s.Questions {
		if err != nil {
			return s, 0, err
		}
		if attempts[q.ID].Samples > 0 {
			attempted++
		}
		if reason := reasonOf(q); reason != "" {
			drop(&s.Report, q, reason)
		}
	}
	s.Questions = store.Filter(s.Questions, func(q *questions.Question) bool { return reasonOf(q) == "" })
	return s, attempted, nil
}

func cloneReport(r questions.Report) questions.Report {
	dropped := map[questions.Reason]int{}
	maps.Copy(dropped, r.Dropped)
	r.Dropped = dropped
	return r
}

func drop(r *questions.Report, q *questions.Question, reason questions.Reason) {
	r.Dropped[reason]++
	tally(r, q, -1)
}

func tally(r *questions.Report, q *questions.Question, n int) {
	r.Questions += n
	if q.Witness != nil {
		r.WithWitness += n
	}
	if q.StackSource == "observed" {
		r.ObservedStacks += n
	}
}

// ReadSources returns the questions in some files, by target, after checking that
// the targets can score them. Of those with one id it keeps the first. If there is
// only one target, all questions go to it, whatever they call theirs.
func ReadSources(paths []string, targets []*runner.Target) ([]Source, error) {
	scorer, err := rewards.NewScorer(targets...)
	if err != nil {
		return nil, err
	}
	sources, sourceOf := make([]Source, len(targets)), map[string]int{} // by id
	for i, target := range targets {
		sources[i] = Source{Target: target.Config(), Report: cloneReport(questions.Report{})}
		sources[i].Questions = func(yield func(*questions.Question, error) bool) {
			seen := map[string]bool{}
			store.Filter(readFiles(paths...), func(q *questions.Question) bool {
				isNew := !seen[q.ID]
				seen[q.ID] = true
				return isNew && sourceOf[q.ID] == i
			})(yield)
		}
	}
	for _, path := range paths {
		for q, err := range readFiles(path) {
			if err != nil {
				return nil, err
			} else if len(q.Prompt) == 0 {
				return nil, fmt.Errorf("%s: question %s has no prompt: use a file that branchflip wrote", path, q.ID)
			}
			item, err := scorer.Item(q.GroundTruth, "")
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			i := slices.Index(targets, item.Target)
			report := &sources[i].Report
			report.Candidates++
			tally(report, q, 1)
			if _, seen := sourceOf[q.ID]; seen {
				drop(report, q, questions.Duplicate)
			} else {
				sourceOf[q.ID] = i
			}
		}
	}
	return slices.DeleteFunc(sources, func(s Source) bool { return s.Report.Questions == 0 }), nil
}

func readFiles(paths ...string) questionSeq {
	return func(yield func(*questions.Question, error) bool) {
		for _, path := range paths {
			for q, err := range readFile(path, func(file *io.SectionReader, name string) questionSeq { return questions.Read(file, name) }) {
				if err == nil && q.PromptTokens == 0 {
					q.PromptTokens = questions.EstimateTokens(q.Prompt)
				}
				if !yield(q, err) || err != nil {
					return
				}
			}
		}
	}
}
