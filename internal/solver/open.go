package solver

import (
	"runtime"

	"branchflip/internal/model"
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

// A Handle is an open Solver. The caller must Close it.
type Handle struct {
	Solver
	config Config
	client *model.Client // nil for the built-in solver
}

// Open returns the solver of a config, without contacting a server.
func Open(config Config, options model.Options) (*Handle, error) {
	if config.IsBuiltin() {
		return &Handle{Solver: Builtin(config.Dictionary), config: config}, nil
	}
	client, err := model.New(config.Model, options)
	if err != nil {
		return nil, err
	}
	return &Handle{Solver: Chat(client), config: config, client: client}, nil
}

// Label names the solver in reports.
func (h *Handle) Label() string { return h.config.Label() }

// IsBuiltin reports whether the solver is the one that uses no language model.
func (h *Handle) IsBuiltin() bool { return h.client == nil }

// Concurrency returns how many workers keep the solver busy.
func (h *Handle) Concurrency() int {
	if h.client == nil {
		return runtime.GOMAXPROCS(0)
	}
	return h.client.Concurrency()
}

// Stats returns a language model's replies, usage and spending so far. They are
// all zero for the built-in solver.
func (h *Handle) Stats() model.Stats {
	if h.client == nil {
		return model.Stats{}
	}
	return h.client.Stats()
}

// Close drops idle connections.
func (h *Handle) Close() {
	if h.client != nil {
		h.client.Close()
	}
}
