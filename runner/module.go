package runner

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"branchflip/llvmcov"
	"branchflip/runner/internal/machine"
)

// module ties an instrumented file's machine code to its coverage mapping.
type module struct {
	*llvmcov.Module
	image *machine.Image
	file  os.FileInfo

	index     func() *codeIndex
	locations sync.Map // of *location, by pc or by incrementKey
	compares  sync.Map // of []machine.Compare, by *machine.Function
}

// codeIndex says which source functions, the guests, were compiled into which
// emitted functions, their hosts. The counters that a host touches tell.
type codeIndex struct {
	*machine.Code
	guests map[*machine.Function][]*llvmcov.Function
	hosts  map[*llvmcov.Function][]*machine.Function
	owner  []*llvmcov.Function // by the module's counter
	first  map[*llvmcov.Function]int
}

func newModule(program *llvmcov.Program, m *llvmcov.Module, image *machine.Image) *module {
	file, _ := os.Stat(m.Path) // a file that is gone is reported when it is run
	return &module{Module: m, image: image, file: file, index: sync.OnceValue(func() *codeIndex {
		x := &codeIndex{
			Code:   image.Index(m.CounterAddr, m.NumCounters),
			guests: map[*machine.Function][]*llvmcov.Function{},
			hosts:  map[*llvmcov.Function][]*machine.Function{},
			owner:  make([]*llvmcov.Function, m.NumCounters),
			first:  map[*llvmcov.Function]int{},
		}
		for _, f := range program.Functions {
			for _, at := range program.CounterIndexes(f) {
				if at -= m.FirstCounter; at >= 0 && at < m.NumCounters {
					x.first[f] = at
					for i := range f.NumCounters() {
						x.owner[at+i] = f
					}
				}
			}
		}
		for _, host := range x.Functions {
			for _, counter := range host.Counters {
				if counter >= len(x.owner) {
					continue
				}
				if f := x.owner[counter]; f != nil && !slices.Contains(x.guests[host], f) {
					x.guests[host], x.hosts[f] = append(x.guests[host], f), append(x.hosts[f], host)
				}
			}
		}
		return x
	})}
}

// location is what is known of an address. Outside instrumented code it is empty.
type location struct {
	address
	host   *machine.Function
	guests []*llvmcov.Function
	frames []sourceFrame // innermost first; nil without debug information
}

// sourceFrame is a frame from the debug information, with the guests of its name.
type sourceFrame struct {
	machine.Frame
	named []*llvmcov.Function
}

var nowhere = &location{}

func (a address) locate() *location {
	if a.module == nil {
		return nowhere
	}
	if known, ok := a.module.locations.Load(a.pc); ok {
		return known.(*location)
	}
	x := a.module.index()
	l := &location{address: a, host: x.At(a.pc)}
	if l.guests = x.guests[l.host]; len(l.guests) > 0 {
		for _, frame := range a.module.image.Frames(a.pc) {
			l.frames = append(l.frames, sourceFrame{frame, guestsNamed(l.guests, frame)})
		}
	}
	a.module.locations.Store(a.pc, l)
	return l
}

// ofIncrement returns where the increment of a function's counter at an address
// lies in the source. Increments have no position of their own, so it is that of
// the next instruction in the function, if one follows without a jump.
func (a address) ofIncrement(f *llvmcov.Function) *location {
	key := incrementKey{a.pc, f}
	if a.module == nil {
		return nowhere
	} else if known, ok := a.module.locations.Load(key); ok {
		return known.(*location)
	}
	found := a.locate()
	for _, pc := range a.module.index().StraightLine(a.pc) {
		l := address{a.module, pc}.locate()
		if !l.merged() && slices.ContainsFunc(l.frames, func(frame sourceFrame) bool { return slices.Contains(frame.named, f) }) {
			found = l
			break
		}
	}
	a.module.locations.Store(key, found)
	return found
}

type incrementKey struct {
	pc uint64
	f  *llvmcov.Function
}

// merged reports code that the compiler shares between several places in the
// source, or says nothing about. Inlined frames may then be missing from the list.
func (l *location) merged() bool {
	return l.frames == nil || slices.ContainsFunc(l.frames, func(frame sourceFrame) bool { return frame.Line == 0 })
}

// guestsNamed returns the functions that a frame may belong to. Line tables give
// inlined functions only their bare names, which overloads and templates share.
func guestsNamed(guests []*llvmcov.Function, frame machine.Frame) []*llvmcov.Function {
	name := bareName(frame.Linkage)
	if frame.Name != "" {
		name = withoutArguments(frame.Name)
	}
	var named []*llvmcov.Function
	for _, f := range guests {
		if f.Symbol() == frame.Linkage {
			return []*llvmcov.Function{f}
		}
		if bareName(f.Symbol()) == name {
			named = append(named, f)
		}
	}
	return named
}

func bareName(symbol string) string {
	symbol, _, _ = strings.Cut(symbol, ".") // optimisers add suffixes
	name := demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams)
	if strings.Contains(name[strings.LastIndex(name, ")::")+1:], "::operator") {
		return "operator"
	}
	return withoutArguments(name[strings.LastIndex(strings.ReplaceAll(name, "[abi:", "[abi."), ":")+1:])
}

func withoutArguments(name string) string {
	if end := strings.IndexAny(name, "<["); end >= 0 {
		name = name[:end]
	}
	if rest, ok := strings.CutPrefix(name, "operator"); ok && (rest == "" || strings.ContainsAny(rest[:1], " ()+-*/%^&|~!=>,\"")) {
		return "operator"
	}
	return name
}

// holds reports that a frame's line lies in a function, by the file's own numbering.
func holds(f *llvmcov.Function, frame machine.Frame) bool {
	body := f.Body()
	return body.Start.Line <= frame.Line && frame.Line <= body.End.Line && path.Base(frame.File) == path.Base(f.Files[body.File])
}

// Call is a frame of a call stack.
type Call struct {
	Function *llvmcov.Function
	// Line and Column say where the function is, by the numbering of #line
	// directives. They are 0 if the target has no debug information there.
	Line, Column int
}

// calls returns the instrumented frames at a location, innermost first.
func (l *location) calls(counters []uint64) []Call {
	if l.frames == nil && len(l.guests) > 0 {
		return []Call{{Function: l.ownGuest()}}
	}
	var calls []Call
	for _, frame := range l.frames {
		var best *llvmcov.Function
		for _, f := range frame.named {
			if f.Entries(counters) > 0 && (best == nil || holds(f, frame.Frame) && !holds(best, frame.Frame)) {
				best = f
			}
		}
		if best != nil {
			calls = append(calls, Call{best, frame.Line, frame.Column})
		}
	}
	return calls
}

// ownGuest returns the source function that the host was emitted for: the one
// with its symbol, or else the one whose counter it increments first.
func (l *location) ownGuest() *llvmcov.Function {
	if named := guestsNamed(l.guests, machine.Frame{Linkage: l.module.image.Name(l.host.Start)}); len(named) > 0 {
		return named[0]
	}
	for _, store := range l.host.Stores {
		if f := l.module.index().owner[store.Counter]; f != nil {
			return f
		}
	}
	return l.guests[0]
}

// CallingFiles returns the files in which debug information places the calls that a function
// makes. They differ from its own if it is written in the arguments of a macro.
func (t *Target) CallingFiles(f *llvmcov.Function) (files []string) {
	for _, m := range t.modules {
		for _, host := range m.index().hosts[f] {
			for _, call := range slices.Concat(host.Calls, host.TailCalls) {
				for _, frame := range (address{m, call.PC}).locate().frames {
					if slices.Contains(frame.named, f) && !slices.Contains(files, frame.File) {
						files = append(files, frame.File)
					}
				}
			}
		}
	}
	return files
}
