package report

import (
	"cmp"
	"fmt"
	"time"

	"branchflip/internal/campaign"
	"branchflip/internal/store"
	"branchflip/questions"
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
	summary  *campaign.Summary
	coverage []campaign.Point
	progress []progress
}

// progress has a campaign's figures at some time.
type progress struct {
	Seconds   float64 `json:"seconds"`
	Asks      int     `json:"asks"`
	Replies   int     `json:"replies"` // to all kinds of ask
	Questions int     `json:"questions"`
	Solved    int     `json:"solved"`
	Accepted  int     `json:"accepted"`
	Tokens    int     `json:"tokens"`
}

func (c *campaignReader) resources() ([]resource, error) {
	if c.summary == nil || c.journal.replaced(c.dir, campaign.JournalName) {
		*c = campaignReader{dir: c.dir, summary: campaign.NewSummary(), coverage: []campaign.Point{}, progress: []progress{}}
	}
	if err := follow(c.dir, campaign.JournalName, campaign.Format, &c.journal, c.index); err != nil {
		return nil, err
	}
	snapshot, err := readOptional[campaign.Snapshot](c.dir, campaign.SnapshotName, campaign.Format)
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
	overview := single("overview", fmt.Sprint(c.journal.Offset, c.dir.stamp(campaign.SnapshotName), running), map[string]any{
		"snapshot": snapshot, "running": running, "totals": c.totals(), "models": c.summary.Models, "usage": c.summary.Usage, "statuses": c.summary.Statuses,
		"coverage": c.coverage, "progress": c.progress, "numbers": c.numbersOfBlockers(snapshot),
	})
	listed := c.catalog.resources(fmt.Sprint(c.summary.Asked, len(c.entries)), [2]string{"Best reply", "Gave the fuzzer"}, readers{c.question, c.reply})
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

func (c *campaignReader) totals() progress {
	s := c.summary
	return progress{s.Seconds, s.Asked, s.Asks.Total().Requests, s.Questions(), s.Answered, s.Accepted, s.Spent.Tokens}
}

func (c *campaignReader) index(event *campaign.Event, at store.Extent) error {
	if err := c.summary.Add(event, at); err != nil {
		return err
	}
	switch {
	case event.Finding != "":
	case event.Coverage != nil:
		c.coverage = extend(c.coverage, c.summary.Points[len(c.summary.Points)-1], func(p campaign.Point) float64 { return p.Seconds })
	case event.Question != nil:
		c.add(event.Question, at)
	case event.Ask != nil:
		c.find(event.Ask.ID).addAsk(event.Ask, at)
	}
	if event.Ask != nil || event.Reply != nil {
		c.progress = extend(c.progress, c.totals(), func(p progress) float64 { return p.Seconds })
	}
	return nil
}

// addAsk keeps the best that a question's answers gave the fuzzer as its second facet.
func (e *entry) addAsk(ask *campaign.Ask, at store.Extent) {
	e.noteStatus(ask.Status)
	switch e.replies = append(e.replies, at); {
	case ask.Gain > 0:
		e.facets[1] = "new coverage"
	case ask.Accepted && e.facets[1] != "new coverage":
		e.facets[1] = "a seed"
	case e.facets[1] == "":
		e.facets[1] = "nothing"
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

func (c *campaignReader) question(e *entry) (*questions.Question, error) {
	event, err := readAt[struct{ Question questions.Question }](c.dir, campaign.JournalName, e.at, campaign.Format)
	return &event.Question, err
}

func (c *campaignReader) reply(at store.Extent) (reply, error) {
	event, err := readAt[struct{ Ask campaign.Ask }](c.dir, campaign.JournalName, at, campaign.Format)
	ask := &event.Ask
	return reply{
		By: cmp.Or(c.summary.ModelOf(ask), c.model), Status: ask.Status, Outcome: ask.Outcome, Feedback: ask.Feedback, Passed: ask.Passed,
		Seconds: ask.Seconds, Gain: ask.Gain, Accepted: ask.Accepted,
	}.withText(ask.Reply.Text, ask.Reply.Reasoning, ask.Reply.Usage), err
}
