package hosted

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"branchflip/internal/store"
	"branchflip/llvmcov"
)

// Program is a map as the rest of branchflip sees it. A function's branches are its jumps and then the arms of its
// switches. One that is tied to a condition in the source has that condition's span and values. Any other has an
// empty span, and is true when it is taken.
type Program struct {
	*llvmcov.Program
	// Changed has the source files that are not those of the build.
	Changed []string

	overloads map[string][]*llvmcov.Function
}

// Load reads a map, and ties it to the sources that are found at or below some paths.
func Load(ctx context.Context, path string, sources []string) (*Program, error) {
	data, err := store.Read(path, 1024, "a map of counters")
	if err != nil {
		return nil, err
	}
	m, err := parseMap(data)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w): remove its directory", path, err)
	}
	return m.program(ctx, sources)
}

func (m *Map) program(ctx context.Context, roots []string) (*Program, error) {
	p := &Program{overloads: map[string][]*llvmcov.Function{}}
	functions, byFile := make([]*llvmcov.Function, len(m.Functions)), map[string][]pair{}
	for i := range m.Functions {
		f := &m.Functions[i]
		functions[i] = f.untied()
		byFile[f.File] = append(byFile[f.File], pair{f, functions[i]})
		name, _, _ := strings.Cut(f.Name, "(")
		p.overloads[name] = append(p.overloads[name], functions[i])
	}
	files, flags, index := map[string]*sourceFile{}, map[string]bool{}, indexSources(roots)
	for built, pairs := range byFile {
		file, changed := index.find(pairs[0].from)
		if file == nil {
			continue
		}
		for _, pair := range pairs {
			pair.Files[0] = file.path
		}
		if changed {
			p.Changed = append(p.Changed, file.path)
		} else {
			files[built] = file
			file.addConstantFlags(flags)
		}
	}
	for built, file := range files {
		file.tie(byFile[built], flags)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	p.Program = llvmcov.NewProgram(functions)
	return p, nil
}

// pair is a function in a map, and what is made of it.
type pair struct {
	from *Function
	*llvmcov.Function
}

func (at At) nowhere() llvmcov.Span {
	start := llvmcov.Position{Line: max(at[0], 1), Column: 1}
	return llvmcov.Span{Start: start, End: start}
}

// untied returns all that is known of a function without its source.
func (f *Function) untied() *llvmcov.Function {
	direct := &llvmcov.Direct{Display: f.Display, Harness: f.Harness, Input: f.Input, Counters: f.Counters, Lines: map[int][]llvmcov.Count{}}
	first := slices.MinFunc(f.Lines, func(x, y Line) int { return x.At[0] - y.At[0] })
	out := &llvmcov.Function{
		Name: f.Name, Fingerprint: f.fingerprint(), Files: []string{f.File}, Direct: direct,
		Regions: []llvmcov.Region{{Span: first.At.nowhere(), Count: llvmcov.Sum(0)}},
	}
	for _, line := range f.Lines {
		direct.Lines[line.At[0]] = append(direct.Lines[line.At[0]], llvmcov.Sum(line.Counter))
	}
	add := func(at At, label int, taken int, others ...int) {
		out.Branches = append(out.Branches, llvmcov.Branch{Span: at.nowhere(), Kind: llvmcov.Condition, True: llvmcov.Sum(taken), False: llvmcov.Sum(others...)})
		direct.Branches = append(direct.Branches, llvmcov.DirectBranch{Switch: label})
	}
	for _, j := range f.Jumps {
		add(j.At, 0, j.Taken, j.Fallen)
	}
	for n, s := range f.Switches {
		var all []int
		for _, arm := range s.Arms {
			all = append(all, arm.Counter)
		}
		for i, arm := range s.Arms {
			add(s.At, n+1, arm.Counter, slices.Concat(all[:i], all[i+1:])...)
		}
	}
	return out
}

// Find returns the function of a frame, or nil if it was not rewritten.
func (p *Program) Find(frame Frame) *llvmcov.Function {
	if named := p.Lookup(frame.Function); len(named) > 0 {
		return named[0]
	}
	all := p.overloads[frame.Function]
	for _, f := range all {
		if len(all) == 1 || f.Direct.Lines[frame.Line] != nil {
			return f
		}
	}
	return nil
}
