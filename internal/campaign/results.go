package campaign

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"branchflip/internal/store"
	"branchflip/questions"
)

// results is a campaign's directory, locked for one process. The journal is the
// truth; the other files are made from it.
type results struct {
	*Summary
	dir       string
	journal   *store.Log
	unlock    func()
	resumed   time.Time // when second 0 would have been, without the breaks
	nextStats int
}

// openResults opens or creates a results directory. The caller must close it.
func openResults(dir string) (*results, error) {
	r, path := &results{Summary: NewSummary(), dir: dir}, filepath.Join(dir, JournalName)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666) // there must be something to lock
	if err != nil {
		return nil, err
	}
	_ = file.Close() // nothing was written
	if r.unlock, err = store.TryLock(path); errors.Is(err, store.ErrLocked) {
		return nil, fmt.Errorf("another campaign is writing to %s: stop it, or choose another directory", dir)
	} else if err != nil {
		return nil, err
	}
	if r.journal, err = store.OpenLog(path, Format, r.Add); err != nil {
		r.unlock()
		return nil, fmt.Errorf("%w; to start the statistics afresh, move that directory away", err)
	}
	r.resumed = time.Now().Add(-time.Duration(r.Seconds * float64(time.Second)))
	entries, err := os.ReadDir(dir)
	if err != nil {
		r.close()
		return nil, err
	}
	for _, entry := range entries {
		var n int
		if _, err := fmt.Sscanf(entry.Name(), "question-stats-%d.json", &n); err == nil {
			r.nextStats = max(r.nextStats, n+1)
		} else if strings.HasPrefix(entry.Name(), store.TempPrefix) {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // half-written when it was killed
		}
	}
	return r, nil
}

func (r *results) close() {
	_ = r.journal.Close() // each write has been checked
	r.unlock()
}

func secondsSince(start time.Time) float64 { return float64(time.Since(start).Milliseconds()) / 1000 }

// record adds an event to the journal.
func (r *results) record(event Event) error {
	event.Version, event.Seconds = Version, secondsSince(r.resumed)
	at, err := r.journal.Append(&event)
	if err != nil {
		return err
	}
	return r.Add(&event, at)
}

func (r *results) read(at store.Extent) (*Event, error) {
	return store.ReadAt[Event](r.journal, at, Format)
}

func (r *results) readAsks(places []store.Extent) ([]*Ask, error) {
	asks := make([]*Ask, len(places))
	for i, at := range places {
		event, err := r.read(at)
		if err != nil {
			return nil, err
		}
		asks[i], event.Ask.Model = event.Ask, r.ModelOf(event.Ask)
	}
	return asks, nil
}

// publish writes the next statistics file, and brings the other files up to date.
func (r *results) publish(stats Stats) error {
	r.nextStats++
	return errors.Join(
		store.Write(filepath.Join(r.dir, "asked_questions.json"), r.writeAsked),
		store.Write(filepath.Join(r.dir, "solved_questions.jsonl"), r.writeSolved),
		store.WriteJSON(filepath.Join(r.dir, "coverage.json"), map[string]any{"version": Version, "points": append([]Point{}, r.Points...)}),
		store.WriteJSON(filepath.Join(r.dir, fmt.Sprintf("question-stats-%02d.json", r.nextStats-1)), stats))
}

// writeAsked holds one question in memory at a time.
func (r *results) writeAsked(w io.Writer) error {
	_, _ = fmt.Fprintf(w, "{\"version\":%d,\"questions\":[\n", Version) // store.Write reports what w could not take
	for i, t := range r.order {
		event, err := r.read(t.question)
		asks, asksErr := r.readAsks(t.asks)
		if err = errors.Join(err, asksErr); err != nil {
			return err
		}
		_, _ = io.WriteString(w, ","[:min(i, 1)])
		err = store.EncodeLine(w, struct {
			*questions.Question
			Solved bool   `json:"solved"`
			Asks   []*Ask `json:"asks"`
		}{event.Question, t.solved(), asks})
		if err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, "]}\n")
	return err
}

func (r *results) writeSolved(w io.Writer) error {
	for _, t := range r.order {
		if !t.solved() {
			continue
		}
		asked, err := r.read(t.question)
		solved, solvedErr := r.read(t.solution)
		if err = errors.Join(err, solvedErr); err != nil {
			return err
		}
		asked.Question.Witness = append([]byte{}, solved.Ask.Input...) // empty is not none
		if err := asked.Question.Write(w); err != nil {
			return err
		}
	}
	return nil
}
