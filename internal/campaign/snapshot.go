package campaign

import (
	"context"
	"errors"
	"io"
	"io/fs"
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
	Blockers []Blocker `json:"blockers"`
	// Alone reports that the latest run had no model, and so measured no coverage.
	Alone bool `json:"alone,omitempty"`
}

// lastSnapshot returns that of the last run, which is empty if there was none.
func (r *results) lastSnapshot() (last Snapshot, err error) {
	if err = Format.Read(filepath.Join(r.dir, SnapshotName), &last); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return last, err
}

// writeSnapshot also brings the copies of its findings up to date.
func (p *parts) writeSnapshot(s Snapshot) error {
	if err := p.collector.Store.CopyTo(filepath.Join(p.results.dir, FindingsName), s.Findings); err != nil {
		return err
	}
	s.Written = time.Now().UTC().Truncate(time.Second)
	return store.Write(filepath.Join(p.results.dir, SnapshotName), func(w io.Writer) error { return store.EncodeLine(w, s) })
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
	return c.writeSnapshot(Snapshot{Stats: c.stats(), Blockers: c.explain(s.blockers)})
}

func (c *campaign) survey(ctx context.Context) error {
	blockers, err := c.tracker.Blockers(ctx, mostBlockers)
	if err != nil {
		return err
	}
	c.snapshots.blockers = blockers
	report := covreport.Of(c.target.Coverage(), c.tracker.Counters(), c.Questions.Sources)
	report.Locate = c.subject.InUsersTree(report.Locate) // where the frames of findings lie
	return store.Write(filepath.Join(c.results.dir, ListingName), report.Listing().Write)
}
