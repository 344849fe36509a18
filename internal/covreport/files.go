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
	branches    []ListedBranch
	lines       map[int]int64
	summary     Summary
}

type functionCount struct {
	name    string
	start   llvmcov.Position
	count   int64
	harness bool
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
	file := &sourceFile{path: path, built: built, lines: map[int]int64{}, summary: Summary{File: path}}
	slices.SortStableFunc(functions, func(f, g *llvmcov.Function) int { return f.Body().Start.Compare(g.Body().Start) })
	type place struct {
		at  llvmcov.Position
		nth int
	}
	index := map[place]int{}
	for _, f := range functions {
		local := f.Counters(r.Counters)
		file.functions = append(file.functions, functionCount{f.Name, f.Body().Start, max(f.Entries(r.Counters), 0), f.IsHarness()})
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
				listed := ListedBranch{Line: at.Line, Column: at.Column, Counts: [2]int64{ruledOut, ruledOut}}
				if seen.End.Line == at.Line {
					listed.EndColumn = seen.End.Column
				}
				index[key], file.branches = len(file.branches), append(file.branches, listed)
			}
			for i, side := range []llvmcov.Count{b.True, b.False} {
				if count := &file.branches[index[key]].Counts[i]; len(side) > 0 {
					*count = max(*count, 0) + max(side.Eval(local), 0)
				}
			}
		}
	}
	slices.SortStableFunc(file.branches, func(a, b ListedBranch) int { return cmp.Compare(a.Line, b.Line) })
	file.summary.add(file)
	return file
}
