package evaluation

import (
	"context"
	"path/filepath"
	"slices"

	"branchflip/datasets"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/internal/truth"
	"branchflip/questions"
)

// Inputs say where an evaluation's questions and targets come from.
type Inputs struct {
	Targets *project.Selection
	// File has questions, and Dataset is an exported dataset or the file of a split.
	File, Dataset, Split string
	// Maker makes the questions if there is neither. Its Limit holds for stored ones too.
	Maker *project.QuestionMaker
	// Pick, unless it is 0, is the size of a sample of each target's questions.
	Pick int
	// DefaultBaselines reports that the user named none.
	DefaultBaselines bool
}

// Run is the function Run with the Questions and the Scorer of the inputs.
func (in Inputs) Run(ctx context.Context, options Options) (*Summary, error) {
	if err := checkDestination(options.Dir); err != nil { // before the questions are made
		return nil, err
	}
	targets, err := in.Targets.All()
	if err != nil {
		return nil, err
	}
	if in.File+in.Dataset != "" {
		if options.Questions, err = in.read(); err != nil {
			return nil, err
		}
	}
	in.resumeOlder(&options)
	stored := options.Questions != nil
	if stored {
		if targets, err = askedAbout(targets, options.Questions); err != nil {
			return nil, err
		}
	}
	if options.Scorer, err = in.Targets.OpenScorer(ctx, targets); err != nil {
		return nil, err
	}
	defer options.Scorer.Close()
	if !stored {
		var sets []*questions.Set
		for i, opened := range options.Scorer.Targets() {
			set, err := in.Maker.Make(ctx, opened, targets[i])
			if err != nil {
				return nil, err
			}
			defer set.Close()
			sets = append(sets, set)
		}
		if options.Questions, err = Select(concat(sets), 0, in.Pick); err != nil {
			return nil, err
		}
	}
	return Run(ctx, options)
}

// resumeOlder lets the command that started an evaluation before there were decoys resume it. That
// command would make other questions by now, and compare them with more baselines.
func (in Inputs) resumeOlder(options *Options) {
	kept := datasets.ReadQuestions(filepath.Join(options.Dir, QuestionsName))
	for q, err := range kept {
		if err != nil {
			return // there is none, or Run will say what is wrong with it
		} else if t, err := questions.ParseTruth(q.GroundTruth); err != nil || t.Version > 1 {
			return
		}
		if options.Questions == nil {
			in.Targets.Notify.Notef("note: %s keeps the questions that an earlier release made for it", options.Dir)
			options.Questions = kept
		}
		if old, err := ReadSettings(options.Dir); err == nil && in.DefaultBaselines {
			options.Baselines = old.Baselines
		}
		return
	}
}

func (in Inputs) read() (_ Source, err error) {
	path := in.File + in.Dataset
	if store.IsDir(in.Dataset) {
		if path, err = datasets.SplitFile(in.Dataset, in.Split); err != nil {
			return nil, err
		}
	}
	return Select(datasets.ReadQuestions(path), in.Maker.Limit, in.Pick)
}

// askedAbout leaves out the targets that need not be started.
func askedAbout(targets []project.Target, source Source) ([]project.Target, error) {
	if len(targets) == 1 {
		return targets, nil
	}
	names, needed := project.TargetNames(targets), map[string]bool{}
	for q, err := range source {
		if err != nil {
			return nil, err
		}
		i, err := truth.Route(q.ID, q.Target, names)
		if err != nil {
			return nil, err
		}
		needed[names[i]] = true
	}
	if len(needed) == 0 {
		return nil, errNoQuestions
	}
	return slices.DeleteFunc(targets, func(t project.Target) bool { return !needed[t.Name] }), nil
}

func concat(sets []*questions.Set) Source {
	return func(yield func(*questions.Question, error) bool) {
		for _, set := range sets {
			for q, err := range set.All() {
				if !yield(q, err) {
					return
				}
			}
		}
	}
}
