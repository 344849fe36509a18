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
	s.begin(epoch)
	if err := s.end(now, false, err); err != nil {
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
		{progress{inputs: 1, backlog: 5}, 0, "reading the queue"},
		{progress{inputs: 1, lastFind: after(41)}, 0, "waiting for a plateau"},
		{progress{inputs: 1, lastFind: after(40)}, 0, ""},
		{progress{inputs: 1, answersPay: true}, 0, "running answers"},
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
			s.begin(epoch)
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
			if err := s.end(epoch, false, step.err); err != nil {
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
	if s.begin(epoch); s.probeDue(after(5)) {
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
		s.begin(epoch)
		if err := s.end(after(10), false, fmt.Errorf("asking: %w", test.last)); errors.Is(err, test.last) != test.ends || s.inFlight != 0 {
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

func TestWhenTheModelCountsAsFailing(t *testing.T) {
	type end struct {
		probe bool
		err   error
	}
	reply, probeReply, down, refused, spent := end{}, end{probe: true}, end{err: model.ErrUnavailable}, end{err: model.ErrRejected}, end{err: model.ErrBudget}
	refusals := func(n int) []end { return append([]end{reply}, slices.Repeat([]end{refused}, n)...) }
	for name, test := range map[string]struct {
		ends          []end
		repliedBefore bool
		want          error
	}{
		"nothing was asked":                    {},
		"it is down":                           {ends: []end{down}, want: model.ErrUnavailable},
		"it went down":                         {ends: []end{reply, down}, want: model.ErrUnavailable},
		"its key expired":                      {ends: []end{reply, {err: model.ErrConfig}}, want: model.ErrConfig},
		"it came back":                         {ends: []end{down, reply}},
		"it came back with nothing to ask":     {ends: []end{reply, down, probeReply}},
		"it came up with nothing to ask":       {ends: []end{{true, model.ErrUnavailable}, probeReply}},
		"it answers only probes":               {ends: []end{down, probeReply}, want: model.ErrUnavailable},
		"it refuses every question":            {ends: []end{probeReply, refused}, repliedBefore: true, want: model.ErrRejected},
		"it refuses some":                      {ends: append([]end{refused}, refusals(longestRefusal-1)...)},
		"it has begun to refuse all":           {ends: refusals(longestRefusal), want: model.ErrRejected},
		"the budget bought replies":            {ends: []end{reply, spent}},
		"the budget bought replies previously": {ends: []end{spent}, repliedBefore: true},
		"the budget bought nothing":            {ends: []end{spent}, want: model.ErrBudget},
	} {
		s, _ := modelScheduler(Job{})
		s.repliedBefore = test.repliedBefore
		for _, e := range test.ends {
			s.begin(epoch)
			if err := s.end(epoch, e.probe, e.err); err != nil {
				t.Fatalf("%s: the campaign ended: %v", name, err)
			}
		}
		if got := s.failure(); !errors.Is(got, test.want) {
			t.Errorf("%s: the failure is %v", name, got)
		}
	}
}

func TestASilentModelHasFailed(t *testing.T) {
	for seconds, want := range map[float64]bool{1: false, 60: true} {
		s, _ := modelScheduler(Job{})
		s.begin(epoch)
		if s.timeUp(after(seconds)); (s.failure() != nil) != want {
			t.Errorf("after %v seconds the failure is %v", seconds, s.failure())
		}
	}
	s, _ := modelScheduler(Job{})
	s.request(t, epoch, nil)
	s.begin(epoch)
	if s.timeUp(after(60)); s.failure() != nil {
		t.Errorf("a request that the end cut short is a failure: %v", s.failure())
	}
}

func TestAnOutageIsProbedAndBounded(t *testing.T) {
	s, _ := modelScheduler(Job{MaxOutage: time.Minute})
	s.request(t, after(0), model.ErrUnavailable)
	s.request(t, after(50), nil)
	s.request(t, after(100), model.ErrUnavailable)
	if s.probeDue(after(101)) || !s.probeDue(after(103)) {
		t.Error("a probe is not due just when the pause is over")
	}
	if s.request(t, after(150), model.ErrUnavailable); s.givesUp(after(159)) || !s.givesUp(after(161)) {
		t.Error("it does not give up a minute after the outage began")
	}
	if s.maxOutage = 0; s.givesUp(after(1e6)) {
		t.Error("it gives up without a limit")
	}
}

func TestRefusalsOfAModelThatWorksAreNoOutage(t *testing.T) {
	s, _ := modelScheduler(Job{MaxOutage: time.Minute})
	if s.request(t, epoch, model.ErrTooLong); !s.givesUp(after(61)) {
		t.Error("it does not give up on a model that has only refused")
	}
	s.request(t, epoch, nil)
	for range 2 * longestRefusal {
		s.request(t, epoch, model.ErrTooLong)
	}
	if s.request(t, after(1000), model.ErrUnavailable); s.givesUp(after(1001)) {
		t.Error("the refusals count toward the outage")
	}
}
