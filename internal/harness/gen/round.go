package gen

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/builder"
	"branchflip/internal/harness"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/model"
	"branchflip/internal/store"
)

// The defaults of a run.
const (
	DefaultRepairs      = 5
	DefaultRefinements  = 1
	DefaultPromptTokens = 16000

	roundFunctions = 4
	// A model is not asked about a function that leads to less than one in this many of the library's lines.
	leastShare = 200
)

var errTimeUp = errors.New("the time for writing harnesses is over")

// A Round ranks the functions that no harness runs, writes harnesses for the best, and adopts
// those that the gate accepts. The next round goes on with what is still uncovered.
type Round struct {
	Selection harness.Selection
	// Dir is a work directory, the same for all rounds with one model. A function is tried in it only once.
	Dir string
	// Model writes the harnesses. Its budgets are for all rounds together.
	// Without a Name, functions that take only a buffer or a string get plain harnesses.
	Model     model.Config
	Functions int       // the most to try; default 4
	Until     time.Time // if set, nothing is asked after it
}

// A Harvest is what came of a round.
type Harvest struct {
	// Tried has the functions' signatures. It is empty if none is left that is worth a harness.
	Tried []string
	// Adopted are the new targets, which are not built yet.
	Adopted []*harness.Adopted
	Usage   model.Usage // of all rounds
	Spent   bool        // the time or the budget has run out
}

// Run returns what it has adopted even with an error.
func (r Round) Run(ctx context.Context) (*Harvest, error) {
	h := &Harvest{}
	r.Functions = cmp.Or(r.Functions, roundFunctions)
	r.Selection.RunTime = cmp.Or(r.Selection.RunTime, harness.DefaultRunTime)
	r.Selection.Jobs = cmp.Or(r.Selection.Jobs, runtime.GOMAXPROCS(0))
	// The ranking has to know of what an interrupted round left.
	if err := errors.Join(builder.LeaveOut(r.Dir), r.adopt(ctx, h)); err != nil {
		return h, err
	}
	err := r.write(ctx, h)
	if h.Spent = errors.Is(err, errTimeUp) || attempt.Triage(err) == attempt.OutOfBudget; h.Spent || errors.Is(err, harness.ErrNothingMissed) {
		err = nil
	}
	usage, usageErr := usageIn(r.Dir, outputPrefix+"*")
	h.Usage = usage
	return h, errors.Join(err, usageErr, r.adopt(ctx, h))
}

func (r Round) isOver() bool { return !r.Until.IsZero() && time.Now().After(r.Until) }

func (r Round) write(ctx context.Context, h *Harvest) error {
	if r.isOver() {
		return errTimeUp
	}
	gate, err := r.Selection.Open(ctx)
	if err != nil {
		return err
	} else if r.Model.Name == "" {
		return r.writePlain(ctx, gate, h)
	}
	file, err := r.choose(ctx, gate)
	if err != nil || r.isOver() {
		return cmp.Or(err, errTimeUp)
	}
	o := Options{
		Dir: r.Dir, Benchmarks: benchmark.Split(file), Open: func(context.Context, string) (Gate, error) { return gate, nil },
		Model: r.Model, Samples: 1, MaxPromptTokens: DefaultPromptTokens, Jobs: r.Selection.Jobs, Note: r.Selection.Notify.Notef,
		Settings: Settings{RunSeconds: r.Selection.RunTime.Seconds(), Runs: r.Selection.Runs, MaxRepairs: DefaultRepairs, Refinements: DefaultRefinements},
		until:    r.Until, oneBudget: true,
	}
	if o.Templates, _, err = LoadTemplates("", r.Model.Name); err != nil {
		return err
	}
	for _, b := range o.Benchmarks {
		h.Tried = append(h.Tried, b.Subject())
	}
	results, err := Run(ctx, o)
	for _, result := range results {
		if err == nil && result.Error != "" {
			err = errors.New("no harness could be written for " + result.Subject + ": " + result.Error)
		}
	}
	return err
}

// choose returns the functions to ask about.
func (r Round) choose(ctx context.Context, gate *harness.Gate) (*benchmark.File, error) {
	var earlier []Result
	if store.Exists(filepath.Join(r.Dir, SettingsFile)) {
		experiment, err := Load(r.Dir, nil)
		if err != nil {
			return nil, err
		}
		earlier = experiment.Results
	}
	file, ranking, err := gate.Benchmark(ctx, "", r.Functions, func(f benchmark.Function) bool {
		return !slices.ContainsFunc(earlier, func(result Result) bool { return result.Finished && result.Subject == f.Signature })
	})
	if err != nil {
		return nil, err
	}
	_, total := gate.Lines()
	file.Functions = nil
	for _, m := range ranking {
		if m.Gain*leastShare >= total {
			file.Functions = append(file.Functions, m.Function)
		}
	}
	if file.Functions == nil {
		return nil, harness.ErrNothingMissed
	}
	return file, nil
}

func (r Round) adopt(ctx context.Context, h *Harvest) error {
	adoption := harness.Adoption{Config: r.Selection.Config, Distinct: true, Once: true, NoBuild: true, Notify: r.Selection.Notify}
	all, err := adoption.Run(ctx, r.Dir)
	h.Adopted = append(h.Adopted, slices.DeleteFunc(all, func(a *harness.Adopted) bool { return a.Known })...)
	if errors.Is(err, harness.ErrNoWinner) {
		return nil
	}
	return err
}
