package report

import (
	"fmt"
	"time"

	"branchflip/internal/campaign"
	"branchflip/internal/model"
	"branchflip/questions"
	"branchflip/rewards"
)

// A campaign that has written nothing for this long is taken to have been killed.
const silence = 2 * time.Minute

// campaignReader follows a campaign's journal.
type campaignReader struct {
	dir     directory
	journal tail
	catalog
	sources sourceReader

	model    string
	totals   progress
	usage    model.Usage
	statuses map[rewards.Status]int
	coverage []coveragePoint
	progress []progress
}

type coveragePoint struct {
	Seconds float64 `json:"seconds"`
	campaign.Coverage
}

// progress sums up the asks until some time.
type progress struct {
	Seconds   float64 `json:"seconds"`
	Asks      int     `json:"asks"`
	Questions int     `json:"questions"`
	Solved    int     `json:"solved"`
	Accepted  int     `json:"accepted"`
	Tokens    int     `json:"tokens"`
}

func (c *campaignReader) resources() ([]resource, error) {
	if c.statuses == nil || c.journal.replaced(c.dir, campaign.JournalName) {
		*c = campaignReader{dir: c.dir, statuses: map[rewards.Status]int{}, coverage: []coveragePoint{}, progress: []progress{}}
	}
	if err := follow(c.dir, campaign.JournalName, &c.journal, c.index); err != nil {
		return nil, err
	}
	snapshot, err := readOptional[campaign.Snapshot](c.dir, campaign.SnapshotName, campaign.Version)
	if err != nil {
		return nil, err
	}
	running := false
	if snapshot != nil {
		c.model, running = snapshot.Model, snapshot.State != "stopped" && time.Since(snapshot.Written) < silence
	}
	sources, err := c.sources.read(c.dir, campaign.ListingName)
	if err != nil {
		return nil, err
	}
	found, err := findingResources(c.dir)
	if err != nil {
		return nil, err
	}
	overview := single("overview", fmt.Sprint(c.journal.offset, c.dir.stamp(campaign.SnapshotName), running), map[string]any{
		"snapshot": snapshot, "running": running, "totals": c.totals, "usage": c.usage, "statuses": c.statuses,
		"coverage": c.coverage, "progress": c.progress, "numbers": c.numbersOfBlockers(snapshot),
	})
	listed := c.catalog.resources(fmt.Sprint(c.totals.Asks, len(c.entries)), [2]string{"Best reply", "Gave the fuzzer"}, c.details)
	return append(append(append(listed, overview), sources...), found...), nil
}

// numbersOfBlockers says which questions are about the blockers, by id.
func (c *campaignReader) numbersOfBlockers(snapshot *campaign.Snapshot) map[string]int {
	numbers := map[string]int{}
	if snapshot != nil {
		for _, b := range snapshot.Blockers {
			if n, asked := c.numbers[b.ID]; asked {
				numbers[b.ID] = n
			}
		}
	}
	return numbers
}

func (c *campaignReader) index(event *campaign.Event, at extent) error {
	if err := checkVersion(event.Version, campaign.Version); err != nil {
		return err
	}
	c.totals.Seconds, c.totals.Tokens = event.Seconds, max(c.totals.Tokens, event.Spent.Tokens)
	switch {
	case event.Coverage != nil:
		c.coverage = extend(c.coverage, coveragePoint{event.Seconds, *event.Coverage}, func(p coveragePoint) float64 { return p.Seconds })
	case event.Question != nil:
		c.add(event.Question, at)
	case event.Ask != nil:
		e := c.find(event.Ask.ID)
		if e == nil {
			return fmt.Errorf("a reply to the unknown question %q; delete that line", event.Ask.ID)
		}
		c.count(event.Ask, e)
		e.replies = append(e.replies, at)
		c.progress = extend(c.progress, c.totals, func(p progress) float64 { return p.Seconds })
	}
	return nil
}

func (c *campaignReader) count(ask *campaign.Ask, e *entry) {
	const gained = "new coverage"
	c.totals.Asks++
	c.statuses[ask.Status]++
	c.usage.Add(ask.Reply.Usage)
	if len(e.replies) == 0 {
		c.totals.Questions, e.facets[1] = c.totals.Questions+1, "nothing"
	}
	if ask.Status == rewards.Inverted && e.facets[0] != string(rewards.Inverted) {
		c.totals.Solved++
	}
	if e.noteStatus(ask.Status); !ask.Accepted {
		return
	}
	if c.totals.Accepted++; ask.Gain > 0 {
		e.facets[1] = gained
	} else if e.facets[1] != gained {
		e.facets[1] = "a seed"
	}
}

// extend adds a point to a curve. It takes the place of the last one if that is
// too close to its predecessor to be seen, so that a year takes a few thousand points.
func extend[P any](curve []P, point P, seconds func(P) float64) []P {
	if n := len(curve); n >= 2 && seconds(curve[n-1])-seconds(curve[n-2]) < 0.05+seconds(point)/200 {
		curve = curve[:n-1]
	}
	return append(curve, point)
}

func (c *campaignReader) details(entries []*entry) (details []*detail, _ error) {
	journal, _, err := c.dir.open(campaign.JournalName)
	if err != nil {
		return nil, err
	}
	defer func() { _ = journal.Close() }()
	for _, e := range entries {
		event, err := readAt[struct{ Question questions.Question }](journal, e.at)
		if err != nil {
			return nil, err
		}
		d, err := detailOf(&event.Question, e)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.dir.path(campaign.JournalName), err)
		}
		for _, at := range e.replies {
			event, err := readAt[struct{ Ask campaign.Ask }](journal, at)
			if err != nil {
				return nil, err
			}
			ask := event.Ask
			d.Replies = append(d.Replies, reply{
				By: c.model, Status: ask.Status, Outcome: ask.Outcome, Feedback: ask.Feedback, Passed: ask.Passed,
				Seconds: ask.Seconds, Gain: ask.Gain, Accepted: ask.Accepted,
			}.said(ask.Reply.Text, ask.Reply.Reasoning, ask.Reply.Usage))
		}
		details = append(details, d)
	}
	return details, nil
}
