package campaign

import (
	"testing"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/model"
)

// A model may take longer for a reply than a turn lasts.
func TestATurnWaitsForItsReplies(t *testing.T) {
	job, started := &Job{Duration: time.Minute, Turn: &Turn{Answered: true}}, time.Now().Add(-time.Hour)
	c := &campaign{parts: &parts{Job: job, results: &results{Summary: NewSummary()}}, scheduler: newScheduler(started, job, false, 4)}
	if c.scheduler.probeDue(time.Now()) {
		t.Error("a model that has answered is tested again")
	}
	if c.scheduler.begin(started); c.turnIsOver() {
		t.Error("it ends with a request under way")
	}
	if c.scheduler.timeUp(time.Now()); c.scheduler.failure() != nil {
		t.Errorf("at the deadline, a slow model has failed: %v", c.scheduler.failure())
	}
	if c.scheduler.outOfBudget(model.ErrBudget); c.scheduler.failure() != nil {
		t.Error("a share of the budget that buys nothing is a failure")
	}
	reply := &source{Harvest: Harvest{Kind: attempt.Kinds[0]}}
	if c.scheduler.inFlight, c.results.sources = 0, []*source{reply}; c.turnIsOver() {
		t.Error("it ends before a reply's inputs have run")
	}
	reply.addRound(&Round{})
	if err := c.dispatch(t.Context()); err != nil || c.scheduler.inFlight > 0 || !c.turnIsOver() {
		t.Errorf("it goes on after its time: %v", err)
	}
}
