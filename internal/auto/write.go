package auto

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/clip"
	"branchflip/internal/harness"
	"branchflip/internal/harness/gen"
	"branchflip/internal/model"
	"branchflip/internal/project"
)

func (r *run) gate() harness.Selection {
	return harness.Selection{Config: r.config, Options: harness.Options{RunTime: r.TrialTime, Runs: r.Runs, Jobs: r.Jobs, NoSandbox: r.NoSandbox, Notify: r.Notify}}
}

// write adds harnesses for what is uncovered, and reports whether another turn might add more.
func (r *run) write(ctx context.Context, until time.Time) (more bool, _ error) {
	round := gen.Round{Selection: r.gate(), Dir: filepath.Join(r.dir, "plain"), Until: until}
	name, origin := "plain", ByRule
	if r.Model != nil {
		name, origin = "write", ByModel
		if len(r.record.Harnesses) == 0 && len(r.record.Experiments) == 0 {
			round.Functions = 1 // a good first harness covers most of what three more would
		}
		// A work directory is for one model and one length of trial.
		round.Dir = filepath.Join(r.dir, fmt.Sprintf("written-%s-%v-%d", url.PathEscape(r.Model.Name), r.TrialTime, r.Runs))
		if round.Model, more = r.allowance(round.Dir, writingTokens); !more {
			return false, nil
		}
	}
	err := r.step(name, func() (string, error) {
		harvest, err := round.Run(ctx)
		r.spend(round.Dir, model.Spend{Tokens: harvest.Usage.Tokens(), Cost: harvest.Usage.Cost})
		r.late = harvest.Spent && time.Now().After(until)
		var names []string
		for _, adopted := range harvest.Adopted {
			verdict, loadErr := harness.LoadVerdict(adopted.Dir)
			if loadErr != nil {
				return "", errors.Join(err, loadErr)
			}
			h := r.record.harness(adopted.Target)
			h.Origin, h.Function, names = origin, verdict.Function, append(names, adopted.Target)
		}
		if r.Model != nil && harvest.Tried != nil && !slices.Contains(r.record.Experiments, r.relative(round.Dir)) {
			r.record.Experiments = append(r.record.Experiments, r.relative(round.Dir))
		}
		// A turn that its budget cut short and that brought nothing would only be repeated.
		more = err == nil && harvest.Tried != nil && (names != nil || !harvest.Spent)
		if err != nil && r.Model != nil && ctx.Err() == nil && attempt.Triage(err) != attempt.FixSettings {
			r.dropModel(err)
			err = nil
		}
		switch tried := "Tried " + project.Counted(len(harvest.Tried), "function"); {
		case names != nil:
			return tried + ", and added " + clip.List(names, 8) + ".", err
		case r.late:
			return "The time for writing ran out, and no harness was added.", err
		case harvest.Spent:
			return "The budget for writing ran out, and no harness was added.", err
		case harvest.Tried != nil:
			return tried + ", and added no harness.", err
		case err != nil:
			return "", err
		case r.Model == nil:
			return "No function is left for a plain harness.", nil
		}
		return "No function is left that is worth a harness.", nil
	})
	return more, err
}

// dropModel lets the run go on fuzzing after work with the model has failed. The run still ends in that error.
func (r *run) dropModel(err error) {
	r.modelErr = err
	r.Notify.Notef("warning: going on without the model: %v", err)
}
