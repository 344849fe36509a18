package auto

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"branchflip/internal/builder"
	"branchflip/internal/covreport"
	"branchflip/internal/store"
	"branchflip/questions"
)

const mostMissed = 10

// measure finds what the targets' corpora cover of the project, together and each by itself.
func (r *run) measure(ctx context.Context, names []string) (string, error) {
	coveredBy := map[string]map[int][]string{} // by file and line
	for _, name := range names {
		files, err := r.cover(ctx, name)
		if err != nil {
			return "", fmt.Errorf("measuring %s: %w", name, err)
		}
		for path, lines := range files {
			if coveredBy[path] == nil {
				coveredBy[path] = map[int][]string{}
			}
			for line, count := range lines {
				by := coveredBy[path][line]
				if count > 0 {
					by = append(by, name)
				}
				coveredBy[path][line] = by // also if it is empty, so that the line counts
			}
		}
	}
	r.record.count(coveredBy)
	if r.record.Lines == 0 {
		return "", nil
	}
	summary := "Measured what the corpora cover."
	if r.record.Missed = nil; !r.ranks {
		return summary, nil
	}
	replaying := r.gate()
	replaying.Runs = 1 // the harnesses have had their time
	gate, err := replaying.Open(ctx)
	if err != nil {
		return summary, err
	}
	ranking, err := gate.Rank(ctx)
	for _, m := range ranking[:min(len(ranking), mostMissed)] {
		r.record.Missed = append(r.record.Missed, Missed{m.Signature, m.File, m.Line, m.Reach})
	}
	return summary, err
}

// cover returns the counts of the lines in the project's files, other than harnesses, under a target's corpus.
func (r *run) cover(ctx context.Context, name string) (map[string]map[int]int64, error) {
	selection := r.selection()
	target, err := selection.BuildTarget(ctx, name, builder.Coverage)
	if err != nil || target.CheckProgram() != nil {
		return nil, err
	}
	coverage, err := covreport.OfCorpus(ctx, selection, target, func(int, int, string) {})
	if errors.Is(err, questions.ErrEmptyCorpus) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	files, roots := map[string]map[int]int64{}, []string{r.Dir}
	if built := builder.Last(target.BuildDir, builder.Coverage); built != nil {
		roots = []string{built.Source, built.Work, built.Src, target.Build.Source, r.Dir}
	}
	for _, file := range coverage.Listing().Files {
		if slices.ContainsFunc(file.Functions, func(f covreport.ListedFunction) bool { return f.Harness }) {
			continue
		}
		for _, root := range roots {
			if path, inside := store.Below(root, file.Summary.File); inside && root != "" {
				files[path] = file.Lines
				break
			}
		}
	}
	return files, nil
}

// count fills in the figures from the targets that cover each line.
func (r *Record) count(coveredBy map[string]map[int][]string) {
	r.Lines, r.CoveredLines, r.Files = 0, 0, nil
	for i := range r.Harnesses {
		r.Harnesses[i].Lines, r.Harnesses[i].OnlyLines = 0, 0
	}
	for _, path := range slices.Sorted(maps.Keys(coveredBy)) {
		file := File{File: path, Lines: len(coveredBy[path])}
		for _, names := range coveredBy[path] {
			file.CoveredLines += min(len(names), 1)
			for _, name := range names {
				h := r.harness(name)
				if h.Lines++; len(names) == 1 {
					h.OnlyLines++
				}
			}
		}
		r.Files, r.Lines, r.CoveredLines = append(r.Files, file), r.Lines+file.Lines, r.CoveredLines+file.CoveredLines
	}
}
