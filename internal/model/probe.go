package model

import (
	"context"
	"errors"
	"fmt"
)

// probeAfter is how many rejections in a row raise the doubt that any request works. It is a power of two.
const probeAfter = 4

var probe = prompt{turns: []Turn{{Message: Message{Role: "user", Content: "Reply with the word OK."}}}}

// Probe tests the settings with a request that any model can answer. Its error
// is therefore never ErrTooLong or ErrRejected.
func (c *Client) Probe(ctx context.Context) error {
	_, err := c.send(ctx, probe)
	if f, ok := errors.AsType[*fault](err); ok && f.ofRequest() {
		return fmt.Errorf("model %s: %w", c.cfg.Name, f.ofEveryRequest())
	}
	return err
}

// diagnose returns the error of a call, unless the server rejects whatever it is asked.
// Its words seldom tell that from a rejection of one prompt, but a probe does.
func (c *Client) diagnose(ctx context.Context, err error) error {
	if err == nil {
		c.rejections.Store(0)
		c.rejectsAll.Store(false)
	}
	f, ok := errors.AsType[*fault](err)
	if !ok || !errors.Is(f, ErrRejected) {
		return err
	}
	// A probe that works is paid for, so they come ever more rarely.
	if n := c.rejections.Add(1); n >= probeAfter && n&(n-1) == 0 {
		_, probeErr := (&call{client: c, prompt: probe}).run(ctx)
		c.rejectsAll.Store(errors.Is(probeErr, ErrRejected))
	}
	if c.rejectsAll.Load() {
		return f.ofEveryRequest()
	}
	return err
}

// ofEveryRequest returns the fault of a request as that of the settings or the server.
func (f *fault) ofEveryRequest() *fault {
	all := *f
	switch {
	case f.retry:
		all.kind = ErrUnavailable
	case errors.Is(f, ErrTooLong):
		all.kind, all.cure = ErrConfig, "even a prompt of one line does not fit: lower max_tokens, or serve the model with a longer context"
	case f.filtered:
		all.kind, all.cure = ErrConfig, "a content filter stops even a harmless prompt: relax the filter, or use another provider"
	default:
		all.kind, all.cure = ErrConfig, "even a prompt of one line is refused: "+cureParam
	}
	return &all
}
