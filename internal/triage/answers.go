package triage

import (
	"context"
	"fmt"
	"sync"

	"branchflip/internal/builder"
	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/rewards"
	"branchflip/runner"
)

// mostWaiting is the length of a queue above which it only takes crashes in new places.
const mostWaiting = 16

// Saver makes findings of the answers that crash while they are scored.
type Saver struct {
	queues map[string]*findings.Queue
	seen   sync.Map
}

// NewSaver returns a saver for some targets and their coverage binaries, in the same order. It explains
// a crash with the target's sanitizer build, if it has one. The caller must Close it before the binaries.
func (s *Session) NewSaver(ctx context.Context, selection *project.Selection, targets []project.Target, opened []*runner.Target) (_ *Saver, err error) {
	saver, notify := &Saver{queues: map[string]*findings.Queue{}}, selection.Notify
	for i, target := range targets {
		var sanitized engines.Options
		var collector *findings.Collector
		if target.Binaries[builder.LibFuzzer] != "" {
			sanitized, err = engines.Options{Name: engines.LibFuzzer}.ForTarget(selection, target)
		}
		if err == nil {
			collector, err = s.Collector(target, sanitized, opened[i], func(note string) { notify.Notef("%s: %s", target.Name, note) })
		}
		if err != nil {
			saver.Close()
			return nil, err
		}
		saver.queues[target.Name] = collector.Start(ctx, func(err error) { notify.Notef("warning: crashes are not being saved: %v", err) })
	}
	return saver, nil
}

// Save is a rewards.ServiceOptions.OnCrash. It keeps a model that has learnt one crash
// from slowing the service, or from crowding out other bugs.
func (s *Saver) Save(target string, input []byte, crash *rewards.Crash) {
	_, repeat := s.seen.LoadOrStore(fmt.Sprint(target, crash.Signal, crash.Stack[:min(len(crash.Stack), 3)]), true)
	if queue := s.queues[target]; !repeat || queue.Tally().Waiting < mostWaiting {
		queue.Push(findings.Crash{Input: input, FoundBy: "an answer", Report: findings.FromAnswer(crash.Signal, crash.Stderr, crash.Stack)})
	}
}

// Close waits for the crashes that are being saved.
func (s *Saver) Close() {
	for _, queue := range s.queues {
		queue.Close()
	}
}
