// Package attempt asks a solver, scores its reply and makes the record of both.
// It also says what a job does when a model gives no reply (triage.go).
//
// A kind of ask is a file that makes a prompt and turns the reply into inputs,
// as branch.go does for a question about a branch. wide.go registers the others.
package attempt

import (
	"context"
	"runtime"

	"branchflip/internal/builtin"
	"branchflip/internal/model"
	"branchflip/questions"
)

const (
	// BuiltinName selects the solver that uses no language model.
	BuiltinName = "builtin"
	// BuiltinLabel is how reports name it.
	BuiltinLabel = "builtin (no language model)"
)

// Config says which solver to open.
type Config struct {
	// Model is a language model, unless its Name is empty or BuiltinName.
	Model model.Config
	// Dictionary has words for the built-in solver.
	Dictionary []string
}

// IsBuiltin reports whether c selects the solver that uses no language model.
func (c Config) IsBuiltin() bool { return c.Model.Name == "" || c.Model.Name == BuiltinName }

// Label names the solver in reports. It holds no key and no address.
func (c Config) Label() string {
	if c.IsBuiltin() {
		return BuiltinLabel
	}
	return c.Model.Name
}

// A Solver is a language model or a Heuristic. It is safe for concurrent use.
type Solver struct {
	label     string
	client    *model.Client // nil for a heuristic
	heuristic Heuristic
	maxTokens int // the user's output limit, or 0
}

// A Heuristic makes an input from a question's fields, the same for the same attempt.
type Heuristic func(q *questions.Question, attempt int) []byte

// Solver returns the heuristic as a solver, which needs no Close.
func (h Heuristic) Solver(label string) *Solver { return &Solver{label: label, heuristic: h} }

// Open returns the solver of a config, without contacting a server. The caller must Close it.
func Open(config Config, options model.Options) (*Solver, error) {
	if config.IsBuiltin() {
		return Heuristic(builtin.New(config.Dictionary).Input).Solver(BuiltinLabel), nil
	}
	client, err := model.New(config.Model, options)
	if err != nil {
		return nil, err
	}
	return &Solver{label: config.Label(), client: client, maxTokens: config.Model.MaxTokens}, nil
}

// Label names the solver in reports.
func (s *Solver) Label() string { return s.label }

// IsBuiltin reports whether the solver uses no language model.
func (s *Solver) IsBuiltin() bool { return s.client == nil }

// Concurrency returns how many workers keep the solver busy.
func (s *Solver) Concurrency() int {
	if s.client == nil {
		return runtime.GOMAXPROCS(0)
	}
	return s.client.Concurrency()
}

// Spent returns what counts against a language model's budgets so far.
func (s *Solver) Spent() model.Spend {
	if s.client == nil {
		return model.Spend{}
	}
	return s.client.Spent()
}

// Probe tests a language model's settings. The Triage of its error is never Skip.
func (s *Solver) Probe(ctx context.Context) error {
	if s.client == nil {
		return nil
	}
	return s.client.Probe(ctx)
}

// Close drops idle connections.
func (s *Solver) Close() {
	if s.client != nil {
		s.client.Close()
	}
}
