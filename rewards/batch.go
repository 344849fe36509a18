package rewards

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"branchflip/questions"
	"branchflip/runner"
)

// Item is a response to score, with its question and that question's target.
type Item struct {
	Target   *runner.Target
	Truth    *questions.Truth
	Response string
}

// lookahead is how many answers may be scored past one that is still running.
const lookahead = 4096

// While so many answers wait, verdicts gather for a moment. Reading and writing a few in a row is
// cheaper than doing so after each run, which has emptied the processor's caches.
const busyBacklog, gathering = 64, 10 * time.Millisecond

// ScoreAll scores items on some goroutines and passes the verdicts to emit in
// the items' order. It stops at the first error, after the verdicts before it.
func ScoreAll(ctx context.Context, items iter.Seq2[Item, error], preset Preset, goroutines int, emit func(*Verdict) error) error {
	return batch{preset: preset, goroutines: goroutines, emit: emit, flush: func() error { return nil }}.run(ctx, items)
}

// WriteResults is ScoreAll that shows each Result to see, and writes it as a line of JSON.
// Results that are ready together are written together, and none waits for a later one.
func WriteResults(ctx context.Context, items iter.Seq2[Item, error], preset Preset, goroutines int, w io.Writer, see func(Result)) error {
	const atomicWrite = 4096 // a pipe takes so much in one piece, so lines are not cut off or mixed with another writer's
	var held bytes.Buffer
	lines := json.NewEncoder(&held)
	write := func(size int) (err error) {
		if size > 0 {
			_, err = w.Write(held.Next(size))
		}
		if err != nil {
			held.Reset() // what follows a gap must not be written
		}
		return err
	}
	flush := func() error { return write(held.Len()) }
	emit := func(v *Verdict) error {
		see(v.Result)
		earlier := held.Len()
		if err := lines.Encode(&v.Result); err != nil || held.Len() <= atomicWrite {
			return err
		}
		return write(earlier)
	}
	err := batch{preset: preset, goroutines: goroutines, detail: resultOnly, emit: emit, flush: flush}.run(ctx, items)
	return cmp.Or(err, writeError(flush()))
}

func writeError(err error) error {
	if err != nil {
		return fmt.Errorf("writing a result: %w", err)
	}
	return nil
}

// A batch scores items side by side, and emits their verdicts in order.
type batch struct {
	preset     Preset
	goroutines int
	detail     detail
	emit       func(*Verdict) error
	flush      func() error // is called before each wait
}

// A task is an item on its way through a batch.
type task struct {
	score   func() (*Verdict, error)
	done    chan struct{}
	verdict *Verdict
	err     error
}

func (b batch) run(ctx context.Context, items iter.Seq2[Item, error]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	work, ordered := make(chan *task, lookahead), make(chan *task, lookahead)
	go b.read(ctx, items, work, ordered) // it may be blocked on its input for good, so nothing waits for it
	var workers errgroup.Group
	defer func() { cancel(); _ = workers.Wait() }()
	for range max(b.goroutines, 1) {
		workers.Go(func() error {
			for t, ok := receive(ctx, work); ok; t, ok = receive(ctx, work) {
				t.verdict, t.err = t.score()
				t.score = nil // which holds the rule
				close(t.done)
			}
			return nil
		})
	}
	for t, ok := receive(ctx, ordered); ok; t, ok = receive(ctx, ordered) {
		select {
		case <-t.done:
		default:
			if err := b.flush(); err != nil {
				return writeError(err)
			}
			if len(work) > busyBacklog {
				time.Sleep(gathering)
			}
		}
		if receive(ctx, t.done); ctx.Err() != nil {
			break
		}
		if t.err != nil {
			return t.err
		}
		err := b.emit(t.verdict)
		if err == nil && len(ordered) == 0 {
			err = b.flush()
		}
		if err != nil {
			return writeError(err)
		}
	}
	return ctx.Err()
}

// read sends each item's task to both channels. It does the quick steps itself, since it does many in a row.
func (b batch) read(ctx context.Context, items iter.Seq2[Item, error], work, ordered chan<- *task) {
	defer close(ordered)
	rules, _ := lru.New[Item, func() (*rule, error)](recentQuestions) // the size is valid
	for item, err := range items {
		t := &task{done: make(chan struct{}), err: err}
		if !send(ctx, ordered, t) || err != nil {
			close(t.done)
			return
		}
		question := Item{Target: item.Target, Truth: item.Truth}
		ruleOf, known := rules.Get(question)
		if !known {
			ruleOf = sync.OnceValues(func() (*rule, error) {
				return ruleFor(question.Truth, question.Target.Coverage(), b.preset, b.detail)
			})
			rules.Add(question, ruleOf)
		}
		input, problem := Extract(item.Response)
		t.score = func() (*Verdict, error) {
			rule, err := ruleOf()
			if err != nil {
				return nil, err
			}
			return rule.score(ctx, question.Target, input, problem)
		}
		send(ctx, work, t)
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, ok bool) {
	select {
	case value, ok = <-from:
	case <-ctx.Done():
	}
	return value, ok
}
