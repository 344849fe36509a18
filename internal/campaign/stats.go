package campaign

import (
	"fmt"
	"maps"
	"time"

	"branchflip/internal/engines"
	"branchflip/internal/model"
)

// Stats is the state of a campaign, over all its runs.
type Stats struct {
	Version int    `json:"version"`
	Target  string `json:"target"`
	// Model is this run's, and Models are all that have replied.
	Model  string   `json:"model"`
	Models []string `json:"models,omitempty"`
	// ModelError is set while the model fails.
	ModelError string  `json:"model_error,omitempty"`
	Seconds    float64 `json:"seconds"`
	State      string  `json:"state"`
	// Standalone reports a run without a fuzzer.
	Standalone bool `json:"standalone,omitempty"`
	Counts
	// Asks has this run's kinds of ask, and any others that have had a reply.
	Asks Yields `json:"asks,omitempty"`
	// Skipped counts this run's requests that the server refused. The next run asks them again.
	Skipped int `json:"skipped_cnt,omitempty"`
	engines.Stats
	Coverage Coverage    `json:"coverage"`
	Spent    model.Spend `json:"spent"`
	// Inputs of the fuzzer have been run, and Backlog more wait for that.
	Inputs  int `json:"inputs"`
	Backlog int `json:"backlog"`
	// Bugs counts Findings: the ids, in FindingsDir, of those that the campaign met.
	Bugs        int      `json:"bugs"`
	Findings    []string `json:"findings,omitempty"`
	FindingsDir string   `json:"findings_dir"`
	// Unreproduced counts this run's crashes and timeouts that made no finding, since their inputs pass.
	Unreproduced int `json:"unreproduced_crashes"`
}

// Err returns an error for a run that ended while its model was failing.
func (s Stats) Err() error {
	if s.ModelError == "" {
		return nil
	}
	return fmt.Errorf("the run ended while the model was failing: %s; the same command resumes the campaign and asks again", s.ModelError)
}

// report does what is due of the status, the coverage curve and the statistics files.
func (c *campaign) report() (goOn bool, err error) {
	now := time.Now()
	if !now.Before(c.nextStats) {
		for !now.Before(c.nextStats) {
			c.nextStats = c.nextStats.Add(c.StatsInterval)
		}
		err = c.publish()
	} else if !now.Before(c.nextPoint) {
		err = c.notePoint(false)
	}
	if err != nil || c.Status == nil || now.Before(c.nextStatus) {
		return true, err
	}
	c.nextStatus = now.Add(time.Second)
	return c.Status(c.stats()), nil
}

// notePoint adds to the coverage curve, ever more sparsely.
func (c *campaign) notePoint(evenIfFlat bool) error {
	points, coverage := c.results.Points, c.results.Coverage
	if !c.measured || !evenIfFlat && len(points) > 0 && points[len(points)-1].Coverage == coverage {
		return nil
	}
	c.nextPoint = time.Now().Add(min(time.Second+time.Since(c.results.resumed)/100, time.Minute))
	return c.results.record(Event{Coverage: &coverage})
}

func (c *campaign) stats() Stats {
	s := Stats{
		Version: Version, Target: c.target.Config().Name, Model: c.solver.Label(), Models: c.results.Models, Seconds: secondsSince(c.results.resumed), State: c.state,
		Counts: c.results.Counts, Skipped: c.scheduler.skipped, Stats: c.resumption.overAllRuns(c.engine.Stats()), Coverage: c.results.Coverage, Spent: c.results.Spent,
		Inputs: c.inputs, Standalone: c.Standalone, Backlog: len(c.backlog) + len(c.resumption.pending), Bugs: len(c.results.Findings), Findings: c.results.Findings,
		FindingsDir: c.collector.Store.Dir(), Unreproduced: c.crashes.Tally().Unreproduced,
	}
	s.Asks = maps.Clone(c.results.Asks)
	for _, kind := range c.kinds {
		s.Asks[kind] = c.results.Asks[kind]
	}
	if err := c.scheduler.failure(); err != nil {
		s.ModelError = err.Error()
	}
	return s
}

func (c *campaign) publish() error {
	if err := c.notePoint(true); err != nil {
		return err
	}
	return c.results.publish(c.stats())
}
