package rewards

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/runner"
)

// Answer is a model's whole reply to a question.
type Answer struct {
	ID       string  `json:"id"`
	Response *string `json:"response"`
}

// answerLine may be a sample of an evaluation, which has an error if the server gave no reply.
type answerLine struct {
	Answer
	Error any `json:"error"`
}

// ReadAnswers yields the answers in a JSON Lines file. name is for error messages.
func ReadAnswers(r io.Reader, name string) iter.Seq2[*Answer, error] {
	lines := store.Records(r, name, nil, func(a *answerLine) error {
		if a.ID == "" || a.Response == nil {
			return errors.New(`an answer needs the strings "id" and "response"`)
		} else if problem, _ := a.Error.(string); problem != "" && *a.Response == "" {
			return fmt.Errorf("the request got no reply, so there is nothing to score (%.200s): ask again, or remove the line", problem)
		}
		return nil
	})
	return func(yield func(*Answer, error) bool) {
		for line, err := range lines {
			if err != nil {
				yield(nil, err)
			} else if !yield(&line.Answer, nil) {
				return
			}
		}
	}
}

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
	return scoreAll(ctx, items, preset, goroutines, emit, func() error { return nil })
}

// WriteResults is ScoreAll that writes each Result as a line of JSON, after it has shown the verdict to see.
// Results that are ready together are written together, and none waits for a later one.
func WriteResults(ctx context.Context, items iter.Seq2[Item, error], preset Preset, goroutines int, w io.Writer, see func(*Verdict)) error {
	const mostHeld = 64 << 10
	var held bytes.Buffer // of whole lines, so that a kill leaves none cut off
	flush := func() error {
		_, err := held.WriteTo(w)
		return err
	}
	err := scoreAll(ctx, items, preset, goroutines, func(v *Verdict) error {
		see(v)
		if err := json.NewEncoder(&held).Encode(v.Result); err != nil || held.Len() < mostHeld {
			return err
		}
		return flush()
	}, flush)
	return cmp.Or(err, writeError(flush()))
}

func writeError(err error) error {
	if err != nil {
		return fmt.Errorf("writing a result: %w", err)
	}
	return nil
}

// scoreAll calls flush before it waits for a verdict.
func scoreAll(ctx context.Context, items iter.Seq2[Item, error], preset Preset, goroutines int, emit func(*Verdict) error, flush func() error) error {
	type task struct {
		Item
		done    chan struct{}
		verdict *Verdict
		err     error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rules, err := lru.New[Item, *rule](recentQuestions)
	if err != nil {
		return err
	}
	score := func(item Item) (_ *Verdict, err error) {
		question := Item{Target: item.Target, Truth: item.Truth}
		rule, known := rules.Get(question)
		if !known {
			if rule, err = ruleFor(item.Truth, item.Target.Coverage(), preset); err != nil {
				return nil, err
			}
			rules.Add(question, rule)
		}
		input, problem := Extract(item.Response)
		return rule.score(ctx, item.Target, input, problem)
	}
	work, ordered := make(chan *task, lookahead), make(chan *task, lookahead)
	// The reader may be blocked on its input for good, so nothing waits for it.
	go func() {
		defer close(ordered)
		for item, err := range items {
			t := &task{Item: item, done: make(chan struct{}), err: err}
			if !send(ctx, ordered, t) || err != nil {
				close(t.done)
				return
			}
			send(ctx, work, t)
		}
	}()
	var workers errgroup.Group
	defer func() { cancel(); _ = workers.Wait() }()
	for range max(goroutines, 1) {
		workers.Go(func() error {
			for t, ok := receive(ctx, work); ok; t, ok = receive(ctx, work) {
				t.verdict, t.err = score(t.Item)
				close(t.done)
			}
			return nil
		})
	}
	for t, ok := receive(ctx, ordered); ok; t, ok = receive(ctx, ordered) {
		select {
		case <-t.done:
		default:
			if err := flush(); err != nil {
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
		if err = emit(t.verdict); err == nil && len(ordered) == 0 {
			err = flush()
		}
		if err != nil {
			return writeError(err)
		}
	}
	return ctx.Err()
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

// Totals sums up results. The zero value is ready to use.
type Totals struct {
	Answers   int            `json:"answers"`
	Score     float64        `json:"total_score"`
	Statuses  map[Status]int `json:"statuses"`
	Undecided int            `json:"undecided"`
	Flaky     int            `json:"flaky"`
}

// Add counts a result.
func (t *Totals) Add(r Result) {
	if t.Statuses == nil {
		t.Statuses = map[Status]int{}
	}
	t.Answers++
	t.Score += r.Score
	t.Statuses[r.Status]++
	if r.Undecided {
		t.Undecided++
	}
	if r.Flaky {
		t.Flaky++
	}
}

// Mean returns the mean score, or 0 if there are no results.
func (t Totals) Mean() float64 { return t.Score / float64(max(t.Answers, 1)) }
