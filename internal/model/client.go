package model

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Options are the settings of a [Client] that belong to a run, not to a model.
type Options struct {
	// Spent is what earlier runs have used of the budgets: what their Client.Spent returned.
	Spent Spend
	// Warn, if not nil, is told once of each problem that fails no request. It
	// may be called from several goroutines.
	Warn func(message string)
}

// A Client asks OpenAI-compatible servers. Its limits
// hold across the goroutines that share it.
type Client struct {
	cfg    Config
	http   *http.Client
	keys   *keySource
	slots  *semaphore.Weighted
	pool   pool
	budget *budget
	clock  clock
	warn   func(string)
	warned sync.Map

	noReasoning atomic.Bool  // the model takes tools only with reasoning_effort none
	rejections  atomic.Int64 // requests that were rejected since the last reply
	rejectsAll  atomic.Bool  // a probe was among them
}

// New returns a client for cfg, without contacting a server. Its errors match
// [ErrConfig].
func New(cfg Config, opts Options) (*Client, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if opts.Spent.Tokens < 0 || !(opts.Spent.Cost >= 0) {
		return nil, fmt.Errorf("model %s: %w: the amount already spent, %+v, is impossible", cfg.Name, ErrConfig, opts.Spent)
	}
	cfg = cfg.withDefaults()
	keys, err := newKeySource(cfg)
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", cfg.Name, err)
	}
	c := &Client{
		cfg:    cfg,
		http:   newHTTPClient(cfg.Concurrency),
		keys:   keys,
		slots:  semaphore.NewWeighted(int64(cfg.Concurrency)),
		budget: newBudget(Spend{cfg.TokenBudget, cfg.CostBudget}, opts.Spent),
		clock:  wallClock{},
		warn:   opts.Warn,
	}
	for _, raw := range cfg.baseURLs() {
		base, _ := parseBaseURL(raw) // Validate has checked it
		c.pool.endpoints = append(c.pool.endpoints, &endpoint{base: base})
	}
	return c, nil
}

// Concurrency returns how many requests run at once, and so how many workers
// keep the client busy.
func (c *Client) Concurrency() int { return c.cfg.Concurrency }

// Spent returns what counts against the budgets: the replies, Options.Spent, and an
// allowance for attempts that were broken off but may have been billed.
func (c *Client) Spent() Spend { return c.budget.total() }

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Complete asks for one reply, waiting for a free slot and retrying as needed.
// If ctx ends first it returns ctx's error; any other error matches one of this
// package's Err values. A truncated reply is not an error, but one
// that a filter or a failure of the server ended is.
func (c *Client) Complete(ctx context.Context, messages []Message) (Reply, error) {
	return c.CompleteUpTo(ctx, messages, c.cfg.MaxTokens)
}

// CompleteUpTo is Complete with another output limit than the config's.
func (c *Client) CompleteUpTo(ctx context.Context, messages []Message, limit int) (Reply, error) {
	p := prompt{limit: limit}
	for _, m := range messages {
		p.turns = append(p.turns, Turn{Message: m})
	}
	action, err := c.send(ctx, p)
	return action.Reply, err
}

func (c *Client) send(ctx context.Context, p prompt) (Action, error) {
	// The slot is kept between attempts, so that a struggling server sees less
	// load rather than new requests in place of the waiting ones.
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return Action{}, err
	}
	defer c.slots.Release(1)

	reply, err := (&call{client: c, prompt: p}).run(ctx)
	if err = c.diagnose(ctx, err); err != nil {
		return Action{}, cmp.Or(ctx.Err(), fmt.Errorf("model %s: %w", c.cfg.Name, err))
	}
	return reply, nil
}

// warnOnce passes on the first warning about each topic.
func (c *Client) warnOnce(topic, format string, args ...any) {
	if _, seen := c.warned.LoadOrStore(topic, true); !seen && c.warn != nil {
		c.warn("model " + c.cfg.Name + ": " + fmt.Sprintf(format, args...))
	}
}
