package campaign

import (
	"context"
	"io"
	"path/filepath"
	"time"

	"branchflip/internal/covreport"
	"branchflip/internal/store"
	"branchflip/questions"
)

// The files that readers follow while a campaign runs.
const (
	JournalName  = "journal.jsonl"
	SnapshotName = "status.json"
	// ListingName holds a covreport.Listing.
	ListingName = "source-coverage.json.gz"
	// FindingsName holds copies of the campaign's findings, so that the results can be read alone.
	FindingsName = "findings"
)

const (
	snapshotEvery = 3 * time.Second
	// Surveying the source takes at most one part in surveyRatio of the time.
	surveyRatio  = 200
	mostBlockers = 30
)

// A Snapshot is a campaign's latest state.
type Snapshot struct {
	Stats
	Written time.Time `json:"written"`
	// Blockers are as of the listing, which may be some minutes older.
	Blockers []questions.Blocker `json:"blockers"`
}

// snapshots is what a campaign remembers of the last one.
type snapshots struct {
	next, nextSurvey time.Time
	outcomes         int
	blockers         []questions.Blocker
}

// snapshot writes a Snapshot and the listing, as far as they are due or the campaign has ended.
func (c *campaign) snapshot(ctx context.Context, ended bool) error {
	s, start := &c.snapshots, time.Now()
	if !ended && start.Before(s.next) {
		return nil
	}
	if outcomes := c.tracker.Outcomes(); c.measured && outcomes > s.outcomes && (ended || start.After(s.nextSurvey)) {
		if err := c.survey(ctx); err != nil {
			return err
		}
		s.outcomes, s.nextSurvey = outcomes, time.Now().Add(time.Since(start)*surveyRatio)
	}
	s.next = time.Now().Add(snapshotEvery)
	if err := c.collector.Store.CopyTo(filepath.Join(c.results.dir, FindingsName), c.results.Findings); err != nil {
		return err
	}
	return store.Write(filepath.Join(c.results.dir, SnapshotName), func(w io.Writer) error {
		return store.EncodeLine(w, Snapshot{c.stats(), time.Now().UTC().Truncate(time.Second), s.blockers})
	})
}

func (c *campaign) survey(ctx context.Context) error {
	blockers, err := c.tracker.Blockers(ctx, mostBlockers)
	if err != nil {
		return err
	}
	c.snapshots.blockers = blockers
	report := covreport.Of(c.target.Coverage(), c.tracker.Counters(), c.Questions.Sources)
	return store.Write(filepath.Join(c.results.dir, ListingName), report.Listing().Write)
}
