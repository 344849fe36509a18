package attempt

import "context"

// gaps shows what is still uncovered, and leaves it to the model to choose what it can reach.
var gaps = &Wide{Name: "gaps", FollowsAim: true, write: writeGaps, decode: decodeAnswers, amount: someInputs, shortest: 512}

func writeGaps(ctx context.Context, s Subject, r *Request) error {
	shared := r.sections
	r.askForAnswers(s, "Below is a sheet of what no input has covered. Write many inputs that together cover as much of it as you can, "+
		"with the code around it. Skip what no input can reach.")
	r.showSamples(1, 0)
	err := r.showGaps(ctx, s)
	if len(r.Gaps) == 0 {
		r.sections = shared
	}
	return err
}

// showGaps fills the rest of the prompt.
func (r *Request) showGaps(ctx context.Context, s Subject) error {
	sheet, keys, err := s.Tracker.Gaps(ctx, r.room(s), s.Shown)
	r.show("Not covered yet:", sheet)
	r.Gaps = keys
	return err
}
