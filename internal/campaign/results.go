package campaign

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"branchflip/internal/engines"
	"branchflip/internal/model"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
)

// Counts sum up the asks. The first four fields are R1-Fuzz's.
type Counts struct {
	Asked      int `json:"asked_cnt"`      // asks
	Answered   int `json:"answered_cnt"`   // questions solved
	Repeats    int `json:"dup_asked_cnt"`  // asks after a question's first
	Reanswered int `json:"reanswered_cnt"` // solved, but not at the first ask
	Accepted   int `json:"accepted_cnt"`
}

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

// Results is a campaign's directory, locked for one process. The journal is the
// truth; the other files are made from it.
type Results struct {
	dir     string
	journal journal
	resumed time.Time // when second 0 would have been, without the breaks

	counts    Counts
	spent     model.Spend
	modelGain int
	order     []*thread
	threads   map[string]*thread
	accepted  []extent
	points    []point
	findings  []string
	nextStats int
}

// thread is the history of one question.
type thread struct {
	question extent
	asks     []extent
	solution extent // empty while there is none
}

type point struct {
	seconds float64
	Coverage
}

// OpenResults opens or creates a results directory. The caller must Close it.
func OpenResults(dir string) (*Results, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, JournalName), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	r := &Results{dir: dir, journal: journal{file: file}, threads: map[string]*thread{}}
	if err := r.load(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Results) load() (err error) {
	file := r.journal.file
	if errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return fmt.Errorf("another campaign is writing to %s: stop it, or choose another directory", r.dir)
	}
	var seconds float64
	r.journal.size, err = scanJournal(file, func(rec *record, at extent) error {
		seconds = rec.Seconds
		return r.index(rec, at)
	})
	if err != nil {
		return fmt.Errorf("%s: %w; to start the statistics afresh, move that directory away", file.Name(), err)
	}
	r.resumed = time.Now().Add(-time.Duration(seconds * float64(time.Second)))
	entries, err := os.ReadDir(r.dir)
	for _, entry := range entries {
		var n int
		if _, err := fmt.Sscanf(entry.Name(), "question-stats-%d.json", &n); err == nil {
			r.nextStats = max(r.nextStats, n+1)
		} else if strings.HasPrefix(entry.Name(), ".branchflip-") {
			_ = os.Remove(filepath.Join(r.dir, entry.Name())) // half-written when it was killed
		}
	}
	return errors.Join(err, file.Truncate(r.journal.size))
}

// Close releases the directory.
func (r *Results) Close() { _ = r.journal.file.Close() }

// Spent returns what the campaign has used of the model's budgets.
func (r *Results) Spent() model.Spend { return r.spent }

func (r *Results) seconds() float64 { return float64(time.Since(r.resumed).Milliseconds()) / 1000 }

func (r *Results) add(rec record) error {
	rec.Version, rec.Seconds = Version, r.seconds()
	at, err := r.journal.append(&rec)
	if err != nil {
		return err
	}
	return r.index(&rec, at)
}

// index takes a record into account, whether it is new or read back.
func (r *Results) index(rec *record, at extent) error {
	if rec.Spent.Tokens > r.spent.Tokens {
		r.spent = rec.Spent
	}
	switch {
	case rec.Finding != "":
		r.findings = append(r.findings, rec.Finding)
	case rec.Coverage != nil:
		r.points = append(r.points, point{rec.Seconds, *rec.Coverage})
	case rec.Question != nil:
		if r.threads[rec.Question.ID] == nil {
			r.order = append(r.order, &thread{})
			r.threads[rec.Question.ID] = r.order[len(r.order)-1]
		}
		r.threads[rec.Question.ID].question = at
	case rec.Ask != nil:
		t := r.threads[rec.Ask.ID]
		if t == nil {
			return fmt.Errorf("a reply to the unknown question %q", rec.Ask.ID)
		}
		repeat := min(len(t.asks), 1)
		r.counts.Asked, r.counts.Repeats, t.asks = r.counts.Asked+1, r.counts.Repeats+repeat, append(t.asks, at)
		if rec.Ask.Status == rewards.Inverted && t.solution.size == 0 {
			r.counts.Answered, r.counts.Reanswered, t.solution = r.counts.Answered+1, r.counts.Reanswered+repeat, at
		}
		if rec.Ask.Accepted {
			r.counts.Accepted, r.modelGain, r.accepted = r.counts.Accepted+1, r.modelGain+rec.Ask.Gain, append(r.accepted, at)
		}
	}
	return nil
}

// publish writes the next statistics file, and brings the other files up to date.
func (r *Results) publish(stats Stats) error {
	text, err := json.MarshalIndent(stats, "", "  ")
	if err != nil {
		return err
	}
	r.nextStats++
	return errors.Join(
		store.Write(filepath.Join(r.dir, "asked_questions.json"), r.writeAsked),
		store.Write(filepath.Join(r.dir, "solved_questions.jsonl"), r.writeSolved),
		store.Write(filepath.Join(r.dir, "coverage.json"), r.writeCoverage),
		store.WriteBytes(filepath.Join(r.dir, fmt.Sprintf("question-stats-%02d.json", r.nextStats-1)), append(text, '\n')))
}

// writeList writes an object with a version and a list, holding one item in memory at a time.
func writeList(w io.Writer, name string, n int, item func(i int) (any, error)) error {
	_, err := fmt.Fprintf(w, "{\"version\":%d,%q:[\n", Version, name)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for i := 0; i < n && err == nil; i++ {
		var value any
		if value, err = item(i); err == nil {
			_, err = io.WriteString(w, ","[:min(i, 1)])
			err = errors.Join(err, encoder.Encode(value))
		}
	}
	if err == nil {
		_, err = io.WriteString(w, "]}\n")
	}
	return err
}

func (r *Results) writeAsked(w io.Writer) error {
	return writeList(w, "questions", len(r.order), func(i int) (any, error) {
		t := r.order[i]
		rec, err := r.journal.read(t.question)
		if err != nil {
			return nil, err
		}
		asks, err := r.readAsks(t.asks)
		return struct {
			*questions.Question
			Solved bool   `json:"solved"`
			Asks   []*Ask `json:"asks"`
		}{rec.Question, t.solution.size > 0, asks}, err
	})
}

func (r *Results) readAsks(places []extent) ([]*Ask, error) {
	asks := make([]*Ask, len(places))
	for i, at := range places {
		rec, err := r.journal.read(at)
		if err != nil {
			return nil, err
		}
		asks[i] = rec.Ask
	}
	return asks, nil
}

func (r *Results) writeSolved(w io.Writer) error {
	for _, t := range r.order {
		if t.solution.size == 0 {
			continue
		}
		asked, err := r.journal.read(t.question)
		solved, solvedErr := r.journal.read(t.solution)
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

func (r *Results) writeCoverage(w io.Writer) error {
	return writeList(w, "points", len(r.points), func(i int) (any, error) {
		return struct {
			Seconds float64 `json:"seconds"`
			Coverage
		}{r.points[i].seconds, r.points[i].Coverage}, nil
	})
}
