// Package covreport prints coverage in the formats of llvm-cov. Like llvm-cov,
// it reports derived counts as they are, uncorrected.
package covreport

import (
	"encoding/json"
	"io"
	"math"

	"branchflip/llvmcov"
	"branchflip/questions"
)

// Report is a program's coverage in some runs.
type Report struct {
	Program  *llvmcov.Program
	Counters []uint64
	// Locate returns a source file's present path, and whether to report on it.
	Locate func(built string) (string, bool)
}

// Of returns a report on the files that sources selects.
func Of(program *llvmcov.Program, counters []uint64, sources questions.Sources) Report {
	return Report{Program: program, Counters: counters, Locate: func(built string) (string, bool) {
		path, _ := sources.Find(built)
		return path, sources.Selects(path)
	}}
}

type jsonFunction struct {
	Name      string     `json:"name"`
	Count     int64      `json:"count"`
	Regions   [][8]int64 `json:"regions"`
	Branches  [][9]int64 `json:"branches"`
	Filenames []string   `json:"filenames"`
}

// exported is how llvm-cov exports a count: it takes a negative one for a huge one.
func exported(count llvmcov.Count, local []uint64) int64 {
	if n := count.Eval(local); n >= 0 {
		return n
	}
	return math.MaxInt64
}

// folded reports a branch that llvm-cov does not show.
func folded(b llvmcov.Branch) bool {
	return len(b.True) == 0 && len(b.False) == 0 || b.Kind == llvmcov.Arm
}

// JSON writes data[0].functions as llvm-cov export does, for every function.
func (r Report) JSON(w io.Writer) error {
	functions := make([]jsonFunction, 0, len(r.Program.Functions))
	for _, f := range r.Program.Functions {
		local := f.Counters(r.Counters)
		out := jsonFunction{Name: f.Name, Count: exported(f.Regions[0].Count, local), Filenames: f.Files, Branches: [][9]int64{}}
		for _, g := range f.Regions {
			out.Regions = append(out.Regions, [8]int64{
				int64(g.Start.Line), int64(g.Start.Column), int64(g.End.Line), int64(g.End.Column),
				exported(g.Count, local), int64(g.File), int64(g.Expanded), int64(g.Kind),
			})
		}
		for _, b := range f.Branches {
			if !folded(b) {
				out.Branches = append(out.Branches, [9]int64{
					int64(b.Start.Line), int64(b.Start.Column), int64(b.End.Line), int64(b.End.Column),
					exported(b.True, local), exported(b.False, local), int64(b.File), 0, int64(b.Kind),
				})
			}
		}
		functions = append(functions, out)
	}
	return json.NewEncoder(w).Encode(map[string]any{
		"type": "llvm.coverage.json.export", "version": "2.0.1", "data": []any{map[string]any{"functions": functions}},
	})
}
