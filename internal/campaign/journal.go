package campaign

import (
	"cmp"
	"fmt"
	"slices"

	"branchflip/internal/attempt"
	"branchflip/internal/model"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// Version is the format version of everything in a results directory.
const Version = 1

// Format is that of an Event, of Stats and of a Snapshot.
var Format = &store.Format{Name: "a campaign's record", Version: Version}

// An Event is a line of the journal, from which a campaign resumes. It has
// at most one of the pointers.
type Event struct {
	Version int     `json:"version"`
	Seconds float64 `json:"seconds"`
	// Spent is the total so far.
	Spent model.Spend `json:"spent,omitzero"`
	// Question comes before the first Ask about it, and again if it was remade.
	Question *questions.Question `json:"question,omitempty"`
	Ask      *Ask                `json:"ask,omitempty"`
	Reply    *Reply              `json:"reply,omitempty"`
	Round    *Round              `json:"round,omitempty"`
	Input    *Input              `json:"input,omitempty"`
	Coverage *Coverage           `json:"coverage,omitempty"`
	// Finding is the id of a bug that the campaign has met for the first time.
	Finding string `json:"finding,omitempty"`
	// Program identifies the code whose outcomes are counted from here on.
	Program string `json:"program,omitempty"`
	// EarlierModel gave the replies before it that name none.
	EarlierModel string `json:"earlier_model,omitempty"`
}

// An Input is one that added coverage, and Gain is what its author was credited with.
type Input struct {
	By   author `json:"by"`
	Gain int    `json:"gain"`
	Data []byte `json:"input_b64"`
	// Reply is the number of the Reply that gave it, if one did.
	Reply int `json:"reply,omitempty"`
	// Crash reports that it added nothing, and is a sample of a crash.
	Crash bool `json:"crash,omitempty"`
}

// A Reply is one to a wide ask. They are numbered from 1, in the journal's order.
type Reply struct {
	// Number keeps a lost line from shifting the numbers of later replies. Without it, a reply follows the last.
	Number int    `json:"number,omitempty"`
	Kind   string `json:"kind"`
	Model  string `json:"model"`
	// Gaps are the keys of those that the request showed.
	Gaps []string `json:"gaps,omitempty"`
	model.Reply
}

// A Round notes that some inputs of a Reply have run: all of them, or one batch of a generator's.
type Round struct {
	Reply  int `json:"reply"`
	Inputs int `json:"inputs"`
	// Hangs counts those that ran out of time or memory.
	Hangs int `json:"hangs,omitempty"`
	// Problem says why there were not more, and Messages are the target's most frequent last words.
	Problem  string   `json:"problem,omitempty"`
	Messages []string `json:"messages,omitempty"`
}

type author string

const bySeeds, byFuzzer, byModel author = "seeds", "fuzzer", "model"

// input returns the event's part in the coverage, or nil.
func (e *Event) input() *Input {
	if e.Ask != nil && e.Ask.Accepted {
		return &Input{By: byModel, Gain: e.Ask.Gain, Data: e.Ask.Input}
	}
	return e.Input
}

// Ask is one reply to a question, and what came of it.
type Ask struct {
	ID      string  `json:"id"`
	Seconds float64 `json:"seconds"`
	// Model is the solver's label. Read it with [Summary.ModelOf].
	Model string `json:"model,omitempty"`
	attempt.Record
	// Gain counts the branch outcomes that nothing had had before.
	Gain int `json:"gain"`
	// Accepted reports that the input went to the fuzzer as a seed.
	Accepted bool `json:"accepted"`
	// Input is set if it was accepted, inverted the branch, or is a sample of a crash.
	Input []byte `json:"input_b64,omitempty"`
}

func (a *Ask) isCrashSample() bool { return a.Outcome == runner.Crash && a.Input != nil }

// Coverage counts branch outcomes by who had them first.
type Coverage struct {
	Total  int `json:"total"`
	Seeds  int `json:"seeds"`
	Fuzzer int `json:"fuzzer"`
	Model  int `json:"model"`
}

func (c *Coverage) add(by author, gain int) {
	switch c.Total += gain; by {
	case bySeeds:
		c.Seeds += gain
	case byModel:
		c.Model += gain
	default:
		c.Fuzzer += gain
	}
}

// uncounted returns how much of a gain, which has brought the tracker to some outcomes, may be credited.
func (c Coverage) uncounted(gain, outcomes int) int { return min(gain, max(0, outcomes-c.Total)) }

// A Point is a campaign's coverage at some time.
type Point struct {
	Seconds float64 `json:"seconds"`
	Coverage
}

// Counts sum up the asks about branches. The first four fields are R1-Fuzz's.
type Counts struct {
	Asked      int `json:"asked_cnt"`      // asks
	Answered   int `json:"answered_cnt"`   // questions solved
	Repeats    int `json:"dup_asked_cnt"`  // asks after a question's first
	Reanswered int `json:"reanswered_cnt"` // solved, but not at the first ask
	Accepted   int `json:"accepted_cnt"`
}

// Questions returns how many different questions were asked.
func (c Counts) Questions() int { return c.Asked - c.Repeats }

// A Summary sums up a journal, for the campaign that writes it and for those who read it.
type Summary struct {
	Counts
	Asks     Yields
	Seconds  float64 // of the last event
	Spent    model.Spend
	Usage    model.Usage // of the replies
	Statuses map[rewards.Status]int
	Coverage Coverage // the last point, and the gains since
	Points   []Point
	Findings []string
	Models   []string // that have replied

	program      string
	earlierModel string
	unlabelled   bool // some replies name no model, and nor does an event after them
	order        []*thread
	threads      map[string]*thread // by the question's id
	sources      []*source
	shown        map[string]int // how many requests have shown each gap
	// The inputs that added coverage, and the events whose inputs are for the fuzzer.
	seeds, finds, offered []store.Extent
}

// thread says where the events about one question are.
type thread struct {
	question store.Extent
	asks     []store.Extent
	solution store.Extent
}

func (t *thread) solved() bool { return t.solution.Size > 0 }

// NewSummary returns the summary of an empty journal.
func NewSummary() *Summary {
	return &Summary{Asks: Yields{}, Statuses: map[rewards.Status]int{}, threads: map[string]*thread{}, shown: map[string]int{}}
}

// Add takes the journal's next event into account.
func (s *Summary) Add(event *Event, at store.Extent) error {
	if s.Seconds = event.Seconds; event.Spent.Tokens > s.Spent.Tokens {
		s.Spent = event.Spent
	}
	s.program = cmp.Or(event.Program, s.program)
	if input := event.input(); input != nil {
		if s.Coverage.add(input.By, input.Gain); input.By == bySeeds {
			s.seeds = append(s.seeds, at)
		} else {
			s.finds = append(s.finds, at)
		}
	}
	switch {
	case event.EarlierModel != "":
		s.earlierModel, s.unlabelled = event.EarlierModel, false
		s.addModel(event.EarlierModel)
	case event.Finding != "":
		s.Findings = append(s.Findings, event.Finding)
	case event.Coverage != nil:
		s.Coverage, s.Points = *event.Coverage, append(s.Points, Point{event.Seconds, *event.Coverage})
	case event.Question != nil:
		if s.threads[event.Question.ID] == nil {
			s.order = append(s.order, &thread{})
			s.threads[event.Question.ID] = s.order[len(s.order)-1]
		}
		s.threads[event.Question.ID].question = at
	case event.Ask != nil:
		return s.addAsk(event.Ask, at)
	case event.Reply != nil:
		s.sources = append(s.sources, &source{Harvest: Harvest{
			Number: max(event.Reply.Number, s.nextReply()), Kind: event.Reply.Kind, At: at, Seconds: event.Seconds, Usage: event.Reply.Usage,
		}})
		s.Asks.replied(event.Reply.Kind, event.Reply.Usage)
		s.Usage.Add(event.Reply.Usage)
		s.addModel(event.Reply.Model)
		s.countShown(event.Reply.Gaps, 1)
	case event.Round != nil:
		return s.withSource(event.Round.Reply, func(from *source) { from.addRound(event.Round) })
	case event.Input != nil && event.Input.Reply != 0:
		return s.withSource(event.Input.Reply, func(from *source) {
			from.addInput(event.Input)
			s.offered = append(s.offered, at)
			s.Asks.gained(from.Kind, event.Input.Gain)
		})
	}
	return nil
}

func (s *Summary) countShown(gaps []string, times int) {
	for _, key := range gaps {
		s.shown[key] += times
	}
}

// nextReply returns the number of the next reply to a wide ask.
func (s *Summary) nextReply() int {
	if len(s.sources) == 0 {
		return 1
	}
	return s.sources[len(s.sources)-1].Number + 1
}

func (s *Summary) withSource(number int, use func(*source)) error {
	i, known := slices.BinarySearchFunc(s.sources, number, func(from *source, n int) int { return cmp.Compare(from.Number, n) })
	if !known {
		return fmt.Errorf("it belongs to the unknown reply %d; delete that line", number)
	}
	use(s.sources[i])
	return nil
}

// latest returns the last reply to a kind of wide ask, or nil.
func (s *Summary) latest(kind string) *source {
	for _, from := range slices.Backward(s.sources) {
		if from.Kind == kind {
			return from
		}
	}
	return nil
}

func (s *Summary) addAsk(ask *Ask, at store.Extent) error {
	t := s.threads[ask.ID]
	if t == nil {
		return fmt.Errorf("a reply to the unknown question %q; delete that line", ask.ID)
	}
	repeat := min(len(t.asks), 1)
	s.Asked, s.Repeats, t.asks = s.Asked+1, s.Repeats+repeat, append(t.asks, at)
	s.Statuses[ask.Status]++
	s.Usage.Add(ask.Reply.Usage)
	s.Asks.replied(attempt.BranchName, ask.Reply.Usage)
	s.Asks.gained(attempt.BranchName, ask.Gain)
	if ask.Status == rewards.Inverted && !t.solved() {
		s.Answered, s.Reanswered, t.solution = s.Answered+1, s.Reanswered+repeat, at
	}
	if ask.Accepted {
		s.Accepted++
	}
	if ask.Accepted || ask.isCrashSample() {
		s.offered = append(s.offered, at)
	}
	if s.unlabelled = s.unlabelled || ask.Model == ""; ask.Model != "" {
		s.addModel(ask.Model)
	}
	return nil
}

func (s *Summary) addModel(label string) {
	if !slices.Contains(s.Models, label) {
		s.Models = append(s.Models, label)
	}
}

// ModelOf returns the label of the solver that gave a reply. It is "" for a journal
// that has no labels, whose replies are those of the model in its Snapshot.
func (s *Summary) ModelOf(ask *Ask) string { return cmp.Or(ask.Model, s.earlierModel) }
