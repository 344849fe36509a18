package report

import (
	"cmp"
	"fmt"
	"slices"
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
	coverage []point
	progress []progress
	kept     map[int][]keptInput // by the number of their reply
}

// A point has the coverage at some time, and the outcomes that each kind of ask had found by then.
type point struct {
	campaign.Point
	Asks map[string]int `json:"asks"`
}

func pointOf(p campaign.Point, asks campaign.Yields) point {
	found := map[string]int{}
	for kind, y := range asks {
		found[kind] = y.NewOutcomes
	}
	return point{p, found}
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

func (c *campaignReader) resources(w *warnings) ([]resource, error) {
	if c.summary == nil || c.journal.replaced(c.dir, campaign.JournalName) {
		*c = campaignReader{dir: c.dir, summary: campaign.NewSummary(), coverage: []point{}, progress: []progress{}, kept: map[int][]keptInput{}}
	}
	if err := follow(c.dir, campaign.JournalName, campaign.Format, &c.journal, w, c.index); err != nil {
		return nil, err
	}
	snapshot, err := readOptional[campaign.Snapshot](c.dir, campaign.SnapshotName, campaign.Format, w)
	if err != nil {
		return nil, err
	}
	running := false
	if snapshot != nil {
		c.model, running = snapshot.Model, snapshot.State != "stopped" && time.Since(snapshot.Written) < silence
	}
	sources, err := c.sources.read(c.dir, campaign.ListingName, w)
	if err != nil {
		return nil, err
	}
	found, err := (&findingsReader{c.dir.sub(campaign.FindingsName)}).resources(w)
	if err != nil {
		return nil, err
	}
	stats := c.latest(snapshot)
	overview := single("overview", fmt.Sprint(c.journal.Offset, c.dir.stamp(campaign.SnapshotName), running), map[string]any{
		"snapshot": snapshot, "running": running, "totals": progressOf(stats), "asks": stats.Asks, "now": pointOf(campaign.Point{Seconds: stats.Seconds, Coverage: stats.Coverage}, stats.Asks),
		"models": c.summary.Models, "usage": c.summary.Usage, "statuses": c.summary.Statuses, "coverage": c.coverage, "progress": c.progress, "numbers": c.numbersOfBlockers(snapshot),
	})
	var listed []resource
	if snapshot == nil || snapshot.Model != "" || c.journal.Offset > 0 { // otherwise it has never had a model
		listed = c.catalog.resources(fmt.Sprint(c.summary.Asked, len(c.entries)), [2]string{"Best reply", "Gave the fuzzer"}, readers{question: c.question, reply: c.reply})
	}
	return slices.Concat(listed, []resource{overview}, sources, found, c.harvestResources(fmt.Sprint(c.journal.Offset))), nil
}

// latest returns the campaign's figures from its snapshot, which no damaged line takes from, unless its journal is newer.
func (c *campaignReader) latest(snapshot *campaign.Snapshot) campaign.Stats {
	s := c.summary
	if snapshot == nil || snapshot.Model == "" || snapshot.Seconds <= 0 || snapshot.Seconds < s.Seconds {
		return campaign.Stats{Seconds: s.Seconds, Counts: s.Counts, Asks: s.Asks, Coverage: s.Coverage, Spent: s.Spent}
	}
	stats := snapshot.Stats
	if stats.Asks == nil { // it is from before there were kinds of ask
		stats.Asks = s.Asks
	}
	return stats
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

func progressOf(s campaign.Stats) progress {
	return progress{s.Seconds, s.Asked, s.Asks.Total().Requests, s.Questions(), s.Answered, s.Accepted, s.Spent.Tokens}
}

func (c *campaignReader) index(event *campaign.Event, at store.Extent) error {
	if err := c.summary.Add(event, at); err != nil {
		return err
	}
	switch {
	case event.Finding != "", event.EarlierModel != "":
	case event.Coverage != nil:
		c.coverage = extend(c.coverage, pointOf(c.summary.Points[len(c.summary.Points)-1], c.summary.Asks), func(p point) float64 { return p.Seconds })
	case event.Question != nil:
		c.add(event.Question, at)
	case event.Ask != nil:
		c.find(event.Ask.ID).addAsk(event.Ask, at)
	case event.Input != nil && event.Input.Reply != 0:
		c.kept[event.Input.Reply] = append(c.kept[event.Input.Reply], keptInput{at, event.Input.Gain})
	}
	if event.Ask != nil || event.Reply != nil {
		c.progress = extend(c.progress, progressOf(c.latest(nil)), func(p progress) float64 { return p.Seconds })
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
