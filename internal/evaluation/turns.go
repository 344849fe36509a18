package evaluation

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"branchflip/internal/attempt"
	"branchflip/internal/model"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
)

type sampleKey struct {
	record  *record
	solver  string
	attempt int
}

func hasTurns(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, TurnsName))
	return err == nil && info.Size() > 0
}

// openTurns comes after the samples have been read.
func (r *run) openTurns() (err error) {
	r.unfinished = map[sampleKey][]attempt.Turn{}
	r.turns, err = store.OpenLog(filepath.Join(r.Dir, TurnsName), nil, checked(func(s *Sample) {
		key := sampleKey{r.records[questionKey{s.Target, s.ID}], s.Solver, s.Attempt}
		if key.record == nil {
			return
		}
		r.tallyTurn(key, s)
		if _, finished := key.record.tallies[s.Solver].scores[s.Attempt]; !finished {
			r.unfinished[key] = append(r.unfinished[key], attempt.Turn{Response: s.Response, Feedback: s.Feedback})
		}
	}))
	return err
}

// tallyTurn counts only what a reply cost, since its sample has a later one.
func (r *run) tallyTurn(key sampleKey, s *Sample) {
	t := key.record.tallies[key.solver]
	t.usage.Add(s.Usage)
	key.record.tallies[key.solver] = t
	r.spent.Add(s.Usage)
}

// sample asks until an answer inverts the branch or the turns are used up. It returns the last reply, and stores the others.
func (r *run) sample(ctx context.Context, s *attempt.Solver, q *questions.Question, truth *questions.Truth, key sampleKey) (*Sample, error) {
	history, turns := slices.Clone(r.unfinished[key]), r.settings.turnsOf(key.solver)
	for {
		sample := &Sample{Result: rewards.Result{ID: truth.ID, Outcome: rewards.NotRun}, Target: truth.Target, Solver: key.solver, Attempt: key.attempt}
		if turns > 1 {
			sample.Turn = len(history) + 1
		}
		goesOn := func() bool { return sample.Turn > 0 && sample.Turn < turns && sample.Status != rewards.Inverted }
		ask := attempt.Branch{Question: q, Attempt: key.attempt*turns + len(history), History: history}
		ask.Score = func(ctx context.Context, response string) (*rewards.Verdict, error) {
			v, err := r.Scorer.Score(ctx, q.GroundTruth, response, r.Preset)
			if err != nil {
				return nil, err
			}
			if sample.Result = v.Result; goesOn() && !s.IsBuiltin() {
				err = v.Explain(ctx, r.targets[q.Target], truth)
			}
			return v, err
		}
		err := sample.fill(ctx, ask, s)
		if err != nil || !sample.Answered() {
			return sample, err
		} else if !goesOn() {
			if key.solver == Evaluated {
				sample.Elsewhere, err = r.scoreElsewhere(ctx, sample)
			}
			return sample, err
		}
		if err := r.storeTurn(key, sample); err != nil {
			return nil, err
		}
		history = append(history, attempt.Turn{Response: sample.Response, Feedback: sample.Feedback})
	}
}

func (r *run) storeTurn(key sampleKey, s *Sample) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tallyTurn(key, s)
	_, err := r.turns.Append(s)
	return err
}

// fill makes one request, and notes its reply or why it got none.
func (s *Sample) fill(ctx context.Context, ask attempt.Branch, solver *attempt.Solver) error {
	record, _, err := ask.Ask(ctx, solver)
	if attempt.Triage(err) == attempt.Skip {
		if s.Status, s.Error = Rejected, err.Error(); errors.Is(err, model.ErrTooLong) {
			s.Status = TooLong
		}
		return nil
	} else if err != nil {
		return err
	}
	reply := record.Reply
	s.Feedback, s.Passed = record.Feedback, record.Passed
	s.Response, s.Reasoning, s.Usage = reply.Text, reply.Reasoning, reply.Usage
	s.Truncated, s.PromptCut = reply.Truncated, reply.PromptCut
	if record.Truncated() {
		s.Status = Truncated
	}
	return nil
}
