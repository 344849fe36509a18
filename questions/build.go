package questions

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"branchflip/llvmcov"
	"branchflip/runner"
)

// The defaults of Options.
const (
	DefaultMaxPromptTokens = 4096
	DefaultMaxPerFunction  = 50
)

// ErrTemplate reports a fault in Options.Template.
var ErrTemplate = errors.New("the prompt template cannot be used")

// Options tune Build. The zero value is useful.
type Options struct {
	Sources Sources
	// MaxSeeds, if positive, samples the corpus.
	MaxSeeds int
	// Limit, if positive, keeps only the best questions.
	Limit int
	// All keeps the questions that junk flips or that no input can steer.
	All bool
	// MaxPromptTokens bounds EstimateTokens of each prompt.
	MaxPromptTokens int
	// MaxPerFunction bounds the questions about one function. Negative means no bound.
	MaxPerFunction int
	// Template replaces DefaultTemplate.
	Template string
	// Aim, if set, narrows the questions to some code.
	Aim *Aim
	// Progress, if set, is told of each step of each stage.
	Progress func(stage string, done, total int)
}

// candidate is a branch outcome that a seed reaches but does not have.
type candidate struct {
	id       string
	function *function
	branch   int
	want     bool
	at       int // the offset at which a reader sees it
	survey   *branchSurvey
	sideSurvey

	condition condition
	unlocks   int
	priority  float64
	seed      []byte
	stored    storedQuestion
}

type builder struct {
	target   *runner.Target
	options  Options
	template *promptTemplate
	tree     *sourceTree
	seeds    []Seed
	selected []*llvmcov.Function
	goals    []goal
	survey   survey
	warnings []string

	nulls       []*runner.Result
	junkRuns    []bool // by counter: some null input raises it
	nullTallies func(*function) [][]llvmcov.Tally
	fuzzTarget  func() string
	writers     func() map[string]bool
	callers     func() map[*llvmcov.Function][]place
	reachable   func() map[*llvmcov.Function]bool
	shaky       atomic.Bool // some input's runs differed
	obscured    atomic.Bool // some seed's run obscured a function's outcomes

	mu      sync.Mutex
	skipped []SkippedSeed
	denied  []string // what the sandbox denied any seed
	set     *Set     // the one being made
	report  *Report
	decoys  *decoyPool
	dropped map[string]Reason // by id, of the candidates that were ranked
}

// Build runs seeds and returns questions about the outcomes that they miss. Over
// a deterministic target the result is the same every time.
func Build(ctx context.Context, target *runner.Target, seeds []Seed, options Options) (*Set, error) {
	b, err := newBuilder(ctx, target, options)
	if err != nil {
		return nil, err
	}
	b.seeds = sample(seeds, options.MaxSeeds)
	if err := b.surveySeeds(ctx); err != nil {
		return nil, err
	}
	slices.SortFunc(b.skipped, func(x, y SkippedSeed) int { return cmp.Compare(x.Name, y.Name) })
	if b.survey.runs == 0 && len(b.skipped) > 0 {
		return nil, fmt.Errorf("none of the %d seeds can be used; for %s, %s", len(b.skipped), b.skipped[0].Name, b.skipped[0].Why)
	}
	return b.ask(ctx, options.Limit, func(*candidate) bool { return true })
}

func newBuilder(ctx context.Context, target *runner.Target, options Options) (b *builder, err error) {
	options.MaxPromptTokens = cmp.Or(options.MaxPromptTokens, DefaultMaxPromptTokens)
	options.MaxPerFunction = cmp.Or(options.MaxPerFunction, DefaultMaxPerFunction)
	b = &builder{target: target, options: options, tree: newSourceTree(options.Sources, target.Coverage(), target.SourceChecksums())}
	b.dropped = map[string]Reason{}
	b.survey.total = make([]uint64, target.Coverage().NumCounters)
	b.survey.branches = map[*llvmcov.Function][]branchSurvey{}
	b.nullTallies = memoize(b.findNullTallies)
	b.fuzzTarget = sync.OnceValue(b.findFuzzTarget)
	b.writers, b.callers = sync.OnceValue(b.findWriters), sync.OnceValue(b.tree.findCallers)
	if b.template, err = parseTemplate(cmp.Or(options.Template, DefaultTemplate)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTemplate, err)
	}
	if err := b.selectFunctions(); err != nil {
		return nil, err
	}
	if b.goals, err = b.tree.goals(options.Aim); err != nil {
		return nil, err
	}
	b.junkRuns = make([]bool, len(b.survey.total))
	for _, input := range NullInputs() {
		run, err := target.Run(ctx, input[:min(len(input), target.Config().MaxInput)])
		if err != nil {
			return nil, err
		}
		b.nulls = append(b.nulls, run)
		b.noteDenials(run)
		for i, n := range run.Counters {
			b.junkRuns[i] = b.junkRuns[i] || n > 0
		}
	}
	return b, nil
}

// ask returns the best questions among the candidates that are wanted.
func (b *builder) ask(ctx context.Context, limit int, wanted func(*candidate) bool) (_ *Set, err error) {
	if b.set, err = newSet(); err != nil {
		return nil, err
	}
	b.report, b.reachable = &b.set.Report, sync.OnceValue(b.findReachable)
	*b.report = Report{
		Seeds: len(b.seeds), Dropped: map[Reason]int{},
		SkippedSeeds: append([]SkippedSeed{}, b.skipped...), Warnings: append([]string{}, b.warnings...),
	}
	if err := b.fill(ctx, limit, wanted); err != nil {
		b.set.Close()
		return nil, err
	}
	return b.set, nil
}

func (b *builder) fill(ctx context.Context, limit int, wanted func(*candidate) bool) error {
	all, err := b.findCandidates(ctx, b.report, wanted)
	if err != nil {
		return err
	}
	ranked := b.rank(slices.Clone(all))
	b.decoys = newDecoyPool(ranked)
	ranked = b.aimed(ranked, all)

	// Composing can still drop a candidate, so a limit is filled batch by batch.
	if limit <= 0 {
		limit = len(ranked)
	}
	for len(ranked) > 0 && b.set.Len() < limit {
		batch := ranked[:min(limit-b.set.Len(), len(ranked))]
		if err := b.compose(ctx, batch); err != nil {
			return err
		}
		for _, c := range batch {
			b.admit(c)
		}
		ranked = ranked[len(batch):]
	}
	b.report.countDropped(OverLimit, len(ranked))
	if c := b.target.Config(); b.shaky.Load() && !c.Deterministic && c.Runtime == "" {
		b.warn("runs of the same input differ; if the target reads the clock or random numbers, set deterministic: true")
	}
	if why := b.target.NoStacks(); why != "" {
		b.warn("the questions show no call stacks, since " + why)
	}
	b.warn(b.denied...)
	if b.obscured.Load() {
		b.warn("some outcomes are undecidable, because seeds switch stacks, leave coroutines suspended or run threads; " +
			"for threads, build with -fprofile-update=atomic")
	}
	if !b.target.HasDebugInfo() {
		b.warn("the target has no line tables; with -g or -gline-tables-only, stacks show inlined calls and more outcomes can be decided")
	}
	return nil
}

func (b *builder) admit(c *candidate) {
	if c.stored.Size == 0 {
		return
	}
	b.set.order = append(b.set.order, c.stored.Extent)
	b.report.Questions++
	if c.witness != none {
		b.report.WithWitness++
	}
	if c.stored.observed {
		b.report.ObservedStacks++
	}
}

// selectFunctions finds the functions to ask about and checks their sources.
func (b *builder) selectFunctions() error {
	var missing []string
	found, branches := 0, 0
	for _, f := range b.target.Coverage().Functions {
		if len(f.Branches) == 0 || f.NumCounters() == 0 {
			continue
		}
		branches++
		source := b.tree.file(f.Files[f.Body().File])
		if !source.selected {
			continue
		}
		b.selected = append(b.selected, f)
		if source.text == nil {
			missing = append(missing, source.path)
		} else if err := b.tree.check(f); err != nil {
			return err
		} else {
			found++
		}
	}
	slices.Sort(missing)
	missing = slices.Compact(missing)
	const cure = "set file_path_prefix to the directory where the build's sources lie now, or build without -ffile-prefix-map and -fcoverage-prefix-map"
	switch {
	case branches == 0:
		return errors.New("the target's coverage mapping has no branches, so cover works with it but nothing can be asked: " +
			"build C or C++ with clang 14 or later")
	case len(b.selected) == 0:
		first := b.target.Coverage().Functions[0]
		return fmt.Errorf("src_files (%s) matches none of the target's sources, such as %s: correct it, or %s",
			strings.Join(b.options.Sources.Only, ", "), b.tree.file(first.Files[0]).path, cure)
	case found == 0 && b.selected[0].Direct != nil:
		return fmt.Errorf("the source file %s was not found: list its directory under src_files", missing[0])
	case found == 0:
		return fmt.Errorf("the source file %s is missing: %s", missing[0], cure)
	case len(missing) > 0 && b.selected[0].Direct != nil:
		b.warnings = append(b.warnings, fmt.Sprintf("%d source files were not found, such as %s, and are not asked about: list their directories under src_files", len(missing), missing[0]))
	case len(missing) > 0:
		b.warnings = append(b.warnings, fmt.Sprintf("%d source files are missing, such as %s, and are not asked about: %s", len(missing), missing[0], cure))
	}
	return nil
}

// findCandidates returns the wanted ones that can be asked about, and counts all wanted ones in a report.
func (b *builder) findCandidates(ctx context.Context, report *Report, wanted func(*candidate) bool) ([]*candidate, error) {
	found := make([][]*candidate, len(b.selected))
	err := b.inParallel(ctx, "Choosing branches", len(b.selected), func(_ context.Context, i int) error {
		mapped := b.selected[i]
		surveys := b.survey.branches[mapped]
		for branch := range surveys {
			for _, want := range []bool{true, false} {
				side := surveys[branch].side(want)
				if mapped.Branches[branch].Kind == llvmcov.Arm && !want {
					continue // the decision's other ways are arms themselves
				}
				// A side without a count is one that the compiler has ruled out.
				if len(mapped.Branches[branch].Side(want)) == 0 || side.misser == none && (!side.unclear || side.witness != none) {
					continue
				}
				c := &candidate{
					id: b.idOf(mapped, branch, want), function: b.tree.function(mapped), branch: branch, want: want,
					survey: &surveys[branch], sideSurvey: *side,
				}
				if !wanted(c) {
					continue
				}
				reason := b.assess(c)
				b.mu.Lock()
				report.Candidates++
				if reason != "" {
					report.countDropped(reason, 1)
				} else {
					found[i] = append(found[i], c)
				}
				b.mu.Unlock()
			}
		}
		return nil
	})
	return slices.Concat(found...), err
}

// uncovered returns the candidates whose outcome no seed has had. They count in no set's report.
func (b *builder) uncovered(ctx context.Context) ([]*candidate, error) {
	return b.findCandidates(ctx, &Report{Dropped: map[Reason]int{}}, func(c *candidate) bool { return c.witness == none })
}

// idOf depends on no path, seed or machine.
func (b *builder) idOf(f *llvmcov.Function, branch int, want bool) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %x %d %t", b.target.Config().Name, path.Base(f.Files[0]), f.Name, f.Fingerprint, branch, want))
	return fmt.Sprintf("%x", sum[:8])
}

// assess completes a candidate, or says why it is dropped.
func (b *builder) assess(c *candidate) Reason {
	f := c.function
	switch {
	case f == nil:
		return MissingSource
	case f.Merged:
		return MergedFunction
	case c.misser == none || f.neverDecides(c.branch, c.want):
		return Undecidable
	}
	c.at, c.condition = f.seenAt(f.Branches[c.branch].Span), f.condition(c.branch)
	c.at = cmp.Or(f.wayOf(c.branch, c.want).at, c.at)
	if !b.options.All {
		if reason := b.useless(c); reason != "" {
			return reason
		}
	}
	if c.condition.text == "" {
		return UnclearCondition
	}
	c.unlocks = b.unlocks(c)
	c.priority = b.priority(c)
	return ""
}

// neverDecides reports an outcome whose count a jump that clang ignores can raise.
func (f *function) neverDecides(branch int, want bool) bool {
	return slices.ContainsFunc(f.hints().Jumps, func(jump [2]int) bool {
		return f.Misleads(llvmcov.Position{Line: jump[0], Column: jump[1]}, llvmcov.Outcome{Branch: branch, Value: want})
	})
}

func (b *builder) readSeed(key seedKey) ([]byte, error) {
	i := key.index()
	data, err := b.seeds[i].Read(b.target.Config().MaxInput)
	if err != nil {
		return nil, fmt.Errorf("the seed %s can no longer be read: %w", b.seeds[i].Name, err)
	}
	return data, nil
}

// drop notes why a candidate is dropped, and returns true.
func (b *builder) drop(c *candidate, reason Reason) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.report.countDropped(reason, 1)
	b.dropped[c.id] = reason
	return true
}

// dropUnstable drops those of a group that are not stable.
func (b *builder) dropUnstable(group, stable []*candidate) {
	for _, c := range group {
		if len(stable) < len(group) && !slices.Contains(stable, c) {
			b.drop(c, Unstable)
		}
	}
}

func (b *builder) warn(texts ...string) { b.report.Warnings = append(b.report.Warnings, texts...) }
