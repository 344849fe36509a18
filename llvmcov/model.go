// Package llvmcov decodes LLVM source-based coverage, the mapping in an ELF
// file and the counters in a raw profile, into one checked model. Differences
// between LLVM releases end here. The package starts no process.
package llvmcov

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"
)

// Program is the coverage mapping of an executable and its instrumented
// libraries. It is immutable and safe for concurrent use.
//
// A run of the program is described by one slice of NumCounters counters:
// those of each module in turn, as they lie in memory, passed through Fold.
type Program struct {
	Modules     []*Module
	Functions   []*Function
	NumCounters int

	byName map[string][]*Function
	slots  map[profileKey][]slot
	copies []counterCopy
}

// Module is one instrumented ELF file.
type Module struct {
	Path         string
	CounterAddr  uint64 // link-time address of the first counter
	FirstCounter int    // index of that counter among the program's
	NumCounters  int
}

// Function is the mapping of one function or template instantiation.
type Function struct {
	// Name is the name in profiles: mangled, and "file.c:name" if static.
	Name string
	// Fingerprint changes with the function's regions and counters, but not
	// with the directory that it was built in.
	Fingerprint uint64
	// Files maps file ids to paths. Id 0 holds the body; every macro use has
	// an id of its own, whose regions lie in the macro's definition.
	Files    []string
	Regions  []Region
	Branches []Branch
	// Merged reports that static functions from several files of one base
	// name share this name, so that its counts mix theirs.
	Merged bool
	// Direct is nil for what LLVM has instrumented.
	Direct *Direct

	firstCounter, numCounters int

	flowOnce sync.Once
	flowData *flow
	bodyOnce sync.Once
	body     Span
}

// Position is a 1-based line and byte column.
type Position struct{ Line, Column int }

// Compare orders two positions in one file.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
}

// Span is a range of source text. End is exclusive.
type Span struct {
	File       int // index into Function.Files
	Start, End Position
}

// Kind says what a region stands for. The values are llvm-cov's.
type Kind int

// The kinds of region.
const (
	Code       Kind = 0
	Expansion  Kind = 1
	Skipped    Kind = 2
	Gap        Kind = 3
	Condition  Kind = 4
	MCDCBranch Kind = 6
	// Arm is a Branch that is made from the regions of a Rust function, and that llvm-cov does not know.
	// Its span is code that only one way of a decision runs, and True the count of that way.
	// False is an estimate for all other ways.
	Arm Kind = 7
)

// Region is a stretch of source with an execution count.
type Region struct {
	Span
	Kind     Kind
	Count    Count
	Expanded int // the file id that an Expansion stands for
}

// Branch is a leaf condition or a case label.
type Branch struct {
	Span
	Kind        Kind
	True, False Count
}

// Side returns the count of one outcome.
func (b *Branch) Side(outcome bool) Count {
	if outcome {
		return b.True
	}
	return b.False
}

// Count is a sum of a function's counters with integer weights, ordered by
// counter. The empty Count belongs to what the compiler knows cannot happen.
type Count []term

type term struct{ counter, weight int32 }

// Eval returns the count in a run, given Function.Counters of that run. It is
// what llvm-cov would report: see Function.Settle for what really happened.
func (c Count) Eval(local []uint64) int64 {
	if len(local) == 0 {
		return 0
	}
	var sum int64
	for _, t := range c {
		sum += int64(t.weight) * int64(local[t.counter])
	}
	return sum
}

// Terms calls yield with the index, among the function's counters, and the
// weight of each counter in the sum.
func (c Count) Terms(yield func(counter, weight int) bool) {
	for _, t := range c {
		if !yield(int(t.counter), int(t.weight)) {
			return
		}
	}
}

// single returns the counter that c consists of, if it is just one.
func (c Count) single() (int32, bool) {
	if len(c) == 1 && c[0].weight == 1 {
		return c[0].counter, true
	}
	return 0, false
}

// plus returns c + sign*d.
func (c Count) plus(d Count, sign int32) Count {
	sum := make(Count, 0, len(c)+len(d))
	for len(c) > 0 || len(d) > 0 {
		var t term
		switch {
		case len(d) == 0 || len(c) > 0 && c[0].counter < d[0].counter:
			t, c = c[0], c[1:]
		case len(c) == 0 || d[0].counter < c[0].counter:
			t, d = term{d[0].counter, sign * d[0].weight}, d[1:]
		default:
			t, c, d = term{c[0].counter, c[0].weight + sign*d[0].weight}, c[1:], d[1:]
		}
		if t.weight != 0 {
			sum = append(sum, t)
		}
	}
	return sum
}

// Counters returns the function's part of a run's counters. It is empty for a
// function that was never emitted.
func (f *Function) Counters(all []uint64) []uint64 {
	return all[f.firstCounter : f.firstCounter+f.numCounters]
}

// Entries returns how often a run entered the function.
func (f *Function) Entries(all []uint64) int64 {
	return f.Regions[0].Count.Eval(f.Counters(all))
}

// Entries returns the count of the calls of all functions of a name. It is to be evaluated on all of a run's counters.
func (p *Program) Entries(name string) (sum Count) {
	for _, f := range p.Lookup(name) {
		if f.numCounters == 0 {
			continue
		}
		for _, t := range f.Regions[0].Count {
			sum = sum.plus(Count{{int32(f.firstCounter) + t.counter, t.weight}}, 1)
		}
	}
	return sum
}

// Body returns the extent of the function in file 0.
func (f *Function) Body() Span {
	f.bodyOnce.Do(func() { f.body = f.findBody() })
	return f.body
}

func (f *Function) findBody() Span {
	body := f.Regions[0].Span
	for _, r := range f.Regions {
		if r.File != body.File {
			break
		}
		if r.Kind == Code && r.End.Compare(body.End) > 0 {
			body.End = r.End
		}
	}
	return body
}

// Uses returns the macro uses that lead to a file id, innermost first. The
// last one lies in the function's body.
func (f *Function) Uses(file int) []Span {
	var uses []Span
	for at := f.flow().expandedBy[file]; at >= 0; at = f.flow().expandedBy[f.Regions[at].File] {
		uses = append(uses, f.Regions[at].Span)
	}
	return uses
}

// Seen returns where a reader of the body sees s: s itself, or the outermost
// macro use that produced it.
func (f *Function) Seen(s Span) Span {
	expandedBy := f.flow().expandedBy
	for expandedBy[s.File] >= 0 {
		s = f.Regions[expandedBy[s.File]].Span
	}
	return s
}

// Symbol returns the linker's name for the function: Name without the file.
func (f *Function) Symbol() string {
	return f.Name[strings.LastIndexAny(f.Name, ":;")+1:]
}

// DisplayName returns the name as source code spells it, without parameters,
// template arguments or ABI tags.
func (f *Function) DisplayName() string {
	if f.Direct != nil {
		return f.Direct.Display
	} else if symbol := f.Symbol(); !strings.HasPrefix(symbol, "_") {
		return symbol // it is not mangled
	}
	return abiTag.ReplaceAllString(demangle.Filter(f.Symbol(), demangle.NoParams, demangle.NoTemplateParams), "")
}

var abiTag = regexp.MustCompile(`\[abi:\w+\]`)

// IsHarness reports whether the function is one that gets the input first, in any language.
func (f *Function) IsHarness() bool {
	if f.Direct != nil {
		return f.Direct.Harness
	}
	const rust = "__libfuzzer_sys_run"
	return f.Name == "LLVMFuzzerTestOneInput" || f.Name == "main" || strings.Contains(f.Name, rust) && strings.HasSuffix(f.DisplayName(), rust)
}

// Lookup returns the functions with a profile name. There are several only if
// modules define the name in different files.
func (p *Program) Lookup(name string) []*Function { return p.byName[name] }

// Fold completes a run's counters in place: where several modules hold a copy
// of one function, it moves all their counts to the copy that Function reads.
func (p *Program) Fold(all []uint64) {
	for _, c := range p.copies {
		for i := range c.n {
			all[c.to+i] += all[c.from+i]
			all[c.from+i] = 0
		}
	}
}

// CounterIndexes returns the places among the program's counters, before Fold,
// of a function's first counter: one for each copy of the function.
func (p *Program) CounterIndexes(f *Function) []int {
	if f.numCounters == 0 {
		return nil
	}
	indexes := []int{f.firstCounter}
	for _, c := range p.copies {
		if c.to == f.firstCounter {
			indexes = append(indexes, c.from)
		}
	}
	return indexes
}

// NumCounters returns how many counters the function has.
func (f *Function) NumCounters() int { return f.numCounters }
