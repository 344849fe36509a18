package covreport

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"text/tabwriter"

	"branchflip/internal/project"
	"branchflip/llvmcov"
)

const totalName = "TOTAL"

// Ratio is how many things of a kind were covered.
type Ratio struct {
	Covered int `json:"covered"`
	Total   int `json:"total"`
}

func (r *Ratio) add(covered bool) {
	if r.Total++; covered {
		r.Covered++
	}
}

func (r Ratio) String() string {
	if r.Total == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d %5.1f%%", r.Covered, r.Total, 100*float64(r.Covered)/float64(r.Total))
}

// Summary counts what was covered. Each side of a branch counts as one.
type Summary struct {
	File      string `json:"file"`
	Functions Ratio  `json:"functions"`
	Lines     Ratio  `json:"lines"`
	Branches  Ratio  `json:"branches"`
}

func (s *Summary) add(file *sourceFile) {
	entered := map[llvmcov.Position]bool{}
	for _, f := range file.functions {
		entered[f.start] = entered[f.start] || f.count > 0
	}
	for _, covered := range entered {
		s.Functions.add(covered)
	}
	for _, count := range file.lines {
		s.Lines.add(count > 0)
	}
	for _, b := range file.branches {
		for _, count := range b.Counts {
			if count != ruledOut {
				s.Branches.add(count > 0)
			}
		}
	}
}

// Summaries returns a summary of each file, and one of them all.
func (r Report) Summaries() (files []Summary, total Summary) {
	total.File = totalName
	for _, file := range r.files() {
		total.add(file)
		files = append(files, file.summary)
	}
	return files, total
}

// Text writes a table with a row for each file.
func (r Report) Text(w io.Writer) error {
	files, total := r.Summaries()
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintln(table, "Functions\tLines\tBranches\t   File") // Flush reports errors
	for _, s := range append(files, total) {
		_, _ = fmt.Fprintf(table, "%v\t%v\t%v\t   %s\n", s.Functions, s.Lines, s.Branches, project.ShortPath(s.File))
	}
	return table.Flush()
}

// LCOV writes an lcov tracefile.
func (r Report) LCOV(w io.Writer) error {
	for _, file := range r.files() {
		var out bytes.Buffer
		s := file.summary
		fmt.Fprintf(&out, "SF:%s\n", file.path)
		for _, f := range file.functions {
			fmt.Fprintf(&out, "FN:%d,%s\n", f.start.Line, f.name)
		}
		for _, f := range file.functions {
			fmt.Fprintf(&out, "FNDA:%d,%s\n", f.count, f.name)
		}
		fmt.Fprintf(&out, "FNF:%d\nFNH:%d\n", s.Functions.Total, s.Functions.Covered)
		for _, line := range slices.Sorted(maps.Keys(file.lines)) {
			fmt.Fprintf(&out, "DA:%d,%d\n", line, file.lines[line])
		}
		block := 0
		for i, b := range file.branches {
			if block++; i == 0 || file.branches[i-1].Line != b.Line {
				block = 0
			}
			for side, count := range b.Counts {
				taken := "-"
				if max(b.Counts[0], b.Counts[1]) > 0 {
					taken = strconv.FormatInt(max(count, 0), 10)
				}
				fmt.Fprintf(&out, "BRDA:%d,%d,%d,%s\n", b.Line, block, 2*block+side, taken)
			}
		}
		fmt.Fprintf(&out, "BRF:%d\nBRH:%d\nLF:%d\nLH:%d\nend_of_record\n", s.Branches.Total, s.Branches.Covered, s.Lines.Total, s.Lines.Covered)
		if _, err := out.WriteTo(w); err != nil {
			return err
		}
	}
	return nil
}
