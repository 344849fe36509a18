package gen

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Text returns a result in the layout of OSS-Fuzz-Gen's console, with paths that begin with a work directory.
func (r Result) Text(dir string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n*%s, %s*\n", strings.Repeat("=", 80), r.Project, r.Subject)
	if len(r.Samples) > 0 {
		fmt.Fprintf(&text, "build success rate: %.2f, crash rate: %.2f, found bug: %d, max coverage: %.4f, max line coverage diff: %.4f (%d lines)\n",
			r.BuildSuccessRate, r.CrashRate, r.FoundBugs, r.MaxCoverage, r.MaxLineCoverageDiff, r.MaxNewLines)
	}
	for _, best := range [][2]string{
		{"max coverage sample", r.MaxCoverageSample}, {"max coverage diff sample", r.MaxCoverageDiffSample}, {"best accepted sample", r.BestSample},
	} {
		if best[1] != "" {
			fmt.Fprintf(&text, "%s: %s\n", best[0], filepath.Join(dir, best[1]))
		}
	}
	for _, sample := range r.Samples {
		a := sample.Best()
		fmt.Fprintf(&text, "sample %d, attempt %d of %d: %s", sample.Number, a.Number, len(sample.Attempts), a.Outcome())
		if detail, _, _ := strings.Cut(a.Detail, "\n"); detail != "" {
			text.WriteString(": " + detail)
		}
		text.WriteString("\n")
	}
	if r.Error != "" {
		fmt.Fprintf(&text, "error: %s\n", r.Error)
	} else if !r.Finished {
		text.WriteString("unfinished\n")
	}
	return text.String()
}
