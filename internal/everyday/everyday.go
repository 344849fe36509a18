// Package everyday is everyday fuzzing: a campaign with most choices made, which builds
// its target, replays its findings and stops at the first bug.
package everyday

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"branchflip/internal/builder"
	"branchflip/internal/campaign"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/internal/triage"
	"branchflip/questions"
)

// Job fuzzes a target with libFuzzer.
type Job struct {
	campaign.Job
	// KeepGoing goes on after a finding.
	KeepGoing bool
	// ModelOptional lets a target that gives no branch data be fuzzed without the Model.
	ModelOptional bool
	// Dict, if set, takes the place of the target's dictionary.
	Dict string
	// Announce, if set, is told that fuzzing begins, in place of Targets.Notify.
	Announce project.Notifier
	// Warnings are set by Run, which has also told Notify of them. They are about a harness that crawls or covers next to nothing.
	Warnings []string
}

// Build brings the variants that the job needs up to date.
func (j *Job) Build(ctx context.Context) (project.Target, error) {
	var variants []builder.Variant
	if j.Fuzzer.Binary == "" {
		variants = append(variants, builder.LibFuzzer)
	}
	if j.Model != nil {
		variants = append(variants, builder.Coverage)
	}
	target, err := j.Targets.Built(ctx, variants...)
	if err != nil {
		return target, err
	}
	target.Dict = cmp.Or(j.Dict, target.Dict)
	switch err := target.CheckProgram(); {
	case !target.HasFuzzer() && j.Fuzzer.Binary == "":
		return target, project.Usagef("the target %s has only a coverage binary: pass --fuzz-binary, or give it a build section", target.Name)
	case j.Model == nil:
	case err == nil:
		j.Targets.Notify.Notef("note: asking %s about the branches that the fuzzer cannot flip", j.Model.Model.Name)
	case j.ModelOptional:
		j.Model = nil
		j.Targets.Notify.Notef("note: %s gives no branch data, so it is fuzzed without the model", target.Name)
	default:
		return target, err
	}
	return target, nil
}

// Run fuzzes a target that Build returned, unless one of its findings still fails: that need not be found again.
func (j *Job) Run(ctx context.Context, target project.Target) (campaign.Stats, error) {
	stats := campaign.Stats{Version: campaign.Version, Target: target.Name, State: "not started", FindingsDir: j.Findings.Store(target.StateDir).Dir()}
	replay, notify := triage.Replay{Targets: j.Targets, Findings: j.Findings, Binary: j.Fuzzer.Binary, Args: j.Fuzzer.Args}, j.Targets.Notify
	replayed, err := replay.Target(ctx, target, findings.ReplayOptions{Findings: true})
	if err != nil {
		return stats, err
	}
	for _, f := range replayed.Fixed {
		notify.Notef("Fixed: %s %s", f.ID, f.Title())
	}
	for _, f := range replayed.Failing {
		notify.Notef("Still failing: %s %s", f.ID, f.Title())
	}
	if len(replayed.Failing) > 0 && !j.KeepGoing {
		return stats, nil
	}
	if j.Announce == nil {
		j.Announce = notify
	}
	j.Announce.Notef("Fuzzing %s; Ctrl-C stops it", target.Name)
	j.Fuzzer.Name, j.Fuzzer.Once, j.StopAtFinding = engines.LibFuzzer, !j.KeepGoing, !j.KeepGoing
	j.Results, j.Warnings = cmp.Or(j.Results, filepath.Join(target.CampaignDir(), "results")), nil
	finish := j.watch(ctx, target)
	if stats, err = j.Job.Run(ctx, target); errors.Is(err, questions.ErrNothingChanged) {
		notify.Notef("note: no changed line is in a function of %s, so all of it is fuzzed", target.Name)
		j.Aim = project.Aim{}
		stats, err = j.Job.Run(ctx, target)
	}
	if finish(err == nil && stats.Bugs == 0); err != nil {
		return stats, err
	}
	// Left in place, they would keep a seed out after its fix.
	return stats, cmp.Or(os.RemoveAll(LastArtifacts(target)), os.Rename(engines.ArtifactDir(target.CampaignDir()), LastArtifacts(target)))
}

// LastArtifacts returns the directory of the inputs that stopped libFuzzer in the last run.
func LastArtifacts(target project.Target) string {
	return filepath.Join(target.CampaignDir(), "last-artifacts")
}
