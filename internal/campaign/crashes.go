package campaign

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"branchflip/internal/engines"
	"branchflip/internal/findings"
	"branchflip/rewards"
)

const (
	maxCrash = 64 << 20
	// crashSamples is how many answers with one kind of crash at one place go to the fuzzer. They may
	// be different bugs, but FuzzBench's measurer starts anew after each, and has little time.
	crashSamples = 4
)

// finder is how a finding names an author.
func finder(by author) string {
	if by == byModel {
		return "an answer"
	}
	return "the fuzzer"
}

// collect starts making findings of crashes, beside the loop since that can take a while.
func (p *parts) collect(ctx context.Context) *findings.Queue {
	return p.collector.Start(ctx, func(err error) { p.Notify.Notef("a crash could not be made a finding: %v", err) })
}

// crashOf reads one of the fuzzer's crashes. If it cannot, the run goes on but does not pass.
func (p *parts) crashOf(entry engines.Entry) (_ findings.Crash, ok bool) {
	input, err := entry.Read(maxCrash)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // AFL++ moves its crashes when it resumes
		p.Notify.Notef("a crash could not be read: %v", err)
		p.collector.Lost(err)
	}
	return findings.Crash{Input: input, FoundBy: finder(byFuzzer), Report: entry.Report}, err == nil
}

// answerCrashed makes a finding of an answer, and reports whether it is a sample for the fuzzer.
func (c *campaign) answerCrashed(input []byte, crash *rewards.Crash) bool {
	if !c.firstSight(input, true) {
		return false
	}
	report := findings.FromAnswer(crash.Signal, crash.Stderr, crash.Stack)
	c.crashes.Push(findings.Crash{Input: input, FoundBy: finder(byModel), Report: report})
	return c.isCrashSample(report)
}

// isCrashSample counts an answer's crash, and reports whether it is one of the first of its kind.
func (c *campaign) isCrashSample(report *findings.Report) bool {
	key := fmt.Sprint(report.Kind, report.Frames[:min(3, len(report.Frames))]) // as FuzzBench tells crashes apart
	c.crashKinds[key]++
	return c.crashKinds[key] <= crashSamples
}

func (p *parts) stopsAt(tally findings.Tally) bool { return p.StopAtFinding && len(tally.IDs) > 0 }

// noteFindings adds those to the journal that it lacks.
func (c *campaign) noteFindings(ids []string) error {
	for _, id := range ids {
		if !slices.Contains(c.results.Findings, id) {
			if err := c.results.record(Event{Finding: id}); err != nil {
				return err
			}
		}
	}
	return nil
}
