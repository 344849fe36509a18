package campaign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/covreport"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// Blockers are the best questions about outcomes that no input has had.
type Blockers struct {
	Blockers []questions.Blocker `json:"blockers"`
	// Covered counts the outcomes that inputs have had.
	Covered int      `json:"outcomes_covered"`
	Notes   []string `json:"notes,omitempty"`
}

// Blockers returns up to limit of them, in the order in which a campaign would ask.
func (w *Workbench) Blockers(ctx context.Context, aim project.Aim, limit int) (Blockers, error) {
	return step(ctx, w, func() (list Blockers, _ error) {
		made, report, err := w.makeQuestions(ctx, aim, limit, func(string) bool { return false })
		list = Blockers{[]questions.Blocker{}, w.tracker.Outcomes(), report.Warnings}
		if report.Seeds == 0 {
			list.Notes = append(list.Notes, "there is no usable seed yet: add one")
		}
		for _, q := range made {
			path, _ := w.locate(q.File)
			list.Blockers = append(list.Blockers, questions.Blocker{
				ID: q.ID, File: path, Function: q.Function, Line: q.Line, Condition: q.Condition, Want: q.Want, Unlocks: q.Unlocks,
			})
		}
		return list, err
	})
}

func (w *Workbench) makeQuestions(ctx context.Context, aim project.Aim, limit int, skip func(id string) bool,
) (made []*questions.Question, report questions.Report, err error) {
	resolved, err := aim.For(ctx, w.project)
	if err == nil {
		err = w.tracker.Aim(resolved)
	}
	if err != nil {
		return nil, report, err
	}
	set, err := w.tracker.Questions(ctx, limit, skip)
	if err != nil {
		return nil, report, err
	}
	defer set.Close()
	for q, err := range set.All() {
		if err != nil {
			return nil, report, err
		}
		made, w.asked[q.ID] = append(made, q), q
	}
	return made, set.Report, nil
}

// Question returns one that has been listed, or else makes it.
func (w *Workbench) Question(ctx context.Context, id string) (*questions.Question, error) {
	return step(ctx, w, func() (*questions.Question, error) { return w.question(ctx, id) })
}

func (w *Workbench) question(ctx context.Context, id string) (*questions.Question, error) {
	if w.asked[id] == nil {
		if _, _, err := w.makeQuestions(ctx, project.Aim{}, 1, func(other string) bool { return other != id }); err != nil {
			return nil, err
		} else if w.asked[id] == nil {
			return nil, fmt.Errorf("no open question has the id %.40q: list the blockers again", id)
		}
	}
	return w.asked[id], nil
}

// locate names the user's file for a path at build time.
func (w *Workbench) locate(built string) (string, bool) {
	return w.project.InUsersTree(w.Questions.Sources.Find)(built)
}

// Source returns a function, or else a file, with its coverage. first and last bound the lines unless they are 0.
func (w *Workbench) Source(ctx context.Context, file, function string, first, last int) (string, error) {
	return step(ctx, w, func() (string, error) {
		if file == "" && function == "" {
			return "", errors.New("name a file or a function")
		}
		paths, original := map[string]bool{}, w.project.OriginalPath()
		named := map[string]bool{}
		for _, f := range w.target.Coverage().Functions {
			built := f.Files[f.Body().File]
			if _, known := named[built]; !known {
				present, _ := w.Questions.Sources.Find(built)
				named[built] = file == "" || questions.NamesFile(file, present) || questions.NamesFile(file, original(built))
			}
			if !named[built] || function != "" && !questions.NamesFunction(function, f) {
				continue
			}
			if paths[built] = true; function != "" && first == 0 {
				const signature = 3 // lines
				first, last = f.Body().Start.Line-signature, f.Body().End.Line
			}
		}
		chosen := slices.Sorted(maps.Keys(paths))
		if len(chosen) == 0 {
			return "", fmt.Errorf("the target has no code in %q", strings.Trim(file+" "+function, " "))
		} else if len(chosen) > 1 {
			return "", fmt.Errorf("name one of these files: %s", strings.Join(chosen, ", "))
		}
		path, _ := w.locate(chosen[0])
		report := covreport.Report{Program: w.target.Coverage(), Counters: w.tracker.Counters()}
		report.Locate = func(built string) (string, bool) { return path, built == chosen[0] }
		return report.Listing().Files[0].Annotate(first, last)
	})
}

// An Offer is an input for a Workbench, and optionally the id of the question that it answers.
type Offer struct {
	// Encoding is that of an answer. Text, which is the default, is taken exactly as it is.
	Text, Encoding, ID string
}

// A Trial is what came of an Offer.
type Trial struct {
	Size    int            `json:"input_bytes"`
	Outcome runner.Outcome `json:"outcome"`
	// Status is set if the offer has an ID.
	Status   rewards.Status `json:"status,omitempty"`
	Feedback string         `json:"feedback,omitempty"`
	// Gain counts the branch outcomes that no input had had.
	Gain     int  `json:"new_outcomes"`
	Accepted bool `json:"accepted"`
	// Saved has the files of an accepted seed.
	Saved []string `json:"saved,omitempty"`
}

// Try runs an input. With keep, one that ends normally and adds coverage becomes a seed. A crash becomes a finding either way.
func (w *Workbench) Try(ctx context.Context, offer Offer, keep bool) (Trial, error) {
	return step(ctx, w, func() (t Trial, _ error) {
		input, err := w.decode(ctx, offer)
		if err != nil {
			return t, err
		}
		run, err := w.target.Run(ctx, input)
		if err != nil {
			return t, err
		}
		defer run.Release()
		t = Trial{Size: len(input), Outcome: run.Outcome, Gain: w.tracker.Gain(run)}
		if run.Outcome == runner.Crash { // first, since a wrong id must not lose it
			w.crashes.Save(w.project.Name, input, rewards.CrashOf(run))
		}
		if offer.ID != "" {
			if err := w.judge(ctx, offer.ID, input, &t); err != nil {
				return t, err
			}
		} else if ending := rewards.EndingOf(run); ending != nil {
			t.Feedback = ending.String()
		}
		say := func(sentence string) { t.Feedback = strings.TrimSpace(t.Feedback + " " + sentence) }
		switch {
		case run.Outcome == runner.Crash:
			say("The crash is kept for the command `branchflip findings`.")
		case !keep:
		case !finished(run.Outcome):
			say("An input that breaks a limit is not kept.")
		case t.Gain == 0:
			say("It is not kept, since other inputs have had all its branch outcomes.")
		default:
			if t.Saved, err = w.save(input); err == nil {
				t.Accepted, err = true, w.track(input, run)
			}
		}
		return t, err
	})
}

func (w *Workbench) decode(ctx context.Context, offer Offer) ([]byte, error) {
	switch encoding := strings.ToLower(offer.Encoding); encoding {
	case "", "text":
		return []byte(offer.Text), nil
	case "hex", "base64":
		return rewards.Extract(fmt.Sprintf("<answer encoding=%q>%s</answer>", encoding, offer.Text))
	case "python":
		input, fault, err := (&rewards.ProgramError{Source: offer.Text}).Run(ctx, w.target)
		if fault != "" {
			err = errors.New(fault)
		}
		return input, err
	}
	return nil, fmt.Errorf("unknown encoding %.40q: use text, hex, base64 or python", offer.Encoding)
}

func (w *Workbench) judge(ctx context.Context, id string, input []byte, t *Trial) error {
	q, err := w.question(ctx, id)
	if err != nil {
		return err
	}
	truth, err := questions.ParseTruth(q.GroundTruth)
	if err != nil {
		return err
	}
	v, err := rewards.ScoreInput(ctx, w.target, truth, input, rewards.Strict)
	if err != nil {
		return err
	}
	err = v.Explain(ctx, w.target, truth)
	t.Status, t.Feedback = v.Status, v.Feedback()
	return err
}

// save names a seed as libFuzzer would.
func (w *Workbench) save(input []byte) (paths []string, err error) {
	dirs := []string{w.Out}
	if results := w.results(); results != "" {
		dirs = append(dirs, filepath.Join(results, InboxName))
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, store.InputName(input))
		if err := store.WriteBytes(path, input); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
