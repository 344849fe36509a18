package model

import (
	"context"
	"errors"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"branchflip/internal/model/modeltest"
)

func TestMain(m *testing.M) {
	// A developer's own key has no business in these tests.
	if err := os.Unsetenv(defaultKeyEnv); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var hello = []Message{{Role: "user", Content: "hello"}}

// A fakeClock records waits and skips them.
type fakeClock struct {
	mu    sync.Mutex
	at    time.Time
	waits []time.Duration
}

func (c *fakeClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at
}

func (c *fakeClock) sleep(ctx context.Context, d time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.at = c.at.Add(d)
	c.waits = append(c.waits, d)
	return ctx.Err()
}

// A rig is a client with a fake clock and a record of its warnings.
type rig struct {
	*Client
	t    *testing.T
	time *fakeClock

	mu       sync.Mutex
	warnings []string
}

// newRig points cfg at the servers, if any are given.
func newRig(t *testing.T, cfg Config, servers ...*modeltest.Server) *rig {
	t.Helper()
	if cfg.Name == "" {
		cfg.Name = "m"
	}
	for _, s := range servers {
		cfg.BaseURLs = append(cfg.BaseURLs, s.URL)
	}
	if cfg.BaseURL == "" && len(cfg.BaseURLs) == 0 {
		t.Fatal("no test server: the provider's real address would be used")
	}
	r := &rig{t: t, time: &fakeClock{at: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}}
	client, err := New(cfg, Options{Warn: func(message string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings = append(r.warnings, message)
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	client.clock = r.time
	r.Client = client
	return r
}

func (r *rig) mustReply() Reply {
	r.t.Helper()
	reply, err := r.Complete(r.t.Context(), hello)
	if err != nil {
		r.t.Fatal(err)
	}
	return reply
}

func (r *rig) mustFail(kind error, words ...string) error {
	r.t.Helper()
	_, err := r.Complete(r.t.Context(), hello)
	checkError(r.t, err, kind, words...)
	return err
}

func (r *rig) wantWarning(word string) {
	r.t.Helper()
	if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], word) {
		r.t.Errorf("warnings = %q, want one with %q", r.warnings, word)
	}
}

var kinds = []error{ErrConfig, ErrBudget, ErrUnavailable, ErrTooLong, ErrRejected}

func checkError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	for _, k := range kinds {
		if errors.Is(err, k) != errors.Is(kind, k) {
			t.Fatalf("error = %v, want kind %q and no other", err, kind)
		}
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error = %v, want it to contain %q", err, word)
		}
	}
}

func wantRequests(t *testing.T, s *modeltest.Server, want int) {
	t.Helper()
	if got := len(s.Requests()); got != want {
		t.Errorf("the server got %d requests, want %d", got, want)
	}
}

func TestRequestBody(t *testing.T) {
	t.Setenv(defaultKeyEnv, testKey)
	type fields = map[string]any
	oldLimit, newLimit := fields{"max_tokens": 2048.0}, fields{"max_completion_tokens": 2048.0}
	for name, tc := range map[string]struct {
		cfg  Config
		want fields
	}{
		"defaults":              {Config{}, oldLimit},
		"temperature 0":         {Config{Temperature: new(0.0)}, fields{"max_tokens": 2048.0, "temperature": 0.0}},
		"temperature 0.7":       {Config{Temperature: new(0.7), MaxTokens: 9}, fields{"max_tokens": 9.0, "temperature": 0.7}},
		"openai":                {Config{Provider: "OpenAI"}, newLimit},
		"azure":                 {Config{Provider: "azure"}, newLimit},
		"reasoning model":       {Config{Name: "o3-mini"}, newLimit},
		"behind litellm":        {Config{Provider: "litellm", Model: "openai/gpt-5"}, newLimit},
		"lookalike name, local": {Config{Provider: "ollama", Name: "o1-distill"}, oldLimit},
		"field overridden":      {Config{Provider: "openai", MaxTokensField: "max_tokens"}, oldLimit},
		"extra body": {
			Config{ExtraBody: fields{"top_k": 20, "thinking": fields{"type": "disabled"}}},
			fields{"max_tokens": 2048.0, "top_k": 20.0, "thinking": fields{"type": "disabled"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			srv := modeltest.NewServer(t, modeltest.Text("hi"))
			newRig(t, tc.cfg, srv).mustReply()
			got := srv.Requests()[0].Body
			for _, always := range []string{"model", "messages", "stream"} {
				delete(got, always)
			}
			if !reflect.DeepEqual(got, tc.want) {
				t.Errorf("body has %v, want %v", got, tc.want)
			}
		})
	}
}

func TestConversationIsSentWhole(t *testing.T) {
	srv := modeltest.NewServer(t, modeltest.Text("hi"))
	r := newRig(t, Config{Name: "alias", Model: "org/real"}, srv)
	if _, err := r.Complete(t.Context(), []Message{{Role: "user", Content: "<a> & é"}, {Role: "assistant"}}); err != nil {
		t.Fatal(err)
	}
	got := srv.Requests()[0]
	want := []any{map[string]any{"role": "user", "content": "<a> & é"}, map[string]any{"role": "assistant", "content": ""}}
	if got.Model != "org/real" || !reflect.DeepEqual(got.Body["messages"], want) {
		t.Errorf("body = %v", got.Body)
	}
	_, err := r.Complete(t.Context(), nil)
	checkError(t, err, ErrRejected, "no messages")
}

func TestReplies(t *testing.T) {
	for name, tc := range map[string]struct {
		message, finish string
		want            Reply
	}{
		"plain":             {`{"content":"a"}`, "stop", Reply{Text: "a"}},
		"reasoning":         {`{"content":"a","reasoning":"r"}`, "stop", Reply{Text: "a", Reasoning: "r"}},
		"reasoning_content": {`{"content":"a","reasoning_content":"r"}`, "stop", Reply{Text: "a", Reasoning: "r"}},
		"both fields":       {`{"content":"a","reasoning":"r","reasoning_content":"r"}`, "stop", Reply{Text: "a", Reasoning: "r"}},
		"odd reasoning":     {`{"content":"a","reasoning":{"effort":1}}`, "stop", Reply{Text: "a"}},
		"only reasoning":    {`{"content":null,"reasoning":"r"}`, "stop", Reply{Text: "r", Reasoning: "r"}},
		"cut in reasoning":  {`{"content":null,"reasoning":"r"}`, "length", Reply{Reasoning: "r", Truncated: true}},
		"cut in the answer": {`{"content":"<answer>1"}`, "length", Reply{Text: "<answer>1", Truncated: true}},
		"nothing to say":    {`{"content":null}`, "stop", Reply{}},
		"context is full":   {`{"content":"a"}`, "model_length", Reply{Text: "a", Truncated: true}},
		"unknown finish":    {`{"content":"a"}`, "eos", Reply{Text: "a"}},
		"parts":             {`{"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}`, "stop", Reply{Text: "ab"}},
	} {
		t.Run(name, func(t *testing.T) {
			// DeepSeek sends blank lines while a request is queued.
			body := "\n\n" + `{"choices":[{"message":` + tc.message + `,"finish_reason":"` + tc.finish +
				`"}],"usage":{"prompt_tokens":3,"completion_tokens":4}}`
			tc.want.FinishReason, tc.want.Usage = tc.finish, Usage{PromptTokens: 3, CompletionTokens: 4}
			if got := newRig(t, Config{}, modeltest.NewServer(t, modeltest.Response{Body: body})).mustReply(); got != tc.want {
				t.Errorf("reply = %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestUsage(t *testing.T) {
	for usage, want := range map[string]Usage{
		`{"prompt_tokens":10,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":4},` +
			`"completion_tokens_details":{"reasoning_tokens":3}}`: {10, 5, 4, 3, 6*2 + 4*1 + 5*8, false},
		`{"prompt_tokens":10,"completion_tokens":5,"total_tokens":25}`: {10, 15, 0, 0, 10*2 + 15*8, false},
		`{"prompt_tokens":-10,"completion_tokens":5}`:                  {0, 5, 0, 0, 5 * 8, false},
		`null`: {2, 1, 0, 0, 2*2 + 8, true},
	} {
		srv := modeltest.NewServer(t, modeltest.Response{Body: `{"choices":[{"message":{"content":"a"}}],"usage":` + usage + `}`})
		r := newRig(t, Config{InputPrice: 2e6, CachedInputPrice: new(1e6), OutputPrice: 8e6}, srv)
		if got := r.mustReply().Usage; got != want {
			t.Errorf("usage %s = %+v, want %+v", usage, got, want)
		}
		if want.Estimated {
			r.wantWarning("no token counts")
		}
	}
}

func TestSpent(t *testing.T) {
	r := newRig(t, Config{}, modeltest.NewServer(t,
		modeltest.Error(503, "busy"),
		modeltest.Response{Text: "a", PromptTokens: 10, CompletionTokens: 1},
		modeltest.Response{FinishReason: "length", PromptTokens: 20, CompletionTokens: 2},
		modeltest.Error(400, "maximum context length"),
		modeltest.Error(400, "no"),
	))
	r.mustReply()
	r.mustReply()
	_ = r.mustFail(ErrTooLong)
	_ = r.mustFail(ErrRejected)
	if got := r.Spent(); got != (Spend{Tokens: 33}) || len(r.warnings) > 0 {
		t.Errorf("spent %+v, want 33 tokens; warnings %q", got, r.warnings)
	}
}

func TestSilentlyCutPrompt(t *testing.T) {
	code := strings.Repeat("    if (ctx->depth > limit) return fail(ctx, \"too deep\");\n", 300)
	for name, tc := range map[string]struct {
		prompt  string
		counted int
		cut     bool
	}{
		"half a 4k window": {code, 2048, true},
		"read whole":       {code, 4500, false},
		"short":            {code[:500], 20, false},
		"long runs":        {strings.Repeat("A", 20000), 300, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{Provider: "ollama"}, modeltest.NewServer(t, modeltest.Response{PromptTokens: tc.counted}))
			for range 2 {
				if reply, err := r.Complete(t.Context(), []Message{{Role: "user", Content: tc.prompt}}); err != nil || reply.PromptCut != tc.cut {
					t.Fatalf("reply = %+v, %v; want PromptCut %v", reply, err, tc.cut)
				}
			}
			if tc.cut {
				r.wantWarning("OLLAMA_CONTEXT_LENGTH")
			}
		})
	}
}

func TestIgnoredOutputLimit(t *testing.T) {
	r := newRig(t, Config{MaxTokens: 10}, modeltest.NewServer(t, modeltest.Response{CompletionTokens: 500}))
	r.mustReply()
	r.wantWarning("max_tokens_field")
}

func TestConcurrencyCap(t *testing.T) {
	const limit = 3
	var active atomic.Int32
	var once sync.Once
	full := make(chan struct{})
	srv := modeltest.NewServerFunc(t, func(modeltest.Request) modeltest.Response {
		defer active.Add(-1)
		switch n := active.Add(1); {
		case n > limit:
			t.Errorf("%d requests at once", n)
		case n == limit:
			once.Do(func() { close(full) })
		}
		<-full // hangs unless the client uses every slot
		time.Sleep(time.Millisecond)
		return modeltest.Text("hi")
	})
	r := newRig(t, Config{Concurrency: limit}, srv)
	var wg sync.WaitGroup
	for range 30 {
		wg.Go(func() {
			if _, err := r.Complete(t.Context(), hello); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantRequests(t, srv, 30)
}

func TestCancel(t *testing.T) {
	for name, response := range map[string]modeltest.Response{
		"during a request": {Hang: true},
		"during a wait":    modeltest.Error(503, "busy"),
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			srv := modeltest.NewServerFunc(t, func(modeltest.Request) modeltest.Response {
				time.AfterFunc(20*time.Millisecond, cancel)
				return response
			})
			r := newRig(t, Config{RetryWait: time.Hour}, srv)
			r.clock = wallClock{}
			if _, err := r.Complete(ctx, hello); err != context.Canceled { //nolint:errorlint // it must not be wrapped
				t.Errorf("error = %v, want the context's", err)
			}
			wantRequests(t, srv, 1)
		})
	}
}
