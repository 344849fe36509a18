package model

import (
	"context"
	"errors"
	"sync"
	"testing"

	"branchflip/internal/model/modeltest"
)

func TestBudgetsHoldUnderConcurrency(t *testing.T) {
	// A request reserves 241 tokens and takes 50, so the 97th would not fit.
	for key, cfg := range map[string]Config{
		"token_budget": {TokenBudget: 5000},
		"cost_budget":  {CostBudget: 0.5, InputPrice: 100, OutputPrice: 100},
	} {
		t.Run(key, func(t *testing.T) {
			srv := modeltest.NewServer(t, modeltest.Response{PromptTokens: 10, CompletionTokens: 40})
			cfg.MaxTokens, cfg.Concurrency = 100, 32
			r := newRig(t, cfg, srv)
			errs := make([]error, 32)
			var wg sync.WaitGroup
			for i := range errs {
				wg.Go(func() {
					for errs[i] == nil {
						_, errs[i] = r.Complete(t.Context(), hello)
					}
				})
			}
			wg.Wait()
			for _, err := range errs {
				checkError(t, err, ErrBudget, "raise "+key)
			}
			wantRequests(t, srv, 96)
			if got := r.Spent().Tokens; got != 4800 {
				t.Errorf("spent %d tokens, want 4800", got)
			}
		})
	}
}

func TestBudgetResumes(t *testing.T) {
	srv := modeltest.NewServer(t, modeltest.Response{PromptTokens: 10, CompletionTokens: 40})
	cfg := Config{Name: "m", BaseURL: srv.URL, MaxTokens: 100, TokenBudget: 300}
	var spent Spend
	for run := range 3 {
		client, err := New(cfg, Options{Spent: spent})
		if err != nil {
			t.Fatal(err)
		}
		_, err = client.Complete(t.Context(), hello)
		client.Close()
		spent = client.Spent()
		if run == 2 {
			checkError(t, err, ErrBudget, "100 of 300")
		}
	}
	wantRequests(t, srv, 2)

	_, err := New(cfg, Options{Spent: Spend{Tokens: -1}})
	checkError(t, err, ErrConfig, "already spent")
}

func TestWhatFailedAttemptsCost(t *testing.T) {
	for name, tc := range map[string]struct {
		response modeltest.Response
		tokens   int
	}{
		"refused":    {modeltest.Error(503, "x"), 0},
		"dropped":    {modeltest.Response{Drop: true}, 0},
		"no choices": {modeltest.Response{Body: `{"usage":{"prompt_tokens":7}}`}, 7},
		"filtered":   {modeltest.Response{FinishReason: "content_filter", PromptTokens: 7, CompletionTokens: 2}, 9},
		"broken off": {modeltest.Response{Header: header("Content-Length", "1000"), Body: "{"}, 102},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{MaxTokens: 100, MaxAttempts: 1}, modeltest.NewServer(t, tc.response))
			if name == "filtered" {
				_ = r.mustFail(ErrRejected)
			} else {
				_ = r.mustFail(ErrUnavailable)
			}
			if got := r.Spent().Tokens; got != tc.tokens {
				t.Errorf("spent %d tokens, want %d", got, tc.tokens)
			}
		})
	}
}

func TestWaitForBudgetCanBeCancelled(t *testing.T) {
	b := newBudget(Spend{Tokens: 10}, Spend{})
	if err := b.reserve(t.Context(), Spend{Tokens: 6}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := b.reserve(ctx, Spend{Tokens: 6}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want the context's", err)
	}
}
