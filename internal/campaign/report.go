package campaign

import "time"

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
	points, coverage := c.results.points, c.coverage()
	if !c.restored || !evenIfFlat && len(points) > 0 && points[len(points)-1].Coverage == coverage {
		return nil
	}
	c.nextPoint = time.Now().Add(min(time.Second+time.Since(c.results.resumed)/100, time.Minute))
	return c.results.add(record{Coverage: &coverage})
}

func (c *campaign) coverage() Coverage {
	if points := c.results.points; !c.restored && len(points) > 0 {
		return points[len(points)-1].Coverage
	}
	total := c.tracker.Outcomes()
	byModel := min(c.results.modelGain, total-c.seedGain)
	return Coverage{Total: total, Seeds: c.seedGain, Model: byModel, Fuzzer: total - c.seedGain - byModel}
}

func (c *campaign) stats() Stats {
	return Stats{
		Version: Version, Target: c.Target.Config().Name, Model: c.Solver.Label(), Seconds: c.results.seconds(), State: c.state,
		Counts: c.results.counts, Stats: c.Engine.Stats(), Coverage: c.coverage(), Spent: c.results.spent,
		Inputs: c.inputs, Backlog: len(c.backlog), Bugs: len(c.results.findings), Findings: c.results.findings,
		FindingsDir: c.Findings.Store.Dir(), Unreproduced: c.crashes.Tally().Unreproduced,
	}
}

func (c *campaign) publish() error {
	if err := c.notePoint(true); err != nil {
		return err
	}
	return c.results.publish(c.stats())
}
