package covreport

import (
	"fmt"
	"strings"
)

// mostAnnotated is how many lines Annotate shows at once.
const mostAnnotated = 400

// Annotate returns the lines from first to last, or to the end if last is 0. Each has its
// number, its count if it holds code, and the outcomes that its conditions never had.
func (f *ListedFile) Annotate(first, last int) (string, error) {
	if len(f.Text) == 0 {
		return "", fmt.Errorf("the source file %s is missing, or larger than %d MiB", f.Summary.File, MaxSource>>20)
	}
	lines := strings.Split(strings.TrimSuffix(strings.ToValidUTF8(string(f.Text), "?"), "\n"), "\n")
	if first = max(first, 1); last <= 0 || last > len(lines) {
		last = len(lines)
	}
	if first > last {
		return "", fmt.Errorf("there is no line from %d to %d: %s has %d lines", first, last, f.Summary.File, len(lines))
	}
	notes := map[int]string{}
	for _, b := range f.Branches {
		for side, name := range [...]string{"true", "false"} {
			if b.Counts[side] == 0 && b.Counts[1-side] > 0 {
				notes[b.Line] += fmt.Sprintf("  <- column %d is never %s", b.Column, name)
			}
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s (line, count, source)\n", f.Summary.File)
	for n := first; n <= min(last, first+mostAnnotated-1); n++ {
		count := ""
		if times, isCode := f.Lines[n]; isCode {
			count = fmt.Sprint(times)
		}
		fmt.Fprintf(&out, "%d|%6s|%s%s\n", n, count, strings.TrimRight(lines[n-1], "\r"), notes[n])
	}
	if next := first + mostAnnotated; next <= last {
		fmt.Fprintf(&out, "Lines %d to %d are left out.\n", next, last)
	}
	return out.String(), nil
}
