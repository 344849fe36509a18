package questions

import (
	"context"
	"encoding/json"
	"slices"

	"branchflip/internal/clip"
	"branchflip/internal/truth"
	"branchflip/llvmcov"
	"branchflip/runner"
)

// A seed is replayed a few times, and many more if luck may play a part.
var replays = runner.Repeats{Calm: 2, Clocked: 8, Shaky: 23, Lucky: 23}

// tallyCache settles each function of a run once.
type tallyCache struct {
	run   *runner.Result
	known map[*function][]llvmcov.Tally
}

func newTallyCache(run *runner.Result) tallyCache {
	return tallyCache{run, map[*function][]llvmcov.Tally{}}
}

func (t tallyCache) of(f *function) []llvmcov.Tally {
	if t.known[f] == nil {
		t.known[f] = f.tallies(t.run)
	}
	return t.known[f]
}

// missedBy reports that a run evaluated the branch and certainly lacked the wanted outcome.
func (c *candidate) missedBy(t tallyCache) bool {
	f, tally := c.function, t.of(c.function)[c.branch]
	if f.Derived(c.branch, c.want) && t.run.Obscures(f.Function, f.hints()) {
		return false
	}
	return tally.Reached() && tally.Side(c.want).Max == 0
}

func (c *candidate) flippedBy(t tallyCache) bool {
	return t.of(c.function)[c.branch].Side(c.want).Min > 0
}

// replay runs an input several times. It returns the first run, and those of the
// candidates of which holds was true every time.
func (b *builder) replay(ctx context.Context, input []byte, group []*candidate, holds func(*candidate, tallyCache) bool,
) (first *runner.Result, stable []*candidate, err error) {
	stable = slices.Clone(group)
	check := func(run *runner.Result) {
		tallies := newTallyCache(run)
		stable = slices.DeleteFunc(stable, func(c *candidate) bool { return !holds(c, tallies) })
	}
	if first, err = b.target.Run(ctx, input); err != nil {
		return nil, nil, err
	}
	check(first)
	for run, err := range b.target.Replays(ctx, input, first, replays) {
		if err != nil {
			return nil, nil, err
		}
		if !slices.Equal(run.Counters, first.Counters) {
			check(run)
			b.shaky.Store(true)
		}
		run.Release()
	}
	return first, stable, nil
}

// groupBy splits candidates by a key, keeping their order.
func groupBy[K comparable](all []*candidate, key func(*candidate) K) (groups [][]*candidate) {
	index := map[K]int{}
	for _, c := range all {
		at, ok := index[key(c)]
		if !ok {
			at, groups = len(groups), append(groups, nil)
			index[key(c)] = at
		}
		groups[at] = append(groups[at], c)
	}
	return groups
}

// confirmWitnesses drops the candidates whose witness has the outcome only sometimes.
func (b *builder) confirmWitnesses(ctx context.Context, batch []*candidate) ([]*candidate, error) {
	groups := groupBy(batch, func(c *candidate) seedKey { return c.witness })
	err := b.inParallel(ctx, "Checking witnesses", len(groups), func(ctx context.Context, i int) error {
		if groups[i][0].witness == none {
			return nil
		}
		witness, err := b.readSeed(groups[i][0].witness)
		if err != nil {
			return err
		}
		run, stable, err := b.replay(ctx, witness, groups[i], (*candidate).flippedBy)
		if err != nil {
			return err
		}
		run.Release()
		b.dropUnstable(groups[i], stable)
		groups[i] = stable
		return nil
	})
	return slices.Concat(groups...), err
}

// compose turns a batch of candidates into stored questions.
func (b *builder) compose(ctx context.Context, batch []*candidate) error {
	batch, err := b.confirmWitnesses(ctx, batch)
	if err != nil {
		return err
	}
	groups := groupBy(batch, func(c *candidate) seedKey { return c.misser })
	return b.inParallel(ctx, "Writing questions", len(groups), func(ctx context.Context, i int) error {
		seed, err := b.readSeed(groups[i][0].misser)
		if err != nil {
			return err
		}
		if err := b.shrink(ctx, seed, groups[i]); err != nil {
			return err
		}
		for _, group := range groupBy(groups[i], func(c *candidate) string { return string(c.seed) }) {
			if err := b.composeForSeed(ctx, group[0].seed, group); err != nil {
				return err
			}
		}
		for _, c := range groups[i] {
			c.seed = nil
		}
		return nil
	})
}

func (b *builder) composeForSeed(ctx context.Context, seed []byte, group []*candidate) error {
	run, stable, err := b.replay(ctx, seed, group, (*candidate).missedBy)
	if err != nil {
		return err
	}
	defer run.Release()
	b.dropUnstable(group, stable)
	probes := make([]runner.Probe, len(stable))
	for i, c := range stable {
		probes[i] = runner.Probe{Function: c.function.Function, Outcome: llvmcov.Outcome{Branch: c.branch, Value: !c.want}, Hints: c.function.hints()}
	}
	stacks, err := b.target.Stacks(ctx, seed, run, probes)
	if err != nil {
		return err
	}

	tallies := newTallyCache(run)
	seen, err := b.observe(ctx, seed, tallies, stable, probes)
	if err != nil {
		return err
	}
	untouched := tallies
	if b.target.KeepsState() { // only a fresh run fills the target's caches; prompts show that, and breadth is measured in one
		fresh, err := b.target.RunFresh(ctx, seed)
		if err != nil {
			return err
		}
		defer fresh.Release()
		untouched = newTallyCache(fresh)
	}
	warmPrompts, freshPrompts := b.newPrompter(run.Counters), b.newPrompter(untouched.run.Counters)
	var graph *callGraph
	for i, c := range stable {
		q, stack := b.newQuestion(c), stacks[i]
		if stack == nil {
			if graph == nil {
				graph = b.newCallGraph(run.Counters)
			}
			stack, q.StackSource = graph.stackOf(c.function.Function), "call_graph"
		}
		stack = withoutGlue(stack)
		frames := b.framesOf(stack, c, run.Counters)
		if guesses := !b.options.All && c.function.source.preprocessed; guesses && b.isStartUp(c, frames) {
			b.drop(c, StartUp)
			continue
		} else if guesses && !seen[i].steered && b.isSetting(c) {
			b.drop(c, HarnessSetting)
			continue
		}
		for _, fr := range frames {
			q.Stack = append(q.Stack, fr.name)
		}
		prompts := warmPrompts
		if untouched.run != run && untouched.run.Outcome == run.Outcome && c.missedBy(untouched) && wentThrough(frames, untouched.run.Counters) {
			prompts = freshPrompts
		}
		if fits, err := prompts.render(q, c, frames, seen[i]); err != nil {
			return err
		} else if !fits {
			b.drop(c, TooLong)
			continue
		}
		if err := b.finish(q, c, stack, tallies, b.decoys.samples(c, untouched)); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) newQuestion(c *candidate) *Question {
	f := c.function
	at := f.source.position(c.at)
	return &Question{
		Version: Version, ID: c.id, Target: b.target.Config().Name,
		File: f.Files[f.Body().File], Function: f.DisplayName(), Line: at.Line, Column: at.Column,
		Condition: c.condition.text, Want: c.want, Seed: c.seed, StackSource: "observed",
		Unlocks: c.unlocks, Priority: c.priority, Definitions: c.define(),
	}
}

// finish adds the witness and the ground truth, and stores the question.
func (b *builder) finish(q *Question, c *candidate, stack []runner.Call, seed tallyCache, decoys truth.Samples) (err error) {
	if c.witness != none {
		if q.Witness, err = b.readSeed(c.witness); err != nil {
			return err
		}
	}
	f := c.function
	t := &Truth{
		Version: truth.Version, ID: q.ID, Target: q.Target, Function: f.Name, Fingerprint: f.Fingerprint,
		Branch: c.branch, Want: c.want, Seed: c.seed, Hints: *f.hints(),
		Preset: truth.DefaultPreset, Decoys: decoys.Encode(),
	}
	t.Hints.Ways = slices.DeleteFunc(slices.Clone(t.Hints.Ways), func(w runner.Way) bool { return w.Branch != c.branch })
	for _, call := range stack {
		w := Waypoint{Kind: EnterFunction, Name: call.Function.Name}
		if call.Function.Direct != nil {
			w.Display = call.Function.DisplayName()
		}
		if !slices.Contains(t.Waypoints, w) {
			t.Waypoints = append(t.Waypoints, w)
		}
	}
	// The nearest guards say most about how close an answer came.
	const mostGuards = 12
	guards := f.Guards(c.branch, seed.of(f))
	for _, guard := range guards[max(len(guards)-mostGuards, 0):] {
		t.Waypoints = append(t.Waypoints, Waypoint{
			Kind: PassGuard, Name: clip.Short(f.condition(guard.Branch).text, 80), Branch: guard.Branch, Value: guard.Value,
			Line: f.Seen(f.Branches[guard.Branch].Span).Start.Line,
		})
	}
	t.Waypoints = append(t.Waypoints, Waypoint{Kind: EvaluateCondition, Name: clip.Short(q.Condition, 80), Line: q.Line, Branch: c.branch})
	t.Reversed = slices.DeleteFunc(t.branches(), func(i int) bool { return !f.Reversed(i) })
	for i, tallies := range b.nullTallies(f) {
		for j, w := range t.Waypoints {
			t.Waypoints[j].Free = w.Free || w.Passed(b.target.Coverage(), b.nulls[i].Counters, tallies)
		}
	}
	encoded, err := json.Marshal(t)
	if err != nil {
		return err
	}
	q.GroundTruth = string(encoded)
	c.stored, err = b.set.write(q)
	return err
}
