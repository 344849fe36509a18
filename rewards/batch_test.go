package rewards

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/runner"
)

func TestScoreAllKeepsOrderAndStopsAtAnError(t *testing.T) {
	target := gatesTarget(t, gates)
	truth := truthAbout(t, buildSet(t, target, questions.Options{}, "oi.k."), "s[4] == '!'", true)
	broken, emitted := errors.New("broken"), 0
	items := func(yield func(Item, error) bool) {
		for i := 0; i < 200 && yield(Item{target, truth, Format(fmt.Appendf(nil, "oi.k!%d", i))}, nil); {
			i++
		}
		yield(Item{}, broken)
	}
	err := ScoreAll(t.Context(), items, Strict, 4, func(v *Verdict) error {
		if want := fmt.Sprintf("oi.k!%d", emitted); string(v.Input) != want {
			t.Errorf("got %q, want %q", v.Input, want)
		}
		emitted++
		return nil
	})
	if !errors.Is(err, broken) || emitted != 200 {
		t.Errorf("%d verdicts, then %v", emitted, err)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func itemsOf(target *runner.Target, truth *questions.Truth, inputs ...string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for _, input := range inputs {
			if !yield(Item{target, truth, Format([]byte(input))}, nil) {
				return
			}
		}
	}
}

func TestWriteResults(t *testing.T) {
	source := strings.Replace(gates, "  if (size >= 5", "  while (size == 1 && data[0] == '@') sink = 3;\n  if (size >= 5", 1)
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "gates.c", source), "-g", "-O1", "-fsanitize=fuzzer")
	target := runnertest.Open(t, runner.Config{Program: program, Timeout: time.Hour})
	impatient := runnertest.Open(t, runner.Config{Program: program, Timeout: 100 * time.Millisecond})
	truth := truthAbout(t, buildSet(t, impatient, questions.Options{}, "oi.k."), "s[4] == '!'", true)
	ignore := func(Result) {}

	t.Run("writes the results of ScoreAll, in whole lines", func(t *testing.T) {
		items := itemsOf(target, truth, strings.Fields(strings.Repeat("oi.k! oi.k. oi.k.. oi... o.... x ", 100))...)
		for _, preset := range []Preset{Aimed, Strict, Classic} {
			var want, got bytes.Buffer
			var totals Totals
			output := writerFunc(func(data []byte) (int, error) {
				if got.Write(data); len(data) > 4096 || !bytes.HasSuffix(data, []byte("}\n")) {
					t.Errorf("one write has %d bytes: %q", len(data), data)
				}
				time.Sleep(20 * time.Millisecond) // so that many results are ready
				return len(data), nil
			})
			err := errors.Join(WriteResults(t.Context(), items, preset, 4, output, totals.Add),
				ScoreAll(t.Context(), items, preset, 4, func(v *Verdict) error { return json.NewEncoder(&want).Encode(v.Result) }))
			if err != nil || got.String() != want.String() || totals.Answers != 600 || totals.Statuses[Inverted] != 100 {
				t.Errorf("%s: %+v, %v:\n%.1000s\nwant\n%.1000s", preset, totals, err, &got, &want)
			}
		}
	})

	t.Run("does not wait for the next answer", func(t *testing.T) {
		written := make(chan bool, 1)
		items := func(yield func(Item, error) bool) {
			for item := range itemsOf(target, truth, "a", "b", "c") {
				yield(item, nil)
				select {
				case <-written:
				case <-time.After(time.Minute):
					t.Error("a result was held back")
				}
			}
		}
		if err := WriteResults(t.Context(), items, Strict, 4, writerFunc(func(data []byte) (int, error) { written <- true; return len(data), nil }), ignore); err != nil {
			t.Error(err)
		}
	})

	t.Run("does not wait for a run that hangs", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		slowly := func(Result) { time.Sleep(100 * time.Millisecond) } // so that the next answer has been read
		err := WriteResults(ctx, itemsOf(target, truth, "oi.k!", "@"), Strict, 4, writerFunc(func(data []byte) (int, error) { cancel(); return len(data), nil }), slowly)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})

	// The first result is seen so late that all the others are ready.
	firstLate := func() func(Result) {
		wait := sync.OnceFunc(func() { time.Sleep(500 * time.Millisecond) })
		return func(Result) { wait() }
	}

	t.Run("keeps the results before an error", func(t *testing.T) {
		broken := errors.New("broken")
		items := func(yield func(Item, error) bool) {
			itemsOf(target, truth, "a", "b", "c")(yield)
			yield(Item{}, broken)
		}
		var got strings.Builder
		if err := WriteResults(t.Context(), items, Strict, 4, &got, firstLate()); !errors.Is(err, broken) || strings.Count(got.String(), "\n") != 3 {
			t.Errorf("got %q, %v", &got, err)
		}
	})

	t.Run("leaves no gap after a failed write", func(t *testing.T) {
		for _, count := range []int{1, 100} {
			var got bytes.Buffer
			failure := io.ErrClosedPipe
			failsOnce := func(data []byte) (int, error) {
				if err := failure; err != nil {
					failure = nil
					return 0, err
				}
				return got.Write(data)
			}
			err := WriteResults(t.Context(), itemsOf(target, truth, slices.Repeat([]string{"a"}, count)...), Strict, 4, writerFunc(failsOnce), firstLate())
			if !errors.Is(err, io.ErrClosedPipe) || got.Len() > 0 {
				t.Errorf("%d answers gave %v, and then %q", count, err, &got)
			}
		}
	})
}
