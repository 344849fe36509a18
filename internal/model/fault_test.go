package model

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"branchflip/internal/model/modeltest"
)

var serverFaults = map[string]struct {
	status int
	body   string
	kind   error
	words  string
}{
	"openai length":     {400, `{"error":{"message":"Too much.","code":"context_length_exceeded"}}`, ErrTooLong, "Too much."},
	"vllm length":       {400, `{"error":{"message":"This model's Maximum Context Length is 4096","code":400}}`, ErrTooLong, "4096"},
	"vllm length, only": {400, `{"error":{"message":"the model's context length is only 4096"}}`, ErrTooLong, "shorten"},
	"vllm limit":        {400, `{"error":{"message":"\u0027max_completion_tokens\u0027 is too large"}}`, ErrTooLong, "lower max_tokens"},
	"old vllm length":   {400, `{"object":"error","message":"cannot be greater than max_model_len","code":400}`, ErrTooLong, "400: cannot"},
	"llama.cpp type":    {400, `{"error":{"message":"x","type":"exceed_context_size_error","n_ctx":512}}`, ErrTooLong, ""},
	"llama.cpp as 500":  {500, `{"error":{"message":"request exceeds the available context size"}}`, ErrTooLong, ""},
	"ollama longer":     {400, `{"error":"the prompt is longer than the context length"}`, ErrTooLong, "400: the prompt"},
	"ollama exceeds":    {400, `{"error":{"message":"input exceeds the context length"}}`, ErrTooLong, ""},
	"anthropic limit":   {400, `{"error":{"message":"input length and max_tokens exceed context limit"}}`, ErrTooLong, ""},
	"anthropic prompt":  {400, `{"error":{"message":"prompt is too long"}}`, ErrTooLong, ""},
	"gemini length":     {400, `[{"error":{"message":"It exceeds the maximum number of tokens allowed"}}]`, ErrTooLong, "400: It"},
	"litellm length":    {400, `{"error":{"message":"litellm.ContextWindowExceededError"}}`, ErrTooLong, ""},
	"sglang length":     {400, `{"object":"error","message":"The input (9 tokens) is longer than the model\u0027s context length (8 tokens)."}`, ErrTooLong, "9 tokens"},
	"vllm model length": {400, `{"error":{"message":"The decoder prompt (length 9) is longer than the maximum model length of 8."}}`, ErrTooLong, "length 9"},
	"tokens per minute": {429, `{"error":{"message":"Request too large for m on tokens per min"}}`, ErrTooLong, "per min"},
	"proxy body limit":  {413, `<html>too large</html>`, ErrTooLong, ""},

	"no quota":         {429, `{"error":{"message":"Pay.","code":"insufficient_quota"}}`, ErrBudget, "credit"},
	"empty balance":    {402, `{"error":{"message":"Insufficient Balance"}}`, ErrBudget, "credit"},
	"no credit as 200": {200, `{"error":{"message":"Pay.","code":402}}`, ErrBudget, "Pay."},
	"litellm budget":   {400, `{"error":{"message":"x","type":"budget_exceeded"}}`, ErrBudget, ""},

	"wrong key":        {401, `{"error":{"message":"no","code":null}}`, ErrConfig, "OPENAI_API_KEY"},
	"forbidden":        {403, ``, ErrConfig, "check the key"},
	"gemini key":       {400, `[{"error":{"message":"API key not valid."}}]`, ErrConfig, "check the key"},
	"model not pulled": {404, `{"error":{"message":"model \"m\" not found"}}`, ErrConfig, "model's name"},
	"litellm model":    {400, `{"error":{"message":"Invalid model name passed in"}}`, ErrConfig, "model's name"},
	"no /v1":           {404, `{"detail":"Not Found"}`, ErrConfig, "/v1"},
	"web page":         {200, `<!doctype html><title>chat</title>`, ErrConfig, "/v1"},
	"bad parameter":    {422, `{"error":{"message":"top_k"}}`, ErrConfig, "extra_body"},
	"temperature":      {400, `{"error":{"message":"x","code":"unsupported_value"}}`, ErrConfig, "temperature"},
	"both limits":      {400, `{"error":{"message":"x","code":"invalid_parameter_combination"}}`, ErrConfig, "max_tokens_field"},
	"no thinking":      {400, `{"error":{"message":"\"m\" does not support thinking"}}`, ErrConfig, "extra_body"},

	"content filter": {400, `{"error":{"message":"Filtered.","code":"content_filter"}}`, ErrRejected, "Filtered."},
	"moderation": {403, `{"error":{"code":403,"message":"m requires moderation on X. Your input was flagged.",` +
		`"metadata":{"flagged_input":"puts(\"prompt is too long\")"}}}`, ErrRejected, "content filter"},

	"request timeout": {408, ``, ErrUnavailable, "408"},
	"conflict":        {409, ``, ErrUnavailable, "409"},
	"rate limit":      {429, `{"error":{"message":"Slow.","code":"rate_limit_exceeded"}}`, ErrUnavailable, "concurrency"},
	"gemini rate":     {429, `[{"error":{"message":"Quota.","status":"RESOURCE_EXHAUSTED"}}]`, ErrUnavailable, "Quota."},
	"server error":    {500, "panic\n\x1b[2J", ErrUnavailable, "panic [2J"},
	"bad gateway":     {502, `<html>bad gateway</html>`, ErrUnavailable, "502"},
	"loading":         {503, `{"error":{"message":"Loading model","type":"unavailable_error"}}`, ErrUnavailable, "Loading"},
	"no choices":      {200, `{"choices":[]}`, ErrUnavailable, "no reply"},
	"error as 200":    {200, `{"error":{"message":"upstream failed"}}`, ErrUnavailable, "upstream failed"},
	"broken json":     {200, `{"choices":[{"mess`, ErrUnavailable, "no reply"},
}

func TestServerFaults(t *testing.T) {
	for name, tc := range serverFaults {
		t.Run(name, func(t *testing.T) {
			srv := modeltest.NewServer(t, modeltest.Response{Status: tc.status, Body: tc.body})
			_ = newRig(t, Config{}, srv).mustFail(tc.kind, tc.words)
			if tc.status == http.StatusTooManyRequests && errors.Is(tc.kind, ErrUnavailable) {
				wantRequests(t, srv, 1+rateLimitWaits)
			} else if errors.Is(tc.kind, ErrUnavailable) {
				wantRequests(t, srv, 3)
			} else {
				wantRequests(t, srv, 1)
			}
		})
	}
}

func TestFailureInsideAReply(t *testing.T) {
	for choice, tc := range map[string]struct {
		kind     error
		words    string
		requests int
	}{
		`"finish_reason":"content_filter","message":{"content":"<ans"}`:           {ErrRejected, "content filter", 1},
		`"finish_reason":"content_filter: RECITATION"`:                            {ErrRejected, "RECITATION", 1},
		`"finish_reason":"error","message":{"content":"<answer>1</answer>"}`:      {ErrRejected, `finish_reason "error"`, 3},
		`"finish_reason":"abort"`:                                                 {ErrRejected, "abort", 3},
		`"finish_reason":"insufficient_system_resource"`:                          {ErrRejected, "insufficient", 3},
		`"finish_reason":"error","error":{"code":502,"message":"Provider died."}`: {ErrRejected, "Provider died.", 3},
		`"finish_reason":"error","error":{"code":402,"message":"Pay."}`:           {ErrBudget, "Pay.", 1},
		`"finish_reason":"stop","error":"prompt is too long"`:                     {ErrTooLong, "prompt is too long", 1},
		`"text":"from another API"`:                                               {ErrRejected, "empty", 3},
	} {
		srv := modeltest.NewServer(t, modeltest.Response{Body: `{"choices":[{` + choice + `}]}`})
		_ = newRig(t, Config{}, srv).mustFail(tc.kind, tc.words)
		wantRequests(t, srv, tc.requests)
	}
	srv := modeltest.NewServer(t, modeltest.Response{FinishReason: "error"},
		modeltest.Response{Body: `{"error":null,"choices":[{"error":null,"message":{"content":"prompt is too long"}}]}`})
	if got := newRig(t, Config{}, srv).mustReply().Text; got != "prompt is too long" {
		t.Errorf("the retry gave %q", got)
	}
}

func TestServerThatRejectsEverything(t *testing.T) {
	for kind, response := range map[error]modeltest.Response{
		ErrConfig:      modeltest.Error(400, "bad template"),
		ErrUnavailable: {Body: `{"choices":[{"finish_reason":"error","error":"bad template"}]}`},
	} {
		var mended atomic.Bool
		srv := modeltest.NewServerFunc(t, func(modeltest.Request) modeltest.Response {
			if mended.Swap(false) {
				return modeltest.Text("hi")
			}
			return response
		})
		r := newRig(t, Config{}, srv)
		for range probeAfter - 1 {
			_ = r.mustFail(ErrRejected, "bad template")
		}
		for range 2 {
			_ = r.mustFail(kind, "bad template")
		}
		mended.Store(true)
		r.mustReply()
		_ = r.mustFail(ErrRejected)
		checkError(t, newRig(t, Config{}, srv).Probe(t.Context()), kind, "bad template")
	}
	small := newRig(t, Config{}, modeltest.NewServer(t, modeltest.Error(400, "maximum context length")))
	checkError(t, small.Probe(t.Context()), ErrConfig, "lower max_tokens")
}

func TestServerThatRejectsSomePrompts(t *testing.T) {
	srv := modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		if r.Prompt() == hello[0].Content {
			return modeltest.Error(400, "not that")
		}
		return modeltest.Text("OK")
	})
	r := newRig(t, Config{}, srv)
	for range 3 * probeAfter {
		_ = r.mustFail(ErrRejected, "not that")
	}
	wantRequests(t, srv, 3*probeAfter+2)
	if r.Spent().Tokens == 0 {
		t.Error("the probes were not charged to the budget")
	}
}

func TestRecoversFromBrokenConnections(t *testing.T) {
	srv := modeltest.NewServer(t,
		modeltest.Response{Drop: true},
		modeltest.Response{Header: header("Content-Length", "1000"), Body: `{"choi`},
		modeltest.Text("hi"),
	)
	if got := newRig(t, Config{}, srv).mustReply().Text; got != "hi" {
		t.Errorf("text = %q", got)
	}
}

func TestTimeoutCoversTheBody(t *testing.T) {
	r := newRig(t, Config{Timeout: 30 * time.Millisecond, MaxAttempts: 2}, modeltest.NewServer(t, modeltest.Response{Hang: true}))
	_ = r.mustFail(ErrUnavailable, "no reply in 30ms", "raise timeout")
	if len(r.time.waits) != 1 {
		t.Errorf("waits = %v, want one before the retry", r.time.waits)
	}
}

func TestResponseSizeIsBounded(t *testing.T) {
	srv := modeltest.NewServer(t, modeltest.Response{Body: strings.Repeat(" ", maxResponseBytes+1)})
	_ = newRig(t, Config{}, srv).mustFail(ErrRejected, "16 MiB")
	wantRequests(t, srv, 1)
}

func TestLibraryRefusalIsFinal(t *testing.T) {
	srv := modeltest.NewServer(t, modeltest.Text("hi"))
	_ = newRig(t, Config{Name: "davinci"}, srv).mustFail(ErrConfig, "chat model")
	wantRequests(t, srv, 0)
}

func TestTLSMistakesAreFinal(t *testing.T) {
	plain := modeltest.NewServer(t, modeltest.Text("hi"))
	_ = newRig(t, Config{BaseURL: strings.Replace(plain.URL, "http", "https", 1)}).mustFail(ErrConfig, "with http://")

	selfSigned := httptest.NewUnstartedServer(http.NotFoundHandler())
	selfSigned.Config.ErrorLog = log.New(io.Discard, "", 0)
	selfSigned.StartTLS()
	defer selfSigned.Close()
	_ = newRig(t, Config{BaseURL: selfSigned.URL}).mustFail(ErrConfig, "SSL_CERT_FILE")
}
