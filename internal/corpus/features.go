package corpus

import (
	"context"
	"fmt"
	"math"
	"slices"

	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/runner"
)

// A feature is one thing that an input can cover. It is a number whose lowest bit marks a true branch outcome.
// The others are what llvm-cov would count, which after a longjmp or an exception may be more or less.
type feature uint32

func (f feature) isOutcome() bool { return f&1 == 1 }

// input is a file's contents with what they did.
type input struct {
	name     string
	data     []byte
	outcome  runner.Outcome
	features []feature // in order
	// fails reports an input that would stop a fuzzer.
	fails bool
	// doubt says why it may cover more than its features, with the cure. It is empty if it does not.
	doubt string
}

// has reports that an input covers all of some features.
func (in *input) has(features []feature) bool {
	return !slices.ContainsFunc(features, func(f feature) bool {
		_, found := slices.BinarySearch(in.features, f)
		return !found
	})
}

// meter tells the features of inputs. It is safe for concurrent use.
type meter struct {
	*runner.Target
	functions []*llvmcov.Function
}

func newMeter(target *runner.Target, sources questions.Sources) meter {
	m, selected := meter{Target: target}, map[string]bool{}
	for _, f := range target.Coverage().Functions {
		built := f.Files[f.Body().File]
		if _, known := selected[built]; !known {
			path, _ := sources.Find(built)
			selected[built] = sources.Selects(path)
		}
		if selected[built] {
			m.functions = append(m.functions, f)
		}
	}
	return m
}

// measureSeed is measure for a file, which may be too large to run.
func (m meter) measureSeed(ctx context.Context, seed questions.Seed) (*input, error) {
	data, err := seed.Read(math.MaxInt32)
	if err != nil {
		return nil, fmt.Errorf("the input %s: %w", seed.Name, err)
	} else if limit := m.Config().MaxInput; len(data) > limit {
		return &input{name: seed.Name, data: data, doubt: fmt.Sprintf("a run takes at most %d bytes; raise max_input", limit)}, nil
	}
	return m.measure(ctx, seed.Name, data)
}

func (m meter) measure(ctx context.Context, name string, data []byte) (*input, error) {
	run, err := m.Run(ctx, data)
	if err != nil {
		return nil, err
	}
	defer run.Release()
	in, next := &input{name: name, data: data, outcome: run.Outcome}, feature(0)
	// A program with a main of its own may exit to reject its input.
	in.fails = run.Outcome != runner.OK && (run.Outcome != runner.Exit || m.IsHarness())
	switch {
	case len(run.Denied) > 0:
		in.doubt = run.Denied[0]
	case run.Outcome == runner.Timeout:
		in.doubt = fmt.Sprintf("a run was stopped after %v; raise --timeout", m.Config().Timeout)
	case run.Outcome == runner.OOM:
		in.doubt = "a run was stopped for its memory; raise --memory-mb"
	}
	note := func(counted, happened bool) {
		if counted {
			in.features = append(in.features, next)
		}
		if happened {
			in.features = append(in.features, next+1)
		}
		next += 2
	}
	for _, f := range m.functions {
		if f.Entries(run.Counters) == 0 {
			next += 2 * feature(len(f.Regions)+2*len(f.Branches))
			continue
		}
		local := f.Counters(run.Counters)
		for _, region := range f.Regions {
			note(region.Count.Eval(local) > 0, false)
		}
		for i, tally := range run.Branches(f, nil) {
			note(f.Branches[i].True.Eval(local) > 0, tally.True.Min > 0)
			note(f.Branches[i].False.Eval(local) > 0, tally.False.Min > 0)
		}
	}
	return in, nil
}

// holders counts, for each feature, the inputs that have it.
type holders map[feature]int

func holdersOf(inputs []*input) holders {
	h := holders{}
	for _, in := range inputs {
		h.add(in)
	}
	return h
}

// add returns the features that an input is the first to have.
func (h holders) add(in *input) (news []feature) {
	for _, f := range in.features {
		if h[f]++; h[f] == 1 {
			news = append(news, f)
		}
	}
	return news
}

func (h holders) outcomes() (n int) {
	for f := range h {
		if f.isOutcome() {
			n++
		}
	}
	return n
}

// withoutSpares drops, from first to last, each input whose features the remaining ones all have.
func withoutSpares(inputs []*input) []*input {
	h := holdersOf(inputs)
	return slices.DeleteFunc(inputs, func(in *input) bool {
		if slices.ContainsFunc(in.features, func(f feature) bool { return h[f] == 1 }) {
			return false
		}
		for _, f := range in.features {
			h[f]--
		}
		return true
	})
}
