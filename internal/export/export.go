// Package export makes a dataset of a project's targets.
package export

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"branchflip/datasets"
	"branchflip/internal/evaluation"
	"branchflip/internal/project"
	"branchflip/rewards"
	"branchflip/runner"
)

// Job exports the questions of the selected targets to Dir.
type Job struct {
	Targets *project.Selection
	Dir     string
	Options datasets.Options
	// Files hold the questions. Without them, Maker makes each target's.
	Files []string
	Maker *project.QuestionMaker
	// Evaluation, if set, is the directory of an evaluation. What it always or never solved is dropped.
	Evaluation string
}

// Run checks all that it can before it makes any question.
func (j Job) Run(ctx context.Context) (*datasets.Manifest, error) {
	targets, err := j.Targets.All()
	if err != nil {
		return nil, err
	}
	if names := project.TargetNames(targets); j.Options.Holdout != "" && (len(names) < 2 || !slices.Contains(names, j.Options.Holdout)) {
		return nil, project.Usagef("--holdout-target must name one of at least two targets; this export has %q", names)
	}
	if err := datasets.CheckDestination(j.Dir); err != nil {
		return nil, err
	}
	var attempts map[string]datasets.Attempts
	if j.Evaluation != "" {
		if attempts, err = evaluation.Solved(j.Evaluation); err != nil {
			return nil, err
		}
	}
	var sources []datasets.Source
	if len(j.Files) > 0 {
		if sources, err = j.readSources(ctx, targets); err != nil {
			return nil, err
		}
		j.Options.Questions = map[string]any{"from_files": len(j.Files)}
	} else {
		for _, target := range targets {
			opened, err := j.Targets.Open(ctx, target)
			if err != nil {
				return nil, err
			}
			set, err := j.Maker.Make(ctx, opened, target)
			if opened.Close(); err != nil {
				return nil, err
			}
			defer set.Close()
			sources = append(sources, datasets.Source{Target: opened.Config(), Questions: set.All(), Report: set.Report})
		}
		j.Options.Questions = j.Maker.Record()
	}
	if j.Options.Questions["difficulty_filter"] = attempts != nil; attempts != nil {
		if err := j.dropExtremes(sources, attempts); err != nil {
			return nil, err
		}
	}
	for i := range sources {
		if sources[i].Blind, err = tryBlind(ctx, sources[i]); err != nil {
			return nil, err
		}
	}
	return datasets.Export(ctx, j.Dir, sources, j.Options)
}

func tryBlind(ctx context.Context, source datasets.Source) (*rewards.Blind, error) {
	if source.Report.Questions == 0 {
		return nil, nil
	}
	target, err := runner.Open(ctx, source.Target)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	return rewards.TryBlind(ctx, target, source.Questions, "")
}

func (j Job) readSources(ctx context.Context, targets []project.Target) ([]datasets.Source, error) {
	scorer, err := j.Targets.OpenScorer(ctx, targets)
	if err != nil {
		return nil, err
	}
	defer scorer.Close()
	sources, err := datasets.ReadSources(j.Files, scorer.Targets())
	if err == nil && len(sources) == 0 {
		err = fmt.Errorf("there are no questions in %s", strings.Join(j.Files, ", "))
	}
	return sources, err
}

func (j Job) dropExtremes(sources []datasets.Source, attempts map[string]datasets.Attempts) error {
	evaluated, left := 0, 0
	for i, source := range sources {
		kept, attempted, err := source.WithoutExtremes(attempts)
		if err != nil {
			return err
		}
		sources[i], evaluated, left = kept, evaluated+attempted, left+kept.Report.Questions
		j.Targets.Notify.Notef("%s: dropped %d always solved and %d never solved; kept %d that were not evaluated", source.Target.Name,
			kept.Report.Dropped[datasets.AlwaysSolved], kept.Report.Dropped[datasets.NeverSolved], source.Report.Questions-attempted)
	}
	switch {
	case evaluated == 0:
		return fmt.Errorf("the evaluation in %s has none of these questions: evaluate the same targets", j.Evaluation)
	case left == 0:
		return fmt.Errorf("the evaluation in %s solved every question always or never: evaluate with more samples", j.Evaluation)
	}
	return nil
}
