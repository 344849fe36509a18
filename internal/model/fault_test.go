package model

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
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
	"proxy body limit":  {413, `<html>too large</html>`, ErrTooLong, ""},

	"no quota":       {429, `{"error":{"message":"Pay.","code":"insufficient_quota"}}`, ErrBudget, "credit"},
	"empty balance":  {402, `{"error":{"message":"Insufficient Balance"}}`, ErrBudget, "credit"},
	"litellm budget": {400, `{"error":{"message":"x","type":"budget_exceeded"}}`, ErrBudget, ""},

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
			if errors.Is(tc.kind, ErrUnavailable) {
				wantRequests(t, srv, 3)
			} else {
				wantRequests(t, srv, 1)
			}
		})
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
