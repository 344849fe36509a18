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
		for line, n := range LineCounts(f, local) {
			file.lines[line] += n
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

// LineCounts gives each line of a function the highest count among the regions
// that start on it and the one that is open at its start.
func LineCounts(f *llvmcov.Function, local []uint64) map[int]int64 {
	body := f.Body()
	var regions []llvmcov.Region
	for _, r := range f.Regions {
		if r.File == body.File {
			regions = append(regions, r)
		}
	}
	slices.SortStableFunc(regions, func(a, b llvmcov.Region) int {
		return cmp.Or(a.Start.Compare(b.Start), b.End.Compare(a.End), cmp.Compare(b.Kind, a.Kind))
	})
	counts := map[int]int64{}
	var open []llvmcov.Region
	const mostLines = 1 << 24
	for line := body.Start.Line; line <= min(body.End.Line, mostLines); line++ {
		open = slices.DeleteFunc(open, func(r llvmcov.Region) bool { return r.End.Line < line })
		mapped, count := false, int64(0)
		if n := len(open); n > 0 && open[n-1].Kind != llvmcov.Skipped {
			mapped, count = true, open[n-1].Count.Eval(local)
		}
		for first := true; len(regions) > 0 && regions[0].Start.Line <= line; regions, first = regions[1:], false {
			switch r := regions[0]; r.Kind {
			case llvmcov.Skipped:
				mapped = mapped && !first
			case llvmcov.Code, llvmcov.Expansion:
				mapped, count = true, max(count, r.Count.Eval(local))
			}
			open = append(open, regions[0])
		}
		if mapped {
			counts[line] = max(count, 0)
		}
	}
	return counts
}
