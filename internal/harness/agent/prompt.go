package agent

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/harness"
)

const (
	maxExistingShown = 30
	maxMissedShown   = 20
	maxBlockersShown = 5
	// maxNotesBytes keeps the instructions within what Linux allows for one argument.
	maxNotesBytes = 32 << 10

	firstRequest = "Write the harnesses now, and go on until the check accepts them.\n"
)

//go:embed instructions.tmpl
var instructionsText string

var instructionsTemplate = template.Must(template.New("instructions").Parse(instructionsText))

// instructions describes the project, as the gate has measured it, and the job.
func instructions(ctx context.Context, gate *harness.Gate, project harness.Project, notes string) (string, error) {
	missed, err := gate.Rank(ctx)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return "", err
	}
	base := gate.Base()
	below, _ := filepath.Rel(base.Src, base.Source) // both are absolute, or both empty
	existing := slices.Clone(base.Fuzzers[:min(len(base.Fuzzers), maxExistingShown)])
	for i := range existing {
		existing[i].Harness = strings.TrimPrefix(existing[i].Harness, base.Src+"/")
	}
	linked := map[string]any(nil)
	if base.Library != nil {
		_, headers := base.Library.Names()
		linked, existing = map[string]any{"Extension": filepath.Ext(base.Fuzzers[0].Harness), "Headers": strings.Join(headers[:min(len(headers), maxExistingShown)], ", ")}, nil
		for _, target := range slices.Concat(project.Linked, project.Adopted) {
			existing = append(existing, builder.Fuzzer{Name: target.Name})
		}
	}
	var b strings.Builder
	err = instructionsTemplate.Execute(&b, map[string]any{
		"Name":       project.Name,
		"OSSFuzz":    project.Recipe.Kind() == config.OSSFuzz,
		"Library":    linked,
		"Java":       harness.IsJava(base),
		"HasSource":  project.Recipe.Source != "",
		"SourcePath": filepath.Join("$SRC", below),
		"Command":    strings.ReplaceAll(strings.TrimSpace(project.Recipe.Command), "\n", "\n    "),
		"Existing":   existing,
		"Missed":     missed[:min(len(missed), maxMissedShown)],
		"Notes":      strings.TrimSpace(notes),
	})
	return b.String(), err
}

// nextRequest sends an agent back to work. It has forgotten the round before.
func nextRequest(j Judgement) string {
	var b strings.Builder
	b.WriteString("An earlier attempt is in the working directory.\n")
	for _, change := range j.Changes[:min(len(j.Changes), maxExistingShown)] {
		fmt.Fprintf(&b, "- %s: %s\n", change.Path, change.Kind)
	}
	fmt.Fprintf(&b, "\nThe check says:\n\n%s\nLeave accepted harnesses as they are. Repair or remove the others, and go on until the check accepts all.\n", j.report())
	return b.String()
}

// report is a judgement as an agent reads it.
func (j Judgement) report() string {
	if j.Refused != "" {
		return "Not checked: " + j.Refused + "\n"
	}
	var b strings.Builder
	for _, verdict := range j.Verdicts {
		b.WriteString(describe(verdict.Verdict))
	}
	return b.String()
}

// Summary is a verdict in one line.
func Summary(v harness.Verdict) string {
	if v.Accepted {
		return fmt.Sprintf("%s: accepted. %s", v.Harness, v.Message)
	}
	return fmt.Sprintf("%s: rejected (%s). %s", cmp.Or(v.Harness, "The changes"), v.Reason, v.Message)
}

func describe(v harness.Verdict) string {
	lines := []string{Summary(v)}
	if v.BuildErrors != "" {
		lines = append(lines, v.BuildErrors)
	}
	if v.Crash != nil {
		lines = append(lines, v.Crash.Report)
	}
	if v.TotalLines > 0 && v.CoveredLines > 0 {
		lines = append(lines, fmt.Sprintf("  It covers %d of the library's %d lines, %d of them new.", v.CoveredLines, v.TotalLines, v.NewLineCount))
	}
	blockers := v.CallBlockers()
	for _, b := range blockers[:min(len(blockers), maxBlockersShown)] {
		lines = append(lines, fmt.Sprintf("  More code lies behind `%s`, which was never %t ($SRC/%s, line %d). That is up to `%s`.", b.Condition, b.Want, b.File, b.Line, b.Call))
	}
	for _, signature := range v.Uncalled[:min(len(v.Uncalled), maxBlockersShown)] {
		lines = append(lines, "  No harness runs `"+signature+"`.")
	}
	return strings.Join(lines, "\n") + "\n"
}
