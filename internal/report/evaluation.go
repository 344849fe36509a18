package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"branchflip/internal/evaluation"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
)

const nobody = "nobody"

// questionFormat stands for that of package questions, which is public and so cannot share it.
var questionFormat = &store.Format{Name: "a question", Version: questions.Version, Optional: true}

// evaluationReader follows an evaluation's samples.
type evaluationReader struct {
	dir                   directory
	asked, samples, turns tail
	catalog

	settings *evaluation.Settings
	// statuses counts the samples so far by solver, since there is no summary until a run ends.
	statuses map[string]map[rewards.Status]int
}

func (v *evaluationReader) resources(w *warnings) (_ []resource, err error) {
	if v.statuses == nil || v.asked.replaced(v.dir, evaluation.QuestionsName) || v.samples.replaced(v.dir, evaluation.SamplesName) ||
		v.turns.Offset > 0 && v.turns.replaced(v.dir, evaluation.TurnsName) {
		*v = evaluationReader{dir: v.dir, statuses: map[string]map[rewards.Status]int{}}
	}
	if err := v.dir.check(evaluation.SettingsName); err != nil {
		return nil, err
	}
	if v.settings, err = evaluation.ReadSettings(v.dir.path(".")); err != nil {
		return nil, err
	}
	summary, err := readOptional[evaluation.Summary](v.dir, evaluation.SummaryName, evaluation.Format, w)
	if err != nil {
		return nil, err
	}
	if v.dir.has(evaluation.QuestionsName) { // it is written just after the other files
		if err := follow(v.dir, evaluation.QuestionsName, questionFormat, &v.asked, w, v.indexQuestion); err != nil {
			return nil, err
		}
	}
	if err := follow(v.dir, evaluation.SamplesName, nil, &v.samples, w, v.indexSample); err != nil {
		return nil, err
	}
	if v.dir.has(evaluation.TurnsName) {
		if err := follow(v.dir, evaluation.TurnsName, nil, &v.turns, w, v.indexTurn); err != nil {
			return nil, err
		}
	}
	stamp := fmt.Sprint(v.asked.Offset, v.samples.Offset, v.turns.Offset)
	overview := single("overview", stamp+v.dir.stamp(evaluation.SummaryName), map[string]any{"settings": v.settings, "summary": summary, "statuses": v.statuses})
	return append(v.catalog.resources(stamp, [2]string{"Best reply", "Solved by"}, readers{v.question, v.replyIn(evaluation.SamplesName), v.replyIn(evaluation.TurnsName)}), overview), nil
}

func (v *evaluationReader) indexQuestion(q *questions.Question, at store.Extent) error {
	v.add(q, at).facets[1] = nobody
	return nil
}

func (v *evaluationReader) indexSample(s *evaluation.Sample, at store.Extent) error {
	if err := s.Check(); err != nil {
		return err
	}
	name := v.label(s.Solver)
	if v.statuses[name] == nil {
		v.statuses[name] = map[rewards.Status]int{}
	}
	v.statuses[name][s.Status]++
	e := v.find(s.ID)
	if e == nil {
		return nil // it still counts, though there is no question to show it with
	}
	if e.replies = append(e.replies, at); s.Solver == evaluation.Evaluated {
		if e.noteStatus(s.Status); s.Answered() {
			e.answered++
		}
		if s.Status == rewards.Inverted {
			e.inverted++
		}
	}
	if s.Status == rewards.Inverted {
		solvers := slices.DeleteFunc(strings.Split(e.facets[1], " + "), func(other string) bool { return other == nobody || other == s.Solver })
		e.facets[1] = strings.Join(slices.Sorted(slices.Values(append(solvers, s.Solver))), " + ")
	}
	return nil
}

func (v *evaluationReader) indexTurn(s *evaluation.Sample, at store.Extent) error {
	err := s.Check()
	if e := v.find(s.ID); e != nil && err == nil {
		e.turns = append(e.turns, at)
	}
	return err
}

func (v *evaluationReader) label(solver string) string {
	if solver == evaluation.Evaluated {
		return v.settings.Model
	}
	return solver
}

func (v *evaluationReader) question(e *entry) (*questions.Question, error) {
	q, err := readAt[questions.Question](v.dir, evaluation.QuestionsName, e.at, questionFormat)
	return &q, err
}

// replyIn returns the function that reads the replies in a file.
func (v *evaluationReader) replyIn(name string) func(store.Extent) (reply, error) {
	return func(at store.Extent) (reply, error) {
		s, err := readAt[evaluation.Sample](v.dir, name, at, nil)
		shown := reply{
			By: v.label(s.Solver), Status: s.Status, Outcome: s.Outcome, Feedback: cmp.Or(s.Feedback, s.Error), Passed: s.Passed, Attempt: s.Attempt, Turn: s.Turn,
		}
		if s.Answered() {
			shown.Score = &s.Score
		}
		return shown.withText(s.Response, s.Reasoning, s.Usage), err
	}
}
