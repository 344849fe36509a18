package campaign

import (
	"cmp"
	"fmt"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/project"
)

const (
	// probeAfter is how long the model's settings may go untested.
	probeAfter = 3 * time.Second
	// The pause after a failure doubles between these.
	shortestPause, longestPause = 2 * time.Second, 2 * time.Minute
	// longestRefusal is how many questions in a row a model that works may refuse.
	longestRefusal = 8
)

// scheduler decides when a request of any kind may be made, and how to go on after one
// has failed. Like the queue and the pacer, it does no I/O and reads no clock.
type scheduler struct {
	concurrency        int
	plateau, maxOutage time.Duration
	pacer              pacer
	started            time.Time
	notify             project.Notifier

	builtin, standalone, turn bool

	inFlight, skipped, skippedInARow int
	pause                            time.Duration // while the model is down
	pausedUntil, firstRequest        time.Time
	// answered includes probes, replied is for this run's questions, and repliedBefore for those of earlier runs.
	answered, replied, repliedBefore, budgetSpent bool

	// Any reply ends an outage, but only one to a question ends a refusal.
	outage, refusal error
	failingSince    time.Time
}

func newScheduler(now time.Time, j *Job, builtin bool, concurrency int) scheduler {
	s := scheduler{
		concurrency: concurrency, plateau: j.Plateau, maxOutage: j.MaxOutage,
		pacer: pacer{share: cmp.Or(j.CPUShare, DefaultCPUShare)}, started: now, notify: j.Notify, standalone: j.Standalone, turn: j.Turn != nil,
	}
	if j.Turn != nil && j.Turn.Answered {
		s.answered, s.firstRequest = true, now
	}
	if builtin { // it gets a worker for each core of its share
		s.builtin, s.concurrency, s.pacer.patience = true, 1+int(s.pacer.share-0.001), builtinPatience
	}
	return s
}

// progress is how far the campaign has followed the fuzzer.
type progress struct {
	inputs, backlog int // measured, and waiting for that
	lastFind        time.Time
	answersPay      bool // earlier replies are still adding coverage
}

// hasRoom reports whether one more request may be in flight. A model that fails gets one at a time.
func (s *scheduler) hasRoom() bool {
	return s.inFlight < s.concurrency && (s.pause == 0 || s.inFlight == 0)
}

// mayWork reports that the fuzzer, if there is one, has had its share of the CPU.
func (s *scheduler) mayWork(now time.Time) bool { return s.standalone || s.pacer.allows(now) }

const runningAnswers = "running answers"

// obstacle says why nothing is asked now, or is "".
func (s *scheduler) obstacle(now time.Time, fuzzer progress) string {
	switch {
	case s.budgetSpent:
		return budgetSpent
	case now.Before(s.pausedUntil):
		return "model unavailable"
	case fuzzer.inputs == 0 && !s.standalone:
		return "waiting for the fuzzer"
	case fuzzer.backlog > 0:
		return "reading the queue"
	case fuzzer.answersPay:
		return runningAnswers
	case now.Sub(fuzzer.lastFind) < s.plateau:
		return "waiting for a plateau"
	case !s.mayWork(now):
		return "yielding to the fuzzer"
	}
	return ""
}

// probeDue reports that it is time to test the model's settings, or its recovery, without a question.
func (s *scheduler) probeDue(now time.Time) bool {
	if s.firstRequest.IsZero() {
		return !s.builtin && now.Sub(s.started) > probeAfter
	}
	return s.outage != nil && !s.budgetSpent && now.After(s.pausedUntil)
}

// begin notes that a request is made.
func (s *scheduler) begin(now time.Time) {
	s.inFlight, s.firstRequest = s.inFlight+1, cmp.Or(s.firstRequest, now)
}

// failure returns what is wrong with the model, or nil.
func (s *scheduler) failure() error { return cmp.Or(s.outage, s.refusal) }

// unusable is failure without the refusals of a model that has replied, which may only find some prompts too long.
func (s *scheduler) unusable() bool { return s.outage != nil || s.refusal != nil && !s.replied }

// givesUp reports that the model has been unusable for longer than the user allows.
func (s *scheduler) givesUp(now time.Time) bool {
	return s.maxOutage > 0 && s.unusable() && now.Sub(s.failingSince) > s.maxOutage
}

// timeUp notes the end of the run. A server that is silent, or whose errors the client still retries, has failed too.
func (s *scheduler) timeUp(now time.Time) {
	if waited := now.Sub(s.firstRequest); !s.builtin && s.inFlight > 0 && !s.answered && waited > probeAfter && s.failure() == nil {
		s.outage = fmt.Errorf("it gave no reply in %v", waited.Round(time.Second))
	}
}

// end notes how a request ended. It returns the error if the campaign cannot go on.
func (s *scheduler) end(now time.Time, probe bool, err error) error {
	if s.inFlight--; !s.unusable() {
		s.failingSince = now
	}
	switch remedy := attempt.Triage(err); remedy {
	case attempt.Proceed:
		if s.pause > 0 {
			s.notify.Notef("the model answers again")
		}
		s.pause, s.pausedUntil, s.answered, s.outage = 0, time.Time{}, true, nil
		if !probe {
			s.replied, s.skippedInARow, s.refusal = true, 0, nil
		}
	case attempt.OutOfBudget:
		s.outOfBudget(err)
	case attempt.FixSettings, attempt.Wait:
		// A key that expires after hours is no reason to lose the fuzzer's time.
		if (remedy == attempt.FixSettings || s.standalone) && !s.answered && s.pause == 0 {
			return err
		}
		if !probe && !s.replied {
			s.refusal = err
		}
		if s.outage = err; now.After(s.pausedUntil) { // requests that fail together count once
			if s.pause == 0 || remedy == attempt.FixSettings {
				s.notify.Notef("asking resumes when the model answers%s: %v", s.meanwhile(), err)
			}
			s.pause = min(max(2*s.pause, shortestPause), longestPause)
			s.pausedUntil = now.Add(s.pause)
		}
	case attempt.Skip:
		if s.skippedInARow++; !s.replied || s.skippedInARow >= longestRefusal {
			s.refusal = err
		}
		if s.skipped++; s.skipped&(s.skipped-1) == 0 { // ever more rarely
			s.notify.Notef("questions skipped so far: %d; the last because: %v", s.skipped, err)
		}
	default:
		return err
	}
	return nil
}

// outOfBudget ends the asking.
func (s *scheduler) outOfBudget(err error) {
	if !s.budgetSpent && s.turn {
		s.notify.Notef("this turn has only a share of the budget, and asks no more: %v", err)
	} else if !s.budgetSpent {
		s.notify.Notef("no more questions will be asked%s: %v", s.meanwhile(), err)
	}
	if s.budgetSpent = true; !s.replied && !s.repliedBefore && !s.turn { // otherwise it has bought something
		s.refusal = err
	}
}

func (s *scheduler) meanwhile() string {
	if s.standalone {
		return ""
	}
	return ", and fuzzing goes on"
}
