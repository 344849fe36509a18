// Package gen has a language model write a harness for each function of a
// benchmark, repair it until the gate accepts it, and improve it.
package gen

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"branchflip/internal/attempt"
	"branchflip/internal/builder"
	"branchflip/internal/harness"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/harness/lookup"
	"branchflip/internal/model"
	"branchflip/questions"
)

// A Gate judges the harnesses of one project, as a *harness.Gate does.
type Gate interface {
	Base() *builder.Output
	Recipe() builder.Recipe
	Fuzzer(*benchmark.File) (builder.Fuzzer, error)
	Check(context.Context, harness.Candidate) (*harness.Verdict, error)
}

// Options describe a run. All have to be set.
type Options struct {
	Dir        string
	Benchmarks []benchmark.Benchmark
	// Open is called once for each project that has work left.
	Open func(ctx context.Context, project string) (Gate, error)

	Model     model.Config
	Templates Templates
	// Settings need only what concerns fuzzing and the number of attempts.
	Settings        Settings
	Samples         int
	MaxPromptTokens int
	Jobs            int // harnesses that are built and fuzzed at once

	// Note is told of each attempt, from any goroutine.
	Note func(format string, args ...any)

	// These are a Round's.
	until     time.Time
	oneBudget bool // the other benchmarks in Dir count against the model's budgets
}

// An experimenter holds what the benchmarks of a run share.
type experimenter struct {
	Options
	client *model.Client
	checks *semaphore.Weighted
	// asking ends, with the cause, once the model can be asked no more. Requests
	// and checks that are under way go on, since they are paid for.
	asking context.Context
	stop   context.CancelCauseFunc
}

// Run does what is left of an experiment, and returns the results of its benchmarks.
// An error that concerns one benchmark is in its result; any other ends the run,
// and comes with the results that have a sample.
func Run(ctx context.Context, options Options) ([]Result, error) {
	settings := options.Settings
	settings.Version, settings.Model, settings.Templates = settingsFormat.Version, options.Model.Name, options.Templates.digest()
	settings.Temperature = options.Model.Temperature
	if err := claim(options.Dir, settings); err != nil {
		return nil, err
	}
	e := &experimenter{Options: options, checks: semaphore.NewWeighted(int64(options.Jobs))}
	var tasks []*task
	var spent model.Usage
	for _, b := range options.Benchmarks {
		t, err := e.resume(b)
		if err != nil {
			return nil, err
		}
		usage, err := usageIn(e.Dir, t.output)
		if err != nil {
			return nil, err
		}
		spent.Add(usage)
		tasks = append(tasks, t)
	}
	var err error
	if e.oneBudget {
		if spent, err = usageIn(e.Dir, outputPrefix+"*"); err != nil {
			return nil, err
		}
	}
	e.Model.MaxTokens = cmp.Or(e.Model.MaxTokens, DefaultMaxTokens)
	e.client, err = model.New(e.Model, model.Options{
		Spent: model.Spend{Tokens: spent.Tokens(), Cost: spent.Cost},
		Warn:  func(message string) { e.Note("warning: %s", message) },
	})
	if err != nil {
		return nil, err
	}
	defer e.client.Close()
	e.asking, e.stop = context.WithCancelCause(ctx)
	defer e.stop(nil)
	if !e.until.IsZero() {
		defer time.AfterFunc(time.Until(e.until), func() { e.stop(errTimeUp) }).Stop()
	}

	for _, name := range Projects(options.Benchmarks) {
		e.runProject(ctx, name, slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool {
			return t.benchmark.File.Project != name || t.result.Finished
		}))
	}
	var results []Result
	err = context.Cause(e.asking)
	for _, t := range tasks {
		if err == nil || len(t.result.Samples) > 0 {
			results = append(results, t.result)
		}
	}
	if err != nil && results != nil {
		err = fmt.Errorf("%w\nRun the command again to resume; its budgets and server may differ", err)
	}
	return results, err
}

// Projects returns the projects of some benchmarks, in order.
func Projects(benchmarks []benchmark.Benchmark) (names []string) {
	for _, b := range benchmarks {
		if !slices.Contains(names, b.File.Project) {
			names = append(names, b.File.Project)
		}
	}
	return names
}

// A builtProject has its gate and its sources at hand.
type builtProject struct {
	gate Gate
	tree *lookup.Tree
}

func (o *Options) openProject(ctx context.Context, name string) (p *builtProject, err error) {
	p = &builtProject{}
	if p.gate, err = o.Open(ctx, name); err == nil {
		p.tree, err = harness.OpenSources(ctx, p.gate.Base())
	}
	return p, err
}

// runProject keeps both the model and the gate busy with the samples of some tasks.
func (e *experimenter) runProject(ctx context.Context, name string, tasks []*task) {
	if len(tasks) == 0 || e.asking.Err() != nil {
		return
	}
	project, openErr := e.openProject(ctx, name)
	var workers errgroup.Group
	var finishing sync.WaitGroup
	workers.SetLimit(e.Jobs + e.client.Concurrency())
	for _, t := range tasks {
		if e.asking.Err() != nil {
			break
		}
		unlock, err := t.lock()
		if err != nil {
			t.result.Error = err.Error()
			continue
		}
		if err = openErr; err == nil {
			t.prompter, err = e.newPrompter(ctx, project, t.benchmark)
		}
		var samples sync.WaitGroup
		if t.gate = project.gate; err != nil {
			t.record(nil, err)
		} else {
			for _, number := range t.missing() {
				samples.Add(1)
				workers.Go(func() error {
					defer samples.Done()
					t.record(t.runSample(ctx, number))
					return nil
				})
			}
		}
		finishing.Go(func() {
			samples.Wait()
			t.prompter = nil
			unlock()
		})
	}
	finishing.Wait()
}

func (o *Options) newPrompter(ctx context.Context, p *builtProject, b benchmark.Benchmark) (*prompter, error) {
	fuzzer, err := p.gate.Fuzzer(&b.File)
	if err != nil {
		return nil, err
	}
	background, err := newBackground(ctx, p, fuzzer, b)
	if err != nil {
		return nil, err
	}
	if !background.found {
		o.Note("warning: %s: the sources show no function %s, so the model gets only its signature", b.ID, b.Function().SourceName())
	}
	return &prompter{o.Templates, background, b}, nil
}

// FirstPrompts visits the prompt with which each benchmark would start. It asks no model.
func FirstPrompts(ctx context.Context, o Options, visit func(b benchmark.Benchmark, prompt string)) error {
	for _, name := range Projects(o.Benchmarks) {
		project, err := o.openProject(ctx, name)
		if err != nil {
			return err
		}
		for _, b := range o.Benchmarks {
			if b.File.Project != name {
				continue
			}
			p, err := o.newPrompter(ctx, project, b)
			if err != nil {
				return fmt.Errorf("%s: %w", b.ID, err)
			}
			visit(b, transcript(p.messages(request{step: Write}, o.MaxPromptTokens)))
		}
	}
	return nil
}

// ask shortens a prompt until the server takes it.
func (e *experimenter) ask(ctx context.Context, p *prompter, r request, keep func(prompt string) error) (model.Reply, error) {
	messages := p.messages(r, e.MaxPromptTokens)
	reply, err := attempt.Fit(func() (model.Reply, error) {
		if err := e.asking.Err(); err != nil {
			return model.Reply{}, err
		} else if err := keep(transcript(messages)); err != nil {
			return model.Reply{}, err
		}
		return e.client.Complete(ctx, messages)
	}, func() bool {
		tokens := questions.EstimateTokens(messages)
		messages = p.messages(r, tokens*2/3)
		return questions.EstimateTokens(messages) < tokens
	})
	if attempt.Triage(err).StopsAsking() {
		e.stop(err)
	}
	return reply, err
}
