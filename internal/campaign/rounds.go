package campaign

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"branchflip/internal/attempt"
	"branchflip/internal/clip"
	"branchflip/internal/findings"
	"branchflip/internal/model"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/runner"
)

// GeneratorsName is the directory of the generators, each named by the number of its reply.
const GeneratorsName = "generators"

const (
	// dryRounds is the fewest rounds in a row that a generator may find nothing in.
	dryRounds = 4
	// trialRounds is how many rounds of a generator new requests wait for.
	trialRounds = 8
	// mostHangs ends a generator's round, since each takes the whole timeout.
	mostHangs = 8
	// mostMessages is how many of the target's messages a round keeps.
	mostMessages = 4
)

// A source is a reply to a wide ask. It is in the journal before its inputs run, and each round
// of those is noted once it is over, so a kill at any moment only makes a round run again.
type source struct {
	Harvest
	first Round
	// paid counts the rounds that found something, and dry those since the last that did.
	paid, dry  int
	gainBefore int // NewOutcomes when the last round ended
}

// A Harvest is what one reply to a wide ask has cost and found.
type Harvest struct {
	Number  int          `json:"number"` // from 1
	Kind    string       `json:"kind"`
	At      store.Extent `json:"-"` // of its event
	Seconds float64      `json:"seconds"`
	Usage   model.Usage  `json:"usage"`
	Rounds  int          `json:"rounds"` // that are over
	// Of the Inputs of those rounds, Kept added coverage, Crashes are samples of a crash, and Hangs ran out of time or memory.
	Inputs      int `json:"inputs"`
	Kept        int `json:"kept"`
	Crashes     int `json:"crashes"`
	Hangs       int `json:"hangs"`
	NewOutcomes int `json:"new_outcomes"`
	// Problem and Messages are those of its first Round.
	Problem  string   `json:"problem,omitempty"`
	Messages []string `json:"messages,omitempty"`
}

// Harvests returns one for each reply to a wide ask, in order.
func (s *Summary) Harvests() []Harvest {
	all := make([]Harvest, len(s.sources))
	for i, from := range s.sources {
		all[i] = from.Harvest
	}
	return all
}

func (s *source) addInput(input *Input) {
	if s.NewOutcomes += input.Gain; input.Crash {
		s.Crashes++
	} else {
		s.Kept++
	}
}

func (s *source) addRound(r *Round) {
	if s.Rounds, s.Hangs = s.Rounds+1, s.Hangs+r.Hangs; s.Rounds == 1 {
		s.first, s.Problem, s.Messages = *r, r.Problem, r.Messages
	}
	if s.Inputs, s.dry = s.Inputs+r.Inputs, s.dry+1; s.NewOutcomes > s.gainBefore {
		s.paid, s.dry, s.gainBefore = s.paid+1, 0, s.NewOutcomes
	}
}

func (s *source) sampled() bool { return attempt.Wides[s.Kind] != nil && attempt.Wides[s.Kind].Sampled }

// due reports that it should have a round. The longer a generator has paid, the longer it may stay dry.
func (s *source) due() bool {
	return s.Rounds == 0 && attempt.Wides[s.Kind] != nil || s.sampled() && s.first.Inputs > 0 && s.dry < max(dryRounds, s.paid)
}

// unproven reports that it is too early to say what a generator is worth. Most of that shows in its first rounds.
func (s *source) unproven() bool { return s.due() && s.Rounds < trialRounds }

// feedback tells a generator's author what came of it.
func (s *source) feedback() string {
	text := fmt.Sprintf("It made %s, which added %s.", project.Counted(s.Inputs, "input"), project.Counted(s.NewOutcomes, "branch outcome"))
	if s.first.Hangs > 0 {
		text += " Some ran out of time or memory, which is of no use."
	}
	if len(s.Messages) > 0 {
		text += fmt.Sprintf(" For the first %d, the target most often ended by printing:\n%s", s.first.Inputs, strings.Join(s.Messages, "\n"))
	}
	if s.Problem != "" {
		text += "\nAt least one run of it failed: " + s.Problem
	}
	return text
}

// round is the one in progress.
type round struct {
	Round
	source   *source
	waiting  []Input
	messages map[string]int
}

// nextSource returns the source whose round is the most urgent, or nil.
func (c *campaign) nextSource() (next *source) {
	for _, s := range c.results.sources {
		usable := s.due() && (!s.sampled() || slices.Contains(c.kinds, s.Kind))
		if usable && (next == nil || cmp.Or(min(s.Rounds, 1)-min(next.Rounds, 1), s.dry-next.dry) < 0) {
			next = s
		}
	}
	return next
}

// answersPay reports that coverage is still coming from earlier replies. A new request would ask for some of the same.
func (c *campaign) answersPay() bool {
	s := c.nextSource()
	return s != nil && s.dry == 0 && s.unproven()
}

// runAnswers runs the next few inputs of the wide asks' replies.
func (c *campaign) runAnswers(ctx context.Context) (err error) {
	start := time.Now()
	if c.round == nil {
		// A reply has been paid for, so only a generator's later rounds yield to the fuzzer.
		s := c.nextSource()
		if s == nil || len(c.backlog) > 0 || s.Rounds > 0 && !c.scheduler.mayWork(start) {
			return nil
		}
		if c.round, err = c.startRound(ctx, s); err != nil {
			return err
		}
	}
	r := c.round
	batch := r.waiting[:min(len(r.waiting), c.batchSize())]
	r.waiting, r.Inputs = r.waiting[len(batch):], r.Inputs+len(batch)
	err = c.measure(ctx, batch, c.keepAnswer)
	c.scheduler.pacer.spend(time.Now(), time.Since(start))
	if err != nil || len(r.waiting) > 0 && (r.Hangs < mostHangs || !r.source.sampled()) {
		return err
	}
	if c.round = nil; r.source.Rounds == 0 {
		commonest := slices.SortedFunc(maps.Keys(r.messages), func(a, b string) int { return cmp.Or(r.messages[b]-r.messages[a], cmp.Compare(a, b)) })
		for _, message := range commonest[:min(len(commonest), mostMessages)] {
			r.Messages = append(r.Messages, fmt.Sprintf("%d times: %s", r.messages[message], message))
		}
	}
	return c.results.record(Event{Round: &r.Round})
}

func (c *campaign) startRound(ctx context.Context, s *source) (*round, error) {
	event, err := c.results.read(s.At)
	if err != nil {
		return nil, err
	}
	inputs, err := attempt.Wides[s.Kind].Decode(ctx, event.Reply.Reply, s.Rounds, c.target.Config().MaxInput, c.hasPython)
	if err != nil {
		return nil, fmt.Errorf("making the inputs of reply %d: %w", s.Number, err)
	}
	r := &round{Round: Round{Reply: s.Number, Problem: inputs.Problem}, source: s, messages: map[string]int{}}
	for _, data := range inputs.Data {
		r.waiting = append(r.waiting, Input{By: byModel, Reply: s.Number, Data: data})
	}
	if event.Reply.Truncated && len(inputs.Data) == 0 && !c.warnedOfLimit {
		c.warnedOfLimit = true
		c.Notify.Notef("a reply to the ask %s reached the output limit before it gave an input; --max-tokens sets that limit", s.Kind)
	}
	if inputs.Program == "" {
		return r, nil
	}
	return r, store.WriteBytes(filepath.Join(c.Results, GeneratorsName, fmt.Sprintf("%04d.py", s.Number)), []byte(inputs.Program+"\n"))
}

// keepAnswer hands an input to the fuzzer if it has added coverage or is a sample of a crash.
func (c *campaign) keepAnswer(input Input, run *runner.Result, gain int) error {
	if message := clip.LastLine(run.Stderr, 120); message != "" {
		c.round.messages[message]++
	}
	if run.Outcome == runner.Timeout || run.Outcome == runner.OOM {
		c.round.Hangs++
	}
	if input.Crash = run.Outcome == runner.Crash && c.isCrashSample(findings.FromRun(run)); gain == 0 && !input.Crash {
		return nil
	}
	if r := c.ladder.rung(c.round.source.Kind); r != nil && gain > 0 {
		r.fruitless = 0
	}
	input.Gain = c.credit(gain)
	event := Event{Input: &input}
	if err := c.results.record(event); err != nil {
		return err
	}
	return c.offer(&event)
}
