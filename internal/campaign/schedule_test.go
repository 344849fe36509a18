package campaign

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"branchflip/internal/model"
)

var (
	epoch = time.Unix(1e9, 0)
	// caughtUp is no obstacle.
	caughtUp = progress{inputs: 1, lastFind: epoch}
)

func after(seconds float64) time.Time {
	return epoch.Add(time.Duration(seconds * float64(time.Second)))
}

// modelScheduler returns a scheduler for a language model, and its notes.
func modelScheduler(j Job) (*scheduler, *[]string) {
	var notes []string
	j.Notify = func(note string) { notes = append(notes, note) }
	s := newScheduler(epoch, &j, false, 3)
	return &s, &notes
}

// request makes one that ends at once.
func (s *scheduler) request(t *testing.T, now time.Time, err error) {
	t.Helper()
	s.begin()
	if err := s.end(now, err); err != nil {
		t.Fatalf("the campaign ended: %v", err)
	}
}

func TestObstacles(t *testing.T) {
	for _, test := range []struct {
		fuzzer progress
		work   time.Duration
		want   string
	}{
		{progress{lastFind: epoch}, 0, "waiting for the fuzzer"},
		{progress{1, 5, epoch}, 0, "reading the queue"},
		{progress{1, 0, after(41)}, 0, "waiting for a plateau"},
		{progress{1, 0, after(40)}, 0, ""},
		{caughtUp, 9 * time.Second, ""}, // paid from savings
		{caughtUp, 11 * time.Second, "yielding to the fuzzer"},
	} {
		s, _ := modelScheduler(Job{Plateau: time.Minute, CPUShare: 0.5})
		s.pacer.spend(after(100), test.work)
		if got := s.obstacle(after(100), test.fuzzer); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestConcurrency(t *testing.T) {
	fill := func(s *scheduler) int {
		for s.hasRoom() {
			s.begin()
		}
		return s.inFlight
	}
	for share, want := range map[float64]int{0.3: 1, 1: 1, 1.5: 2, 4: 4} {
		if s := newScheduler(epoch, &Job{CPUShare: share}, true, 64); fill(&s) != want {
			t.Errorf("builtin has %d workers for %v cores", s.inFlight, share)
		}
	}
	s, _ := modelScheduler(Job{})
	for _, step := range []struct {
		err  error
		want int
	}{{nil, 3}, {model.ErrUnavailable, 1}, {nil, 3}} {
		for s.inFlight > 0 {
			if err := s.end(epoch, step.err); err != nil {
				t.Fatal(err)
			}
		}
		if fill(s) != step.want {
			t.Errorf("after %v, %d requests are in flight", step.err, s.inFlight)
		}
	}
}

func TestAModelIsProbedOnce(t *testing.T) {
	s, _ := modelScheduler(Job{})
	builtin := newScheduler(epoch, &Job{}, true, 1)
	if s.probeDue(after(2)) || !s.probeDue(after(4)) || builtin.probeDue(after(4)) {
		t.Error("only a language model is probed, and only after a wait for a question")
	}
	if s.begin(); s.probeDue(after(5)) {
		t.Error("a second probe is due")
	}
}

func TestBackOff(t *testing.T) {
	s, notes := modelScheduler(Job{})
	var pauses []float64
	now := 0.0
	for range 8 {
		s.request(t, after(now), model.ErrUnavailable)
		s.request(t, after(now+0.5), model.ErrUnavailable) // it was in flight too
		failed := now
		for s.obstacle(after(now), caughtUp) == "model unavailable" {
			now++
		}
		pauses, now = append(pauses, now-failed), now+1
	}
	if want := []float64{2, 4, 8, 16, 32, 64, 120, 120}; !slices.Equal(pauses, want) {
		t.Errorf("it paused for %v seconds, want %v", pauses, want)
	}
	s.request(t, after(now), nil)
	if len(*notes) != 2 || (*notes)[1] != "the model answers again" {
		t.Errorf("the notes are %q", *notes)
	}
	if s.request(t, after(now), model.ErrUnavailable); s.obstacle(after(now+2), caughtUp) != "" {
		t.Error("a new outage starts with a long pause")
	}
}

func TestWhatEndsACampaign(t *testing.T) {
	ours := errors.New("the sandbox broke")
	for _, test := range []struct {
		before []error
		last   error
		ends   bool
	}{
		{nil, model.ErrConfig, true},
		{[]error{nil}, model.ErrConfig, false},                  // a key has expired
		{[]error{model.ErrUnavailable}, model.ErrConfig, false}, // a server is starting
		{nil, model.ErrUnavailable, false},
		{nil, model.ErrTooLong, false},
		{nil, model.ErrBudget, false},
		{[]error{nil}, ours, true},
	} {
		s, _ := modelScheduler(Job{})
		for _, err := range test.before {
			s.request(t, epoch, err)
		}
		s.begin()
		if err := s.end(after(10), fmt.Errorf("asking: %w", test.last)); errors.Is(err, test.last) != test.ends || s.inFlight != 0 {
			t.Errorf("%+v: got %v, with %d in flight", test, err, s.inFlight)
		}
	}
}

func TestASpentBudgetStopsTheAsking(t *testing.T) {
	s, notes := modelScheduler(Job{})
	for _, err := range []error{model.ErrBudget, model.ErrBudget, nil} {
		s.request(t, epoch, err)
	}
	if got := s.obstacle(after(1e6), caughtUp); got != "budget spent" || len(*notes) != 1 {
		t.Errorf("the obstacle is %q, and the notes are %q", got, *notes)
	}
}

func TestSkipsAreNotedEverMoreRarely(t *testing.T) {
	s, notes := modelScheduler(Job{})
	for range 20 {
		s.request(t, epoch, model.ErrTooLong)
	}
	if got := s.obstacle(epoch, caughtUp); got != "" || len(*notes) != 5 {
		t.Errorf("the obstacle is %q, and the notes are %q", got, *notes)
	}
}
