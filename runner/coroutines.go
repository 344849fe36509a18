package runner

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"branchflip/llvmcov"
)

// coroutineIndex is what a binary shows of its C++ coroutines, which the mapping does not mark.
type coroutineIndex struct {
	// suspects may be coroutines. They stand in for the hints from the source.
	suspects map[*llvmcov.Function]bool
	// The members of promises that each coroutine calls first and last, and for an exception.
	starts, ends, handlers []*llvmcov.Function
}

func (t *Target) indexCoroutines() *coroutineIndex {
	c := &coroutineIndex{suspects: map[*llvmcov.Function]bool{}}
	for _, f := range t.coverage.Functions {
		switch {
		case f.NumCounters() == 0:
		case slices.ContainsFunc(t.modules, func(m *module) bool { return m.image.Symbol(f.Symbol()+".resume") != 0 }):
			c.suspects[f] = true
		case isMember(f, "15initial_suspend"):
			c.starts = append(c.starts, f)
		case isMember(f, "13final_suspend"):
			c.ends = append(c.ends, f)
		case isMember(f, "19unhandled_exception"):
			c.handlers = append(c.handlers, f)
		}
	}
	if len(c.starts) > 0 {
		var nameless []*llvmcov.Function
		for _, m := range t.modules {
			nameless = append(nameless, c.namelessIn(m)...)
		}
		for _, f := range nameless {
			c.suspects[f] = true
		}
	}
	return c
}

// isMember reports a C++ method without parameters, by its mangled name.
func isMember(f *llvmcov.Function, name string) bool { return strings.HasSuffix(f.Name, name+"Ev") }

// protocol matches the methods that the compiler calls on behalf of a coroutine.
var protocol = regexp.MustCompile(`::(?:get_return_object|(?:initial|final)_suspend|unhandled_exception|return_(?:void|value)|yield_value|await_\w+)$`)

// namelessIn returns the functions that may be coroutines although no part of them is
// named .resume, since they are stripped or wholly inlined. They lie in code that
// starts more coroutines than are known.
func (c *coroutineIndex) namelessIn(m *module) (found []*llvmcov.Function) {
	x := m.index()
	for host, guests := range x.guests {
		unexplained, name := 0, m.image.Name(host.Start)
		for _, store := range host.Stores {
			if slices.Contains(c.starts, x.owner[store.Counter]) {
				unexplained++
			}
		}
		for _, call := range host.Calls {
			if callee := x.guests[x.At(call.Target)]; len(callee) == 1 && slices.Contains(c.starts, callee[0]) {
				unexplained++
			}
		}
		for _, f := range guests {
			if c.suspects[f] && !strings.HasPrefix(name, f.Symbol()+".") {
				unexplained--
			}
		}
		for _, f := range guests {
			if unexplained > 0 && f.Symbol() != name && !protocol.MatchString(f.DisplayName()) {
				found = append(found, f)
			}
		}
	}
	return found
}

// suspended reports that a call of a function may have been suspended for good, or destroyed.
func (r *Result) suspended(f *llvmcov.Function, hints *Hints) bool {
	if r.target.coroutines().suspects[f] {
		return !r.coroutinesFinished()
	}
	return hints != nil && hints.Coroutine
}

// coroutinesFinished reports that every coroutine of the run got to its end, and was
// counted once. Clang also adds to a coroutine's count of calls in the try blocks that it
// puts around the body, and around an initial await that may throw.
func (r *Result) coroutinesFinished() bool {
	r.finishedOnce.Do(func() {
		c, doubtful := r.target.coroutines(), false
		entries := func(functions []*llvmcov.Function) (sum int64) {
			for _, f := range functions {
				sum += f.Entries(r.Counters)
				doubtful = doubtful || r.raced(f) || r.target.enteredAtStartup(f)
			}
			return sum
		}
		started := entries(c.starts)
		r.finished = entries(slices.Collect(maps.Keys(c.suspects))) == started && entries(c.ends) == started && entries(c.handlers) == 0 && !doubtful
	})
	return r.finished
}

func (t *Target) enteredAtStartup(f *llvmcov.Function) bool {
	return t.startup != nil && f.Entries(t.startup) > 0
}
