package runner

import (
	"math"
	"slices"

	"branchflip/llvmcov"
	"branchflip/runner/internal/machine"
	"branchflip/runner/internal/shim"
)

// Hints are facts from a function's source that tie its debug information to
// its coverage mapping. Without them, more outcomes are undecided.
type Hints struct {
	// Lines has an entry {line, number} for each #line directive in force in
	// the function: from that line of the file on, lines count from that number.
	Lines [][2]int `json:"lines,omitempty"`
	// Calls has an entry {line, column, end line, end column} for each call
	// with a condition among its arguments. Debug information places a call at
	// its start, but it happens at its closing parenthesis.
	Calls [][4]int `json:"calls,omitempty"`
	// Jumps are the positions {line, column} of jumps that clang's counts
	// ignore, such as a computed goto.
	Jumps [][2]int `json:"jumps,omitempty"`
	// Coroutine says that a call can be suspended, and so may never go on.
	Coroutine bool `json:"coroutine,omitempty"`
	// Ways are those of a Rust function's outcomes.
	Ways []Way `json:"ways,omitempty"`
}

// Position translates a line and column from the debug information into the
// function's mapping. It fails if that line is not in the function.
func (h *Hints) Position(f *llvmcov.Function, line, column int) (llvmcov.Position, bool) {
	body, marks := f.Body(), [][2]int{{1, 1}}
	if h != nil && len(h.Lines) > 0 {
		marks = h.Lines
	}
	var found []int
	for i, mark := range marks {
		actual := line - mark[1] + mark[0]
		if actual >= max(mark[0], body.Start.Line) && actual <= body.End.Line && (i+1 == len(marks) || actual < marks[i+1][0]) {
			found = append(found, actual)
		}
	}
	if len(found) != 1 || line == 0 {
		return llvmcov.Position{}, false
	}
	return llvmcov.Position{Line: found[0], Column: column}, true
}

// exit counts the frames that a run abandoned, or resumed, at one address.
type exit struct {
	at, callee address
	kind       shim.ExitKind
	times      int64
	location   *location
	passed     *location // where the frames are known to have been before; set by Examine
}

func (r *Result) addExit(space *addressSpace, e shim.Exit) {
	next := exit{at: space.resolve(e.PC), callee: space.resolve(e.Callee), kind: e.Kind, times: int64(min(e.Times, math.MaxInt32))}
	if next.at.module == nil && next.callee.module == nil {
		return
	}
	if e.Times == 1 && len(r.exits) > 64 { // a tracer reports the same frames over and over
		for i, old := range r.exits {
			if old.at == next.at && old.callee == next.callee && old.kind == next.kind {
				r.exits[i].times++
				return
			}
		}
	}
	r.exits = append(r.exits, next)
}

// cuts returns where calls of a function broke off in this run.
func (r *Result) cuts(f *llvmcov.Function, hints *Hints) []llvmcov.Cut {
	entries := f.Entries(r.Counters)
	if entries == 0 && !slices.ContainsFunc(f.Counters(r.Counters), func(n uint64) bool { return n > 0 }) {
		return nil
	}
	c := cutter{r: r, f: f, hints: hints}
	if hints != nil {
		for _, jump := range hints.Jumps {
			c.cuts = append(c.cuts, llvmcov.Cut{At: llvmcov.Position{Line: jump[0], Column: jump[1]}, Ahead: true, Times: countless, Maybe: true})
		}
	}
	if c.cuts = append(c.cuts, r.unseenCuts(f, hints)...); r.lost {
		return c.cuts
	}
	r.locateExits()
	for _, e := range r.exits {
		if e.kind != shim.PassedOn && slices.Contains(e.location.guests, f) {
			c.add(e, false)
		}
	}
	if len(r.exits) > 0 {
		c.addTailCalls()
	}
	if len(c.cuts) > 0 && r.raced(f) {
		// Counts that fall short must not rule out the place of a cut.
		c.cuts = append(c.cuts, llvmcov.Cut{Times: countless, Maybe: true, Resume: true})
	}
	return c.cuts
}

func (r *Result) locateExits() {
	r.locateOnce.Do(func() {
		for i := range r.exits {
			r.exits[i].location = r.exits[i].at.locate()
		}
	})
}

// cutter turns abandoned machine frames into cuts of one source function.
type cutter struct {
	r     *Result
	f     *llvmcov.Function
	hints *Hints
	cuts  []llvmcov.Cut
}

// add handles an exit from a host of the function.
func (c *cutter) add(e exit, maybe bool) {
	l := e.location
	cut := llvmcov.Cut{Times: e.times, Resume: e.kind == shim.Resumed}
	vague := llvmcov.Cut{Times: e.times, Resume: cut.Resume, Maybe: true}
	if e.passed != nil && c.r.examined == c.f {
		vague.At, vague.Onward = c.positionIn(e.passed)
	}
	if e.kind == shim.Interrupted && slices.ContainsFunc(l.module.index().Pending(l.pc), func(counter int) bool {
		owners := l.module.index().owner
		return counter < len(owners) && owners[counter] == c.f
	}) {
		c.cuts = append(c.cuts, vague)
		return
	}
	found := false
	for depth, frame := range l.frames {
		mine, sure := c.owns(frame)
		if !mine {
			continue
		}
		found = true
		if e.kind == shim.Landed {
			survives, known := c.survivesCatch(l, depth)
			if survives && known {
				continue
			}
			sure = sure && known
		}
		at, ok := c.hints.Position(c.f, frame.Line, frame.Column)
		if !ok {
			c.cuts = append(c.cuts, vague)
			continue
		}
		cut.At, cut.Maybe = c.whenCalled(at, e.kind), maybe || !sure
		c.cuts = append(c.cuts, cut)
	}
	if l.merged() && !found {
		c.cuts = append(c.cuts, vague)
	}
}

// positionIn returns the function's position at a location, if that is certain.
func (c *cutter) positionIn(l *location) (llvmcov.Position, bool) {
	for _, frame := range l.frames {
		if mine, sure := c.owns(frame); mine && sure {
			return c.hints.Position(c.f, frame.Line, frame.Column)
		}
	}
	return llvmcov.Position{}, false
}

// owns reports whether a frame may be one of the function, and whether it must.
func (c *cutter) owns(frame sourceFrame) (mine, sure bool) {
	if !slices.Contains(frame.named, c.f) {
		return len(frame.named) == 0 && holds(c.f, frame.Frame), false
	}
	_, inside := c.hints.Position(c.f, frame.Line, 0)
	rivals := slices.ContainsFunc(frame.named, func(g *llvmcov.Function) bool { return g != c.f && holds(g, frame.Frame) })
	sameFile := holds(c.f, frame.Frame) || c.hints != nil && len(c.hints.Lines) > 0
	return inside || !rivals, inside && sameFile && !rivals
}

func (c *cutter) whenCalled(at llvmcov.Position, kind shim.ExitKind) llvmcov.Position {
	if c.hints == nil || kind == shim.Interrupted {
		return at
	}
	for _, call := range c.hints.Calls {
		if call[0] == at.Line && call[1] == at.Column {
			return llvmcov.Position{Line: call[2], Column: call[3]}
		}
	}
	return at
}

// survivesCatch reports whether an exception that landed in a host was caught
// by a function inlined deeper than the given one, which then carries on.
func (c *cutter) survivesCatch(l *location, depth int) (survives, known bool) {
	inner, outer := false, false
	for _, call := range l.host.Calls {
		if call.Name != "__cxa_begin_catch" {
			continue
		}
		handler := address{l.module, call.PC}.locate().frames
		if len(handler) == 0 || handler[0].Line == 0 {
			return false, depth == 0
		}
		for i, frame := range l.frames {
			if frame.Name == handler[0].Name && frame.Linkage == handler[0].Linkage {
				inner, outer = inner || i < depth, outer || i >= depth
			}
		}
	}
	passedOn := slices.ContainsFunc(c.r.exits, func(e exit) bool { return e.kind == shim.PassedOn && e.location.host == l.host })
	return inner, !inner || !outer && !passedOn
}

// addTailCalls handles calls of the function that left no frame, because they
// ended in a jump to a function that was then abandoned.
func (c *cutter) addTailCalls() {
	for _, m := range c.r.target.modules {
		for _, host := range m.index().hosts[c.f] {
			for _, jump := range host.TailCalls {
				site := address{m, jump.PC}
				for _, e := range c.r.exits {
					if (e.kind == shim.Left || e.kind == shim.Landed) && mayBridge(e, site, host, jump) {
						c.add(exit{at: site, kind: shim.Left, times: e.times, location: site.locate()}, true)
					}
				}
			}
		}
	}
}

// maxTailChain bounds the search through successive tail calls.
const maxTailChain = 4

// mayBridge reports that a tail call may lie between an abandoned frame and the
// next one on the stack.
func mayBridge(e exit, site address, host *machine.Function, jump machine.Transfer) bool {
	x := site.module.index()
	if e.location.host != nil {
		if call, ok := e.location.host.CallAt(e.at.pc); ok && call.Target != 0 {
			called := address{e.at.module, call.Target}
			if called == e.callee || called.module != site.module || tailPath(x, called.pc, host.Start, maxTailChain) == nil {
				return false
			}
			return jump.Target == 0 || e.callee.module != site.module ||
				tailPath(x, jump.Target, e.callee.pc, maxTailChain) != nil || len(tailCallsOf(x, jump.Target)) > 0
		}
	}
	// The call was indirect, so only the jump's target tells.
	switch {
	case e.callee.module == nil:
		return false
	case jump.Target != 0:
		return e.callee.module == site.module && tailPath(x, jump.Target, e.callee.pc, maxTailChain) != nil
	case jump.Name != "":
		return jump.Name == e.callee.module.image.Name(e.callee.pc)
	default:
		frames := site.locate().frames
		return len(frames) > 0 && frames[0].Line != 0
	}
}

func tailCallsOf(x *codeIndex, start uint64) []machine.Transfer {
	if f := x.At(start); f != nil {
		return f.TailCalls
	}
	return nil
}

// tailPath returns the addresses of direct tail calls that lead from one
// function to another: empty if they are the same, nil if there is no way.
func tailPath(x *codeIndex, from, to uint64, limit int) []uint64 {
	if from == to {
		return []uint64{}
	}
	for _, jump := range tailCallsOf(x, from) {
		if limit == 0 || jump.Target == 0 {
			continue
		}
		if rest := tailPath(x, jump.Target, to, limit-1); rest != nil {
			return append([]uint64{jump.PC}, rest...)
		}
	}
	return nil
}
