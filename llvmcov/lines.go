package llvmcov

import (
	"cmp"
	"math"
	"slices"
)

// Lines returns how often each line of the function's body ran, given a run's counters, which
// may be nil, and the function's cuts in that run. Without cuts, the counts are llvm-cov's: a
// line has the highest among the regions that start on it and the one that is open at its start.
func (f *Function) Lines(all []uint64, cuts []Cut) map[int]Bounds {
	var local []uint64
	if all != nil {
		local = f.Counters(all)
	}
	if f.Direct != nil {
		return f.Direct.lines(local)
	}
	body, settle := f.Body(), f.countSettler(local, cuts)
	regions := slices.DeleteFunc(slices.Clone(f.Regions), func(r Region) bool { return r.File != body.File })
	slices.SortStableFunc(regions, func(a, b Region) int {
		return cmp.Or(a.Start.Compare(b.Start), b.End.Compare(a.End), cmp.Compare(b.Kind, a.Kind))
	})
	lines := map[int]Bounds{}
	var open []Region
	const mostLines = 1 << 24
	for line := body.Start.Line; line <= min(body.End.Line, mostLines); line++ {
		open = slices.DeleteFunc(open, func(r Region) bool { return r.End.Line < line })
		mapped, ran := false, Bounds{}
		add := func(r Region, at Position) {
			b := settle(r.Count, at)
			mapped, ran = true, Bounds{max(ran.Min, b.Min), max(ran.Max, b.Max)}
		}
		if n := len(open); n > 0 && open[n-1].Kind != Skipped {
			add(open[n-1], Position{Line: line})
		}
		for first := true; len(regions) > 0 && regions[0].Start.Line <= line; regions, first = regions[1:], false {
			switch r := regions[0]; r.Kind {
			case Skipped:
				mapped = mapped && !first
			case Code, Expansion:
				add(r, r.Start)
			}
			open = append(open, regions[0])
		}
		if mapped {
			lines[line] = ran
		}
	}
	return lines
}

// countSettler returns a function that says how often flow got to a position in a region with some
// count. As in phantomsOf, a cut takes away what a shortest call that ends there claims further on.
func (f *Function) countSettler(local []uint64, cuts []Cut) func(Count, Position) Bounds {
	paths := make([][]map[int32]bool, len(cuts)) // none for a cut that may be anywhere
	for i, cut := range cuts {
		for _, at := range f.placesAt(cut.At, func(int) bool { return cut.At.Line != 0 && !cut.Onward }) {
			path, _ := f.pathTo(f.flow().places[at])
			paths[i] = append(paths[i], path)
		}
	}
	return func(count Count, at Position) Bounds {
		n := count.Eval(local)
		ran := Bounds{n, n}
		for i, cut := range cuts {
			if len(count) == 0 || len(paths[i]) > 0 && at.Compare(Position{cut.At.Line, cmp.Or(cut.At.Column, math.MaxInt32)}) <= 0 {
				continue
			}
			claims := func(path map[int32]bool) bool { return count.dot(path) > 0 }
			var least, most int64
			if len(paths[i]) == 0 || slices.ContainsFunc(paths[i], claims) {
				most = cut.Times
			}
			if len(paths[i]) > 0 && !cut.Maybe && !slices.ContainsFunc(paths[i], func(path map[int32]bool) bool { return !claims(path) }) {
				least = cut.Times
			}
			if cut.Resume {
				ran = Bounds{ran.Min + least, ran.Max + most}
			} else {
				ran = Bounds{ran.Min - most, ran.Max - least}
			}
		}
		return ran
	}
}
