package questions

import (
	"slices"

	"branchflip/llvmcov"
	"branchflip/runner"
)

const harnessEntry = "LLVMFuzzerTestOneInput"

// framesOf finds in each call of a stack the offset that leads to the next one.
func (b *builder) framesOf(stack []runner.Call, c *candidate, counters []uint64) []frame {
	frames := make([]frame, len(stack))
	for i, call := range stack {
		f := b.tree.function(call.Function)
		frames[i] = frame{name: call.Function.DisplayName(), source: f, focus: c.at}
		if direct := call.Function.Direct; direct != nil {
			frames[i].inputNote = direct.Input
		}
		frames[i].common = slices.ContainsFunc(b.nulls, func(run *runner.Result) bool { return call.Function.Entries(run.Counters) > 0 })
		if f == nil || i == len(stack)-1 {
			continue
		}
		// The stacks of a Direct function have no columns.
		onLine := func(at int) bool { return f.Direct != nil && f.source.position(at).Line == call.Line }
		ran := func(at int) bool { return f.ranAt(at, counters) }
		if at, ok := f.firstCall(stack[i+1].Function, onLine); ok {
			frames[i].focus = at
		} else if at, ok := f.hints().Position(f.Function, call.Line, call.Column); ok {
			frames[i].focus = min(max(skipSpace(f.source.code, f.source.offset(at)), f.lo), f.hi-1)
		} else if at, ok := f.firstCall(stack[i+1].Function, ran); ok {
			frames[i].focus = at
		} else {
			frames[i].source = nil // it is called through a pointer, and we cannot tell where
		}
	}
	return frames
}

// wentThrough reports that a run got to the place of each frame whose source is known.
func wentThrough(frames []frame, counters []uint64) bool {
	return !slices.ContainsFunc(frames, func(fr frame) bool { return fr.source != nil && !fr.source.ranAt(fr.focus, counters) })
}

// ranAt reports that a run got to an offset in the function.
func (f *function) ranAt(at int, counters []uint64) bool {
	return f.countAt(at).Eval(f.Counters(counters)) > 0
}

// firstCall returns the first offset that passes a test and at which a function names another.
func (f *function) firstCall(g *llvmcov.Function, accept func(at int) bool) (int, bool) {
	for _, c := range f.callees() {
		if c.Function == g && accept(c.at) {
			return c.at, true
		}
	}
	return 0, false
}

// callGraph leads from the entry point to each function that a run executed.
// An edge is a function's name in executed code, so pointers that are passed
// along are followed, and those in tables are not.
type callGraph struct {
	entry   *llvmcov.Function
	callers map[*llvmcov.Function]*llvmcov.Function
}

func (b *builder) newCallGraph(counters []uint64) *callGraph {
	g := &callGraph{callers: map[*llvmcov.Function]*llvmcov.Function{}}
	program := b.target.Coverage()
	roots := slices.Concat(program.Lookup(harnessEntry), program.Lookup("main"))
	for _, f := range program.Functions {
		if f.IsHarness() && !slices.Contains(roots, f) {
			roots = append(roots, f)
		}
	}
	entries := len(roots)
	seen := map[*llvmcov.Function]bool{}
	for i, root := range append(roots, program.Functions...) {
		if seen[root] || root.Entries(counters) == 0 {
			continue
		}
		if i < entries && g.entry == nil {
			g.entry = root
		}
		seen[root] = true
		for queue := []*llvmcov.Function{root}; len(queue) > 0; queue = queue[1:] {
			f := b.tree.function(queue[0])
			if f == nil {
				continue
			}
			for _, c := range f.callees() {
				// An earlier root is adopted too, unless that would close a cycle.
				adoptable := g.callers[c.Function] == nil && c.Function != root && c.Function != g.entry
				if adoptable && c.Entries(counters) > 0 && f.ranAt(c.at, counters) {
					if g.callers[c.Function] = f.Function; !seen[c.Function] {
						seen[c.Function], queue = true, append(queue, c.Function)
					}
				}
			}
		}
	}
	return g
}

func (g *callGraph) stackOf(f *llvmcov.Function) (stack []runner.Call) {
	for ; f != nil; f = g.callers[f] {
		stack = append(stack, runner.Call{Function: f})
	}
	if g.entry != nil && stack[len(stack)-1].Function != g.entry {
		stack = append(stack, runner.Call{Function: g.entry})
	}
	slices.Reverse(stack)
	return stack
}
