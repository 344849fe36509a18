package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/harness"
	"branchflip/internal/project"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

// DefaultRounds is how often an agent is started, at most.
const DefaultRounds = 3

// Options describe a run.
type Options struct {
	// Dir gets the record, the logs and ResultDir. It must be empty or not exist.
	// The default is a new one in the project's state directory.
	Dir   string
	Gate  harness.Options // its Notify is also told of the run's own steps
	Notes string          // more instructions, of at most maxNotesBytes
	// Rounds is the most times to start the agent. It goes again while a harness is rejected.
	Rounds int
	// Timeout bounds the agent's work in all rounds together. What it has left is then judged. 0 is no limit.
	Timeout time.Duration
	// Verbatim gives the result all of the original's files, such as .git, not only those that a build gets.
	Verbatim bool
}

// Check reports options that are out of range.
func (o Options) Check() error {
	if o.Rounds < 1 || o.Timeout < 0 {
		return project.Usagef("--rounds must be 1 or more, and --agent-timeout cannot be negative")
	} else if len(o.Notes) > maxNotesBytes {
		return project.Usagef("--instructions is longer than %d KiB: put the rest in a file of the project, and name that", maxNotesBytes>>10)
	}
	return nil
}

type run struct {
	Options
	agent        Agent
	judge        *judge
	instructions string
	secrets      sandbox.Secrets
	worked       time.Duration
}

// Start is Run for an agent and a project that have only been named.
func Start(ctx context.Context, choice Choice, selection harness.Selection, options Options) (*Record, error) {
	p, err := selection.Project()
	if err != nil {
		return nil, err
	}
	chosen, err := choice.Open(ctx)
	if err != nil {
		return nil, err
	}
	options.Gate = selection.Options
	return Run(ctx, chosen, p, options)
}

// Run has an agent add harnesses to a copy of a project. It is no error if none is accepted.
// A run that is broken off returns an error, and also a record if it got as far as to have one.
func Run(ctx context.Context, agent *Chosen, p harness.Project, options Options) (*Record, error) {
	options.Dir = cmp.Or(options.Dir, project.ShortPath(filepath.Join(p.StateDir, "agent", time.Now().Format("20060102-150405"))))
	r := &run{Options: options, agent: agent, secrets: sandbox.EnvironSecrets(agent.key)}
	// Far from the project, so that the agent finds neither its repository nor its settings for agents.
	scratch, err := os.MkdirTemp("", "branchflip-agent-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if err := r.prepare(ctx, p, scratch); err != nil {
		return nil, err
	}
	record := &Record{Version: Version, Dir: options.Dir, Project: p.Name, Agent: agent.name, Model: agent.model, Started: time.Now().UTC().Truncate(time.Second)}
	// Even an interrupted run keeps what was accepted, if that needs no second check.
	if err = r.rounds(ctx, record); err == nil || r.judge.best.clean() {
		err = errors.Join(err, r.keepResult(ctx, record))
	}
	record.Finished = err == nil
	return record, errors.Join(err, record.Store(r.Dir))
}

func (r *run) prepare(ctx context.Context, project harness.Project, scratch string) (err error) {
	if used, err := store.HasEntries(r.Dir); used {
		return fmt.Errorf("%s is not empty: name a new directory for this run", r.Dir)
	} else if err != nil {
		return err
	}
	if r.Dir, err = filepath.Abs(r.Dir); err != nil {
		return err
	}
	gate, err := harness.Open(ctx, project, r.Gate)
	if err != nil {
		return err
	}
	if r.instructions, err = instructions(ctx, gate, project, r.Notes); err != nil {
		return err
	}
	if err := builder.LeaveOut(r.Dir); err != nil {
		return err
	}
	w := &workspace{dir: filepath.Join(scratch, "project"), originals: parts(project.Recipe), ignore: project.Recipe.Ignore, secrets: r.secrets}
	r.judge = &judge{gate: gate, workspace: w, dir: r.Dir, staging: filepath.Join(scratch, "staged"), notify: r.Gate.Notify}
	return w.fill()
}

// parts returns the directories that make up a working copy.
func parts(recipe builder.Recipe) map[string]string {
	dirs := map[string]string{}
	if recipe.Kind() == config.OSSFuzz {
		dirs[ProjectDir] = recipe.Project
	}
	if recipe.Source != "" {
		dirs[SourceDir] = recipe.Source
	}
	return dirs
}

func (r *run) rounds(ctx context.Context, record *Record) error {
	request := firstRequest
	for n := 1; n <= cmp.Or(r.Rounds, DefaultRounds); n++ {
		if err := record.Store(r.Dir); err != nil {
			return err
		}
		r.Gate.Notify.Notef("Round %d: the agent %s is at work", n, record.Agent)
		round := Round{Dir: fmt.Sprintf("round-%d", n), Ending: Failed}
		err := r.work(ctx, &round, request)
		if err == nil {
			round.Judgement, err = r.judge.current(ctx)
		}
		// What the agent has used is on record, whatever became of its work.
		if record.Rounds = append(record.Rounds, round); err != nil {
			return err
		}
		if err := apply(filepath.Join(r.Dir, round.Dir, "files"), round.Changes); err != nil {
			return err
		}
		if round.clean() || round.Ending != Done || r.Timeout > 0 && r.worked >= r.Timeout {
			break
		}
		request = nextRequest(round.Judgement)
	}
	return nil
}

// work runs the agent once. Its failure is the round's ending, not an error.
func (r *run) work(ctx context.Context, round *Round, request string) error {
	dir := filepath.Join(r.Dir, round.Dir)
	if err := store.WriteBytes(filepath.Join(dir, "prompt.md"), []byte(r.secrets.Hide(r.instructions+"\n"+request))); err != nil {
		return err
	}
	transcript, err := os.Create(filepath.Join(dir, TranscriptFile))
	if err != nil {
		return err
	}
	var writeErr error
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.judge.stopAgent = stop
	task := Task{
		Dir: r.judge.workspace.dir, LogDir: dir, Instructions: r.instructions, Request: request, Tools: r.judge.tools(), secrets: r.secrets,
		Record: func(entry Entry) {
			entry.Tool, entry.Text = r.secrets.Hide(entry.Tool), r.secrets.Hide(entry.Text)
			writeErr = cmp.Or(writeErr, store.EncodeLine(transcript, entry))
		},
	}
	limited, started := working, time.Now()
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(working, r.Timeout-r.worked)
		defer cancel()
	}
	round.Usage, err = r.agent.Work(limited, task)
	r.worked += time.Since(started)
	round.Seconds = time.Since(started).Round(time.Millisecond).Seconds()
	switch {
	case working.Err() != nil:
		round.Ending, round.Error = Failed, "it was stopped because the run was broken off"
	case limited.Err() != nil:
		round.Ending, round.Error = TimedOut, fmt.Sprintf("it was stopped after %v", r.Timeout)
	case errors.Is(err, errLimit):
		round.Ending, round.Error = AtLimit, r.secrets.Hide(err.Error())
	case err != nil:
		round.Ending, round.Error = Failed, r.secrets.Hide(err.Error())
	default:
		round.Ending = Done
	}
	return errors.Join(cmp.Or(ctx.Err(), context.Cause(working)), writeErr, transcript.Close())
}

// keepResult writes ResultDir, whole or not at all, if a harness was accepted.
func (r *run) keepResult(ctx context.Context, record *Record) error {
	result, err := r.judge.result(ctx)
	if result == nil || err != nil {
		return err
	}
	err = store.CreateDir(filepath.Join(r.Dir, ResultDir), func(dir string) error { return r.judge.workspace.export(dir, result.Changes, r.Verbatim) })
	if err == nil {
		record.Result = result
	}
	return err
}
