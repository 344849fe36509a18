package harness

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/parallel"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

// baseline is what the existing harnesses make of the library.
type baseline struct{ covered, all lineSet }

// existing is the coverage build of a harness that the project has.
type existing struct {
	builder.Fuzzer
	built *builder.Output
	// fuzzing is its build for libFuzzer, and seeds are what it starts from, if it is fuzzed for the baseline.
	fuzzing *builder.Output
	seeds   [][]byte
}

// storedBaseline is a cache: one that cannot be read is made again.
type storedBaseline struct {
	Version int         `json:"version"`
	Covered []FileLines `json:"covered"`
	All     []FileLines `json:"all"`
}

// baselineFormat's version is part of a baseline's name, so that one with other rules for counting is not used.
var baselineFormat = &store.Format{Name: "a baseline", Version: 2}

// findExisting lists the harnesses that are fuzzed for the baseline.
func (g *Gate) findExisting(ctx context.Context) error {
	if g.coverage.Library != nil {
		return g.findLinked(ctx)
	}
	for _, f := range g.coverage.Fuzzers {
		seeds, err := g.seedsOf(f.Name)
		if err != nil {
			return err
		}
		g.existing = append(g.existing, existing{f, g.coverage, g.fuzzing, seeds})
	}
	return nil
}

func (g *Gate) loadBaseline(ctx context.Context) error {
	if err := g.findExisting(ctx); err != nil {
		return err
	}
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, baselineFormat.Version, g.options.RunTime, g.options.Runs, g.options.NoSandbox)
	for _, f := range g.existing {
		for _, path := range slices.Concat([]string{f.Path, f.Dict}, f.Objects, classFiles(f.Classpath)) {
			data, _ := os.ReadFile(path) // running it will tell what is wrong
			_, _ = fmt.Fprintln(hash, f.Name, f.Args, f.Env, store.InputName(data))
		}
		for _, seed := range f.seeds {
			_, _ = fmt.Fprintln(hash, store.InputName(seed))
		}
	}
	path := filepath.Join(g.dir, fmt.Sprintf("baseline-%x.json", hash.Sum(nil)[:8]))
	var stored storedBaseline
	if baselineFormat.Read(path, &stored) == nil {
		g.baseline = baseline{linesIn(stored.Covered), linesIn(stored.All)}
		return nil
	}

	parts, err := parallel.Map(ctx, g.options.Jobs, g.existing, nil, func(ctx context.Context, f existing) (baseline, error) {
		own := baseline{lineSet{}, lineSet{}}
		inputs, err := g.fuzzExisting(ctx, f)
		if err == nil {
			err = g.coverExisting(ctx, f, slices.Concat([][]byte{{}}, inputs), own.covered, own.all)
		}
		if err != nil {
			return own, fmt.Errorf("measuring the existing harness %s: %w", f.Name, err)
		}
		return own, nil
	})
	if err != nil {
		return err
	}
	g.baseline = baseline{lineSet{}, lineSet{}}
	for _, own := range parts {
		maps.Copy(g.baseline.covered, own.covered)
		maps.Copy(g.baseline.all, own.all)
	}
	return store.WriteJSON(path, storedBaseline{baselineFormat.Version, g.baseline.covered.ranges(), g.baseline.all.ranges()})
}

// addAdopted adds to the baseline. These harnesses have had their time, so their corpora are only replayed.
func (g *Gate) addAdopted(ctx context.Context) error {
	for _, target := range g.project.Adopted {
		f, err := g.buildTarget(ctx, target)
		if err != nil {
			return err
		}
		g.existing = append(g.existing, f)
		inputs, err := readSeeds(false, target.Corpus...)
		if err == nil {
			err = g.coverExisting(ctx, f, inputs, g.baseline.covered, g.baseline.all)
		}
		if err != nil {
			return fmt.Errorf("measuring the adopted harness %s: %w", target.Name, err)
		}
	}
	return nil
}

// buildTarget builds a target that has a build of its own for coverage.
func (g *Gate) buildTarget(ctx context.Context, target project.Target) (existing, error) {
	built, err := g.build(ctx, *target.Build, builder.Coverage, builder.Options{Dir: target.BuildDir})
	if err != nil {
		return existing{}, fmt.Errorf("building the harness %s, to see what it covers: %w", target.Name, err)
	}
	f, found := built.Fuzzer(target.Fuzzer)
	if !found {
		return existing{}, target.CheckBuilt(builder.Coverage)
	}
	return existing{Fuzzer: f, built: built}, nil
}

func (g *Gate) fuzzingLimit() string {
	if g.options.Runs > 0 {
		return fmt.Sprintf("%d inputs or %v", g.options.Runs, g.options.RunTime)
	}
	return g.options.RunTime.String()
}

func (g *Gate) seedsOf(name string, more ...string) ([][]byte, error) {
	f, _ := g.fuzzing.Fuzzer(name)
	built, err := readSeeds(!g.fuzzing.Contained, f.Seeds...)
	kept, keptErr := readSeeds(true, slices.Concat(g.project.Seeds[name], more)...)
	return slices.Concat(built, kept), errors.Join(err, keptErr)
}

// fuzzExisting returns a harness's seeds and what fuzzing adds. A harness that crashes goes on with
// the time that it has left, since a weak baseline would make any new harness look good.
func (g *Gate) fuzzExisting(ctx context.Context, old existing) ([][]byte, error) {
	name, seeds := old.Name, old.seeds
	if old.fuzzing == nil {
		return seeds, nil
	}
	g.options.Notify.Notef("Fuzzing the existing harness %s for %s, as a baseline", name, g.fuzzingLimit())
	f, built := old.fuzzing.Fuzzer(name)
	if !built {
		g.options.Notify.Notef("warning: only the coverage build makes %s, so only its seeds are in the baseline", name)
		return seeds, nil
	}
	dir, remove, err := g.scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	if err := writeCorpus(dir, seeds); err != nil {
		return nil, err
	}
	const mostStarts = 5
	var crashing [][]byte
	runs, end := g.options.Runs, time.Now().Add(g.options.RunTime)
	for start := 1; start <= mostStarts && time.Until(end) > 0; start++ {
		program, err := g.program(old.fuzzing, f, start)
		if err != nil {
			return nil, err
		}
		trial, err := program.Fuzz(ctx, dir, runs, max(time.Until(end), time.Second))
		if err != nil {
			return nil, err
		} else if trial.Report == nil {
			break
		} else if endedOutsideAnInput(trial) && trial.Executions == 0 {
			return nil, errNoStart(name, trial)
		}
		if start == 1 {
			g.options.Notify.Notef("warning: the existing harness %s fails: %s", name, trial.Report.Title())
		}
		crashing = append(crashing, trial.Input)
		_ = os.Remove(filepath.Join(dir, store.InputName(trial.Input))) // there only if it was a seed
		if runs > 0 {
			runs = max(runs-int(trial.Executions), 1)
		}
	}
	inputs, err := readSeeds(false, dir)
	return append(inputs, crashing...), err
}

// coverExisting adds the lines that an existing harness runs for some inputs.
func (g *Gate) coverExisting(ctx context.Context, f existing, inputs [][]byte, covered, all lineSet) error {
	target, err := g.open(ctx, f.built, f.Fuzzer)
	if err != nil {
		return err
	}
	defer target.Close()
	lib, err := g.libraryOf(f.built, target)
	if err != nil {
		return err
	}
	lines, err := lib.cover(ctx, target, inputs, nil)
	maps.Copy(covered, lines.possible)
	maps.Copy(all, lines.all)
	return err
}
