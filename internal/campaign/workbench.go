package campaign

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"branchflip/internal/parallel"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/internal/triage"
	"branchflip/questions"
	"branchflip/runner"
)

// WorkbenchJob describes a Workbench. The first two fields are required.
type WorkbenchJob struct {
	Targets   *project.Selection
	Findings  *triage.Session
	Questions questions.Options
	// Out is where accepted seeds go. The default is the target's generated corpus.
	Out string
	// Campaign is the output or results directory of one to follow and feed. The default is the target's own.
	Campaign string
}

// A Workbench is a campaign whose steps someone else takes, such as a coding agent: it makes the
// questions, runs the answers and accepts the useful ones. It is safe for concurrent use.
type Workbench struct {
	WorkbenchJob
	project project.Target
	target  *runner.Target
	tracker *questions.Tracker
	crashes *triage.Saver
	closers []func()

	mu      sync.Mutex // held for each step
	spool   *store.Spool
	backlog []questions.Seed
	seen    map[[sha256.Size]byte]bool
	journal store.Cursor
	asked   map[string]*questions.Question
}

// Open starts the target. The corpus runs at the first step, so that a client need not wait. The caller must Close the workbench.
func (j WorkbenchJob) Open(ctx context.Context) (*Workbench, error) {
	w := &Workbench{WorkbenchJob: j, seen: map[[sha256.Size]byte]bool{}, asked: map[string]*questions.Question{}}
	if err := w.open(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Workbench) open(ctx context.Context) (err error) {
	if w.project, err = (&Job{Targets: w.Targets}).Target(ctx); err != nil {
		return err
	} else if err := w.chooseDirectories(); err != nil {
		return err
	}
	corpus, err := project.OpenSeeds(append(slices.Clone(w.project.Corpus), w.Out))
	if err != nil {
		return err
	}
	w.backlog, w.closers = slices.Clone(corpus.Seeds), append(w.closers, corpus.Close)
	if w.spool, err = store.NewSpool(""); err != nil {
		return err
	}
	w.closers = append(w.closers, func() { _ = w.spool.Close() })
	if w.target, err = w.Targets.Open(ctx, w.project); err != nil {
		return err
	}
	w.closers, w.Questions.Sources = append(w.closers, w.target.Close), w.project.Sources()
	if w.tracker, err = questions.NewTracker(ctx, w.target, w.Questions); err != nil {
		return err
	}
	if w.crashes, err = w.Findings.NewSaver(ctx, w.Targets, []project.Target{w.project}, []*runner.Target{w.target}); err == nil {
		w.closers = append(w.closers, w.crashes.Close)
	}
	return err
}

func (w *Workbench) chooseDirectories() error {
	switch {
	case w.Questions.MaxPromptTokens < 0:
		return project.Usagef("--max-prompt-tokens cannot be negative")
	case w.Out == "" && w.project.Generated == "":
		return project.Usagef("name the directory for new seeds with -o")
	case w.Campaign != "" && w.results() == "":
		return project.Usagef("there is no campaign in %s: start branchflip fuzz first, and name its -o or --results directory", w.Campaign)
	case w.Campaign == "" && w.project.Generated != "":
		w.Campaign = w.project.CampaignDir()
	}
	if w.Out == "" {
		if err := project.MakeStateDir(w.project.StateDir); err != nil {
			return err
		}
	}
	w.Out = cmp.Or(w.Out, w.project.Generated)
	return os.MkdirAll(w.Out, 0o777)
}

// results returns the directory with the campaign's journal, or "" if there is none yet.
func (w *Workbench) results() string {
	for _, dir := range []string{w.Campaign, filepath.Join(w.Campaign, "results")} {
		if w.Campaign != "" && store.IsFile(filepath.Join(dir, JournalName)) {
			return dir
		}
	}
	return ""
}

// Close waits for the crashes that are being saved.
func (w *Workbench) Close() {
	for _, release := range slices.Backward(w.closers) {
		release()
	}
}

// step calls do once the coverage has caught up with the corpus and the campaign.
func step[T any](ctx context.Context, w *Workbench, do func() (T, error)) (none T, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.readJournal(); err != nil {
		return none, err
	}
	if err := w.measureBacklog(ctx); err != nil {
		return none, err
	}
	return do()
}

// readJournal adds the inputs that the campaign has gained coverage with since the last step.
func (w *Workbench) readJournal() error {
	if w.results() == "" {
		return nil
	}
	file, err := os.Open(filepath.Join(w.results(), JournalName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if size, err := file.Seek(0, io.SeekEnd); err != nil {
		return err
	} else if w.journal.Name == "" || size < w.journal.Offset { // it was started afresh
		w.journal = store.Cursor{Name: file.Name(), Format: Format, Growing: true}
	}
	return store.Scan(io.NewSectionReader(file, w.journal.Offset, 1<<62), &w.journal, func(event *Event, _ store.Extent) error {
		if input := event.input(); input != nil {
			seed, err := spoolSeed(w.spool, input.Data)
			w.backlog = append(w.backlog, seed)
			return err
		}
		return nil
	})
}

// measureBacklog can be cut short and called again.
func (w *Workbench) measureBacklog(ctx context.Context) error {
	var mu sync.Mutex
	err := parallel.Each(ctx, w.target.Config().Workers, len(w.backlog), nil, func(ctx context.Context, i int) error {
		seed := w.backlog[i]
		data, err := seed.Read(w.target.Config().MaxInput)
		if err != nil {
			w.Targets.Notify.Notef("warning: skipped the seed %s: %v", seed.Name, err)
			return nil
		}
		run, err := w.target.Run(ctx, data)
		if err != nil {
			return err
		}
		defer run.Release()
		mu.Lock()
		defer mu.Unlock()
		return w.track(data, run)
	})
	if err != nil {
		return fmt.Errorf("running the corpus: %w", err)
	}
	w.backlog = nil
	return nil
}

// track adds an input to the coverage, unless it is there or cannot serve as a seed.
func (w *Workbench) track(data []byte, run *runner.Result) error {
	sum := sha256.Sum256(data)
	if w.seen[sum] || !finished(run.Outcome) {
		return nil
	}
	seed, err := spoolSeed(w.spool, data)
	if w.seen[sum] = err == nil; err == nil {
		w.tracker.Add(seed, run)
	}
	return err
}
