package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/sashabaranov/go-openai"
)

// A call is one request for a reply, through all its attempts.
type call struct {
	client *Client
	prompt prompt
}

func (c *call) run(ctx context.Context) (Action, error) {
	if len(c.prompt.turns) == 0 {
		return Action{}, fmt.Errorf("%w: the prompt has no messages", ErrRejected)
	}
	pool, clock := &c.client.pool, c.client.clock
	routes := pool.routes()
	for {
		r, wait := pool.acquire(routes, clock.now())
		if r == nil {
			if wait == 0 {
				return Action{}, verdict(routes)
			}
			if err := clock.sleep(ctx, wait); err != nil {
				return Action{}, err
			}
			continue
		}
		reply, err := c.ask(ctx, r.endpoint)
		f, ok := errors.AsType[*fault](err)
		if !ok || f.ofRequest() && !f.retry {
			pool.release(r.endpoint, nil, clock.now())
			if err == nil {
				r.err = nil
				c.review(&reply.Reply, routes)
			}
			return reply, err
		}
		c.scheduleRetry(r, f)
		pool.release(r.endpoint, f, clock.now())
	}
}

// scheduleRetry decides whether and when a route is tried again after a failure.
func (c *call) scheduleRetry(r *route, f *fault) {
	cfg := c.client.cfg
	r.err = f
	if f.status == http.StatusTooManyRequests && f.retry && cfg.MaxAttempts > 1 {
		r.throttled++
		if r.closed = r.throttled > max(rateLimitWaits, cfg.MaxAttempts-1); !r.closed {
			f.wait = cmp.Or(f.wait, rateLimitWait(cfg.RetryWait, r.throttled))
			c.client.warnOnce("rate", "waiting out a rate limit: %s: %s", f.host, f.detail)
		}
		return
	}
	r.failures++
	r.closed = !f.retry || r.failures >= cfg.MaxAttempts
	if f.wait == 0 {
		r.readyAt = c.client.clock.now().Add(backoff(cfg.RetryWait, r.failures))
	}
}

// verdict chooses the error of a call that every endpoint failed. While one of
// them may recover, the caller should not be told to stop.
func verdict(routes []*route) error {
	i := slices.IndexFunc(routes, func(r *route) bool { return errors.Is(r.err, ErrUnavailable) })
	err := routes[max(i, 0)].err
	if len(routes) > 1 {
		return fmt.Errorf("all %d endpoints failed: %w", len(routes), err)
	}
	return err
}

// ask makes an attempt, and a second if the key proves to have been replaced.
func (c *call) ask(ctx context.Context, e *endpoint) (Action, error) {
	key, err := c.client.keys.get(ctx, "")
	if err != nil {
		return Action{}, err
	}
	reply, refusal := c.attempt(ctx, e, key)
	if f, ok := errors.AsType[*fault](refusal); !ok || f.status != http.StatusUnauthorized {
		return reply, refusal
	}
	renewed, err := c.client.keys.get(ctx, key)
	if err != nil {
		return Action{}, err
	}
	if renewed == key {
		return Action{}, refusal
	}
	return c.attempt(ctx, e, renewed)
}

// attempt sends the request. A model that takes tools only if it does not reason
// is told not to, from then on, unless the user has chosen an effort.
func (c *call) attempt(ctx context.Context, e *endpoint, key string) (Action, error) {
	if len(c.prompt.tools) == 0 {
		return c.send(ctx, e, key, "")
	}
	if chosen, ok := c.client.cfg.ExtraBody["reasoning_effort"]; ok {
		effort, _ := chosen.(string) // go-openai checks its own field, not extra_body
		return c.send(ctx, e, key, effort)
	}
	if !c.client.noReasoning.Load() {
		reply, err := c.send(ctx, e, key, "")
		if f, ok := errors.AsType[*fault](err); !ok || !f.wantsNoReasoning {
			return reply, err
		}
	}
	reply, err := c.send(ctx, e, key, openai.ReasoningEffortNone)
	if err == nil {
		c.client.noReasoning.Store(true)
		c.client.warnOnce("effort", "it takes tools only with reasoning_effort none, so it works without reasoning")
	}
	return reply, err
}

// send makes one request, within the budget.
func (c *call) send(ctx context.Context, e *endpoint, key, effort string) (Action, error) {
	cfg := c.client.cfg
	most := cfg.priced(Usage{PromptTokens: c.prompt.mostTokens(), CompletionTokens: cfg.limitOf(c.prompt)}).spend()
	if err := c.client.budget.reserve(ctx, most); err != nil {
		return Action{}, err
	}
	x := &exchange{client: c.client, base: e.base, key: key, prompt: c.prompt, effort: effort}
	reply, spent, f := x.run(ctx)
	c.client.budget.settle(most, spent)
	switch {
	case f == nil:
		return reply, nil
	case ctx.Err() != nil:
		return Action{}, ctx.Err() // not the endpoint's fault
	}
	return Action{}, f
}

// review looks for the problems that a successful call would otherwise hide.
func (c *call) review(reply *Reply, routes []*route) {
	client, usage := c.client, reply.Usage
	likely := likelyPromptTokens(c.prompt.texts())
	if !client.cfg.provider().hosted && looksCut(usage.PromptTokens, likely) {
		reply.PromptCut = true
		client.warnOnce("cut", "the server read %d tokens of a prompt of about %d, so it probably dropped the rest; "+
			"give it a longer context (for Ollama, set OLLAMA_CONTEXT_LENGTH on the server)", usage.PromptTokens, likely)
	}
	if usage.Estimated {
		client.warnOnce("usage", "the server reports no token counts, so usage and budgets rest on estimates")
	} else if limit := client.cfg.limitOf(c.prompt); usage.CompletionTokens > limit {
		client.warnOnce("limit", "a reply took %d tokens despite a limit of %d, so budgets may be overrun; "+
			"try the other max_tokens_field", usage.CompletionTokens, limit)
	}
	for _, r := range routes {
		if r.err != nil {
			client.warnOnce("endpoint "+origin(r.base), "using another endpoint: %v", r.err)
		}
	}
}
