package covreport

import (
	"cmp"
	"maps"
	"slices"

	"branchflip/llvmcov"
)

// sourceFile is the coverage of one file. Copies of a function, such as the
// instances of a template, are added up.
type sourceFile struct {
	path, built string
	functions   []functionCount
	branches    []branchCount
	lines       map[int]int64
}

type functionCount struct {
	name  string
	start llvmcov.Position
	count int64
}

type branchCount struct {
	line, column int // for a branch in a macro, of the use
	end          llvmcov.Position
	sides        [2]int64
	exist        [2]bool // the compiler has not ruled the side out
}

func (r Report) files() []*sourceFile {
	byPath := map[string][]*llvmcov.Function{}
	for _, f := range r.Program.Functions {
		built := f.Files[f.Body().File]
		byPath[built] = append(byPath[built], f)
	}
	var files []*sourceFile
	for _, built := range slices.Sorted(maps.Keys(byPath)) {
		if path, selected := r.Locate(built); selected {
			files = append(files, r.file(path, built, byPath[built]))
		}
	}
	return files
}

func (r Report) file(path, built string, functions []*llvmcov.Function) *sourceFile {
	file := &sourceFile{path: path, built: built, lines: map[int]int64{}}
	slices.SortStableFunc(functions, func(f, g *llvmcov.Function) int { return f.Body().Start.Compare(g.Body().Start) })
	type place struct {
		at  llvmcov.Position
		nth int
	}
	index := map[place]int{}
	for _, f := range functions {
		local := f.Counters(r.Counters)
		file.functions = append(file.functions, functionCount{f.Name, f.Body().Start, max(f.Entries(r.Counters), 0)})
		for line, ran := range f.Lines(r.Counters, nil) {
			file.lines[line] += ran.Max
		}
		earlier := map[llvmcov.Position]int{}
		for _, b := range f.Branches {
			if folded(b) {
				continue
			}
			seen := f.Seen(b.Span)
			at := seen.Start
			key := place{at, earlier[at]}
			earlier[at]++
			if _, known := index[key]; !known {
				index[key], file.branches = len(file.branches), append(file.branches, branchCount{line: at.Line, column: at.Column, end: seen.End})
			}
			for i, side := range []llvmcov.Count{b.True, b.False} {
				c := &file.branches[index[key]]
				c.sides[i], c.exist[i] = c.sides[i]+max(side.Eval(local), 0), c.exist[i] || len(side) > 0
			}
		}
	}
	slices.SortStableFunc(file.branches, func(a, b branchCount) int { return cmp.Compare(a.line, b.line) })
	return file
}
