package evaluation

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"branchflip/internal/attempt"
	"branchflip/internal/model"
	"branchflip/internal/project"
	"branchflip/internal/python"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// The bounds of Options.Samples and Options.Turns.
const MaxSamples, MaxTurns = 1 << 16, 64

// Options say what Run measures.
type Options struct {
	Dir       string
	Questions Source
	Scorer    *rewards.Scorer
	Solver    attempt.Config
	Preset    rewards.Preset
	// Samples is how many answers each question gets, from 1 to MaxSamples.
	Samples int
	// Turns is how many replies a sample may take, each with feedback on those before. 0 means 1.
	Turns int
	// Baselines are some of [Baselines].
	Baselines []string
	// Note and Progress, if set, are told of warnings and of each stage's steps.
	Note     project.Notifier
	Progress func(stage string, done, total int)
}

var errNoQuestions = errors.New("there are no questions to evaluate: `branchflip questions` says why a target has none")

type questionKey struct{ target, id string }

// A run is an evaluation in progress.
type run struct {
	Options
	settings *Settings
	workers  int // of the widest target
	order    []*record
	records  map[questionKey]*record
	// Both are by the target's name in the questions.
	targets map[string]*runner.Target
	others  map[string]otherQuestions

	log, turns *store.Log
	// unfinished has the turns that an earlier run stored for the samples that it did not finish.
	unfinished map[sampleKey][]attempt.Turn

	mu    sync.Mutex // guards the records' tallies, and what follows
	spent model.Usage
	// unanswered counts the requests without a reply, and causes has the first error of each status.
	unanswered map[rewards.Status]int
	causes     []string
}

// Run evaluates a solver, or resumes the evaluation in the directory. If the
// model stops answering, as when its budget is spent, or some requests get no reply,
// Run returns the error together with a summary of the questions that are complete, if any.
func Run(ctx context.Context, options Options) (_ *Summary, err error) {
	r := &run{Options: options, records: map[questionKey]*record{}, unanswered: map[rewards.Status]int{}}
	if r.Progress == nil {
		r.Progress = func(string, int, int) {}
	}
	if err := r.checkQuestions(ctx); err != nil {
		return nil, err
	}
	unlock, err := lock(r.Dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	stored := 0
	r.log, err = openLog(r.Dir, r.settings, func(s *Sample) {
		if rec := r.records[questionKey{s.Target, s.ID}]; rec != nil && s.Attempt < r.settings.samplesOf(s.Solver) {
			rec.add(s)
		}
		r.spent.Add(s.Usage)
		stored++
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.log.Close()) }()
	if r.settings.Turns > 1 {
		if err := r.openTurns(); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, r.turns.Close()) }()
	}
	if err := keepQuestions(r.Dir, r.Questions, stored > 0); err != nil {
		return nil, err
	}
	if stored > 0 {
		r.Note.Notef("resuming %s, which has %d samples", r.Dir, stored)
	}
	solver, err := attempt.Open(r.Solver, model.Options{
		Spent: model.Spend{Tokens: r.spent.Tokens(), Cost: r.spent.Cost},
		Warn:  func(message string) { r.Note.Notef("warning: %s", message) },
	})
	if err != nil {
		return nil, err
	}
	defer solver.Close()
	if !solver.IsBuiltin() {
		if err := python.Check(ctx); err != nil {
			r.Note.Notef("warning: an answer that is a program will stop the evaluation: %v", err)
		}
	}

	// Further workers score replies while the model's slots stay busy.
	stopped := r.ask(ctx, Evaluated, solver, solver.Concurrency()+r.workers, r.order)
	if attempt.Triage(stopped) == attempt.Abort {
		return nil, stopped
	}
	if stopped == nil && len(r.causes) > 0 {
		stopped = fmt.Errorf("some requests got no reply (%s), so their questions are not scored:\n%s",
			byStatus(r.unanswered), strings.Join(r.causes, "\n"))
	}
	if stopped != nil {
		stopped = fmt.Errorf("%w\nRun the command again to resume; its budgets and server may differ", stopped)
	}
	complete := slices.DeleteFunc(slices.Clone(r.order), func(rec *record) bool { return len(rec.missing(Evaluated, r.Samples)) > 0 })
	if len(complete) == 0 {
		return nil, stopped
	}
	for _, name := range r.settings.Baselines {
		heuristic, err := r.baseline(ctx, name)
		if err != nil {
			return nil, err
		}
		if err := r.ask(ctx, name, heuristic.Solver(r.settings.label(name)), r.workers+1, complete); err != nil {
			return nil, err
		}
	}
	summary := summarize(r.settings, complete)
	summary.Unanswered, summary.Spent = r.unanswered, r.spent
	return summary, errors.Join(stopped, store.WriteJSON(filepath.Join(r.Dir, SummaryName), summary))
}

// checkQuestions checks every question against its target before any reply is paid for.
func (r *run) checkQuestions(ctx context.Context) error {
	r.settings = &Settings{Version: Format.Version, Samples: r.Samples, Turns: max(r.Turns, 1), Baselines: []string{}, Targets: map[string]string{}}
	r.targets, r.others = map[string]*runner.Target{}, map[string]otherQuestions{}
	r.settings.setSolver(r.Solver)
	for _, name := range Baselines() {
		if slices.Contains(r.Baselines, name) && (name != attempt.BuiltinName || !r.Solver.IsBuiltin()) {
			r.settings.Baselines = append(r.settings.Baselines, name)
		}
	}
	sum := sha256.New()
	for q, err := range r.Questions {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if err := r.addQuestion(q); err != nil {
			return fmt.Errorf("question %s: %w", q.ID, err)
		}
		sum.Write([]byte(digest([]any{q.Prompt, q.GroundTruth})))
	}
	if len(r.order) == 0 {
		return errNoQuestions
	}
	r.settings.Questions, r.settings.QuestionSum = len(r.order), fmt.Sprintf("%x", sum.Sum(nil))
	return nil
}

func (r *run) addQuestion(q *questions.Question) error {
	item, err := r.Scorer.Item(q.GroundTruth, "")
	if err != nil {
		return err
	}
	truth, config := item.Truth, item.Target.Config()
	key := questionKey{truth.Target, truth.ID}
	if r.records[key] != nil {
		return errors.New("it appears twice: remove one")
	}
	if len(q.Prompt) == 0 {
		return errors.New("it has no prompt: make the questions again")
	}
	if preset, err := r.Preset.For(truth); err != nil {
		return err
	} else if len(r.order) == 0 {
		r.settings.Preset = preset
	} else if preset != r.settings.Preset {
		r.settings.Preset = "mixed"
	}
	r.targets[q.Target], r.others[truth.Target] = item.Target, r.others[truth.Target].with(q)
	r.workers, r.settings.Targets[truth.Target] = max(r.workers, config.Workers), describeTarget(config)
	r.records[key] = &record{target: truth.Target, function: truth.Function, tallies: map[string]tally{}}
	r.order = append(r.order, r.records[key])
	return nil
}

// ask gets and scores the samples that some questions lack from one solver.
func (r *run) ask(ctx context.Context, name string, s *attempt.Solver, workers int, records []*record) error {
	samples, missing := r.settings.samplesOf(name), map[*record][]int{}
	done, total := len(records)*samples, len(records)*samples
	for _, rec := range records {
		if attempts := rec.missing(name, samples); len(attempts) > 0 {
			missing[rec], done = attempts, done-len(attempts)
		}
	}
	if done == total {
		return nil
	}
	stage := "Asking " + s.Label()
	r.Progress(stage, done, total)

	// A failure cancels nothing: the replies under way are paid for, so they are kept.
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(workers)
	for q, err := range r.Questions {
		var truth *questions.Truth
		if err == nil {
			truth, err = questions.ParseTruth(q.GroundTruth)
		}
		if err != nil || failed.Load() || ctx.Err() != nil {
			failure := group.Wait()
			return cmp.Or(ctx.Err(), err, failure)
		}
		rec := r.records[questionKey{truth.Target, truth.ID}]
		q.Witness = nil
		for _, n := range missing[rec] {
			group.Go(func() error {
				if failed.Load() {
					return nil
				}
				sample, err := r.sample(ctx, s, q, truth, sampleKey{rec, name, n})
				r.mu.Lock()
				defer r.mu.Unlock()
				if err == nil {
					_, err = r.log.Append(sample)
				}
				if err != nil {
					failed.Store(true)
					return err
				}
				r.tally(rec, sample)
				done++
				r.Progress(stage, done, total)
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil || done == total {
		return cmp.Or(ctx.Err(), err)
	}
	return errors.New("the questions changed during the evaluation: keep their file as it is")
}

func (r *run) tally(rec *record, s *Sample) {
	if s.Answered() {
		rec.add(s)
		r.spent.Add(s.Usage)
	} else if r.unanswered[s.Status]++; r.unanswered[s.Status] == 1 {
		r.causes = append(r.causes, s.Error)
	}
}
