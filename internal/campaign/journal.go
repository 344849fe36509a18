package campaign

import (
	"fmt"

	"branchflip/internal/attempt"
	"branchflip/internal/model"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
)

// Version is the format version of everything in a results directory.
const Version = 1

// Format is that of an Event, of Stats and of a Snapshot.
var Format = &store.Format{Name: "a campaign's record", Version: Version}

// An Event is a line of the journal, from which a campaign resumes. It has one of
// the pointers, a finding, or only spending.
type Event struct {
	Version int     `json:"version"`
	Seconds float64 `json:"seconds"`
	// Spent is the total so far.
	Spent model.Spend `json:"spent,omitzero"`
	// Question comes before the first Ask about it, and again if it was remade.
	Question *questions.Question `json:"question,omitempty"`
	Ask      *Ask                `json:"ask,omitempty"`
	Coverage *Coverage           `json:"coverage,omitempty"`
	// Finding is the id of a bug that the campaign has met for the first time.
	Finding string `json:"finding,omitempty"`
}

// Ask is one reply to a question, and what came of it.
type Ask struct {
	ID      string  `json:"id"`
	Seconds float64 `json:"seconds"`
	attempt.Record
	// Gain counts the branch outcomes that nothing had had before.
	Gain int `json:"gain"`
	// Accepted reports that the input went to the fuzzer.
	Accepted bool `json:"accepted"`
	// Input is set if it was accepted or inverted the branch.
	Input []byte `json:"input_b64,omitempty"`
}

// Coverage counts branch outcomes by who had them first.
type Coverage struct {
	Total  int `json:"total"`
	Seeds  int `json:"seeds"`
	Fuzzer int `json:"fuzzer"`
	Model  int `json:"model"`
}

// A Point is a campaign's coverage at some time.
type Point struct {
	Seconds float64 `json:"seconds"`
	Coverage
}

// Counts sum up the asks. The first four fields are R1-Fuzz's.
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
	Seconds  float64 // of the last event
	Spent    model.Spend
	Usage    model.Usage // of the replies
	Statuses map[rewards.Status]int
	Points   []Point
	Findings []string

	modelGain int
	order     []*thread
	threads   map[string]*thread // by the question's id
	accepted  []store.Extent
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
	return &Summary{Statuses: map[rewards.Status]int{}, threads: map[string]*thread{}}
}

// Add takes the journal's next event into account.
func (s *Summary) Add(event *Event, at store.Extent) error {
	if s.Seconds = event.Seconds; event.Spent.Tokens > s.Spent.Tokens {
		s.Spent = event.Spent
	}
	switch {
	case event.Finding != "":
		s.Findings = append(s.Findings, event.Finding)
	case event.Coverage != nil:
		s.Points = append(s.Points, Point{event.Seconds, *event.Coverage})
	case event.Question != nil:
		if s.threads[event.Question.ID] == nil {
			s.order = append(s.order, &thread{})
			s.threads[event.Question.ID] = s.order[len(s.order)-1]
		}
		s.threads[event.Question.ID].question = at
	case event.Ask != nil:
		return s.addAsk(event.Ask, at)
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
	if ask.Status == rewards.Inverted && !t.solved() {
		s.Answered, s.Reanswered, t.solution = s.Answered+1, s.Reanswered+repeat, at
	}
	if ask.Accepted {
		s.Accepted, s.modelGain, s.accepted = s.Accepted+1, s.modelGain+ask.Gain, append(s.accepted, at)
	}
	return nil
}
