package campaign

import (
	"time"

	"branchflip/internal/engines"
	"branchflip/internal/model"
)

// Stats is the state of a campaign, over all its runs.
type Stats struct {
	Version int     `json:"version"`
	Target  string  `json:"target"`
	Model   string  `json:"model"`
	Seconds float64 `json:"seconds"`
	State   string  `json:"state"`
	Counts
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
	points, coverage := c.results.Points, c.coverage()
	if !c.restored || !evenIfFlat && len(points) > 0 && points[len(points)-1].Coverage == coverage {
		return nil
	}
	c.nextPoint = time.Now().Add(min(time.Second+time.Since(c.results.resumed)/100, time.Minute))
	return c.results.record(Event{Coverage: &coverage})
}

func (c *campaign) coverage() Coverage {
	if points := c.results.Points; !c.restored && len(points) > 0 {
		return points[len(points)-1].Coverage
	}
	total := c.tracker.Outcomes()
	byModel := min(c.results.modelGain, total-c.seedGain)
	return Coverage{Total: total, Seeds: c.seedGain, Model: byModel, Fuzzer: total - c.seedGain - byModel}
}

func (c *campaign) stats() Stats {
	return Stats{
		Version: Version, Target: c.target.Config().Name, Model: c.solver.Label(), Seconds: secondsSince(c.results.resumed), State: c.state,
		Counts: c.results.Counts, Stats: c.engine.Stats(), Coverage: c.coverage(), Spent: c.results.Spent,
		Inputs: c.inputs, Backlog: len(c.backlog), Bugs: len(c.results.Findings), Findings: c.results.Findings,
		FindingsDir: c.collector.Store.Dir(), Unreproduced: c.crashes.Tally().Unreproduced,
	}
}

func (c *campaign) publish() error {
	if err := c.notePoint(true); err != nil {
		return err
	}
	return c.results.publish(c.stats())
}
