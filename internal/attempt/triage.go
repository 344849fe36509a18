package attempt

import (
	"errors"

	"branchflip/internal/model"
)

// A Remedy is what a job does about the way that a request ended. None but
// Proceed comes with a reply, so no other may be recorded as an answer.
type Remedy int

// The remedies.
const (
	Proceed     Remedy = iota // there is a reply
	Skip                      // this request gets none, but others may
	Wait                      // the server is down or busy, and may recover
	FixSettings               // no request works until the user changes a setting or a key
	OutOfBudget               // the budget or the account's credit is spent
	Abort                     // the model is not the cause: a failure of ours, or a cancelled context
)

// Triage sorts the error of a request.
func Triage(err error) Remedy {
	switch {
	case err == nil:
		return Proceed
	case errors.Is(err, model.ErrTooLong), errors.Is(err, model.ErrRejected):
		return Skip
	case errors.Is(err, model.ErrUnavailable):
		return Wait
	case errors.Is(err, model.ErrConfig):
		return FixSettings
	case errors.Is(err, model.ErrBudget):
		return OutOfBudget
	}
	return Abort
}

// StopsAsking reports whether the model would fail the next request too.
func (r Remedy) StopsAsking() bool { return r == Wait || r == FixSettings || r == OutOfBudget }

// Fit calls ask, and calls it again for as long as the prompt is too long for the
// model and shorten reports that it has made it shorter.
func Fit[T any](ask func() (T, error), shorten func() bool) (T, error) {
	for {
		if reply, err := ask(); !errors.Is(err, model.ErrTooLong) || !shorten() {
			return reply, err
		}
	}
}
