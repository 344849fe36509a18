package model

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"
)

// A fault is a failed attempt. It holds only redacted text and does not wrap
// its cause, whose message may quote a URL or a key.
type fault struct {
	kind   error // one of the package's Err values
	host   string
	detail string
	cure   string

	status int
	retry  bool          // the same endpoint may yet answer
	wait   time.Duration // from Retry-After
	// wantsNoReasoning reports that the model takes tools only with reasoning_effort none, if at all.
	wantsNoReasoning bool
	filtered         bool // a content filter stopped the request
	vague            bool // the response says no more than that the server failed
}

func (f *fault) Error() string {
	return fmt.Sprintf("%v: %s: %s; %s", f.kind, f.host, f.detail, f.cure)
}

func (f *fault) Unwrap() error { return f.kind }

// ofRequest reports whether the request, not the endpoint, was to blame, so
// that another endpoint would say the same.
func (f *fault) ofRequest() bool {
	return errors.Is(f.kind, ErrTooLong) || errors.Is(f.kind, ErrRejected)
}

const (
	cureKey    = "check the key in " + defaultKeyEnv + ", api_key_env, api_key_file or api_key_command"
	cureModel  = "check the model's name, that the server has it, and that base_url ends in /v1 or its equivalent"
	cureParam  = "check temperature, max_tokens, max_tokens_field and extra_body against what this model accepts"
	cureLength = "shorten the prompt, lower max_tokens, or serve the model with a longer context"
	cureQuota  = "the account has no credit or quota left: add some with the provider"
	cureDown   = "check that the server is running and has loaded the model"
	cureRate   = "try later, or lower concurrency"
	cureFinal  = "if other requests work, the server's log may say what it dislikes in this one"
	cureFilter = "a content filter stopped this request: ask again, relax the filter, or use another provider"
	cureBroken = "the server failed while it wrote the reply: see its log or its status page"
	cureTools  = "this model takes tools only with reasoning_effort none, or only through the Responses API, which branchflip " +
		"does not use: remove reasoning_effort from extra_body, or choose another model"
)

// Servers agree on neither codes nor the shape of an error, so these phrases
// are looked for anywhere in the body, in lower case.
var (
	tooLongPhrases = []string{
		"context_length_exceeded", "maximum context length", // OpenAI, Azure, vLLM, DeepSeek
		"context length is only", "'max_completion_tokens' is too large", "greater than max_model_len", // vLLM
		"longer than the maximum model length",                                            // vLLM
		"is longer than the model's context length", "exceeds the maximum allowed length", // SGLang, Together
		"exceeds the context window", "request too large for", // OpenAI; the second is beyond the account's tokens per minute
		"maximum prompt length", "reduce the length of the messages", "greater than the context length", // xAI, Groq, LM Studio
		"exceed_context_size_error", "exceeds the available context size", // llama.cpp
		"longer than the context length", "exceeds the context length", // Ollama
		"exceed context limit", "prompt is too long", // Anthropic
		"exceeds the maximum number of tokens allowed", // Gemini, Vertex AI
		"contextwindowexceedederror",                   // LiteLLM
	}
	filterPhrases = []string{
		"requires moderation", "input was flagged", "flagged_input", // OpenRouter
		`"content_filter"`, "content_policy_violation", "flagged as potentially violating", // Azure, OpenAI
		"contentpolicyviolationerror", // LiteLLM
	}
	toolPhrases  = []string{"tools with reasoning_effort are not supported", "set reasoning_effort to 'none'"}
	quotaPhrases = []string{"insufficient_quota", "budget_exceeded"}
	// The rest tell a 400 that every request will get from one about the prompt.
	keyPhrases   = []string{"invalid_api_key", "api_key_invalid", "api key not valid", "valid api key"}
	modelPhrases = []string{"model_not_found", "invalid model", "model not exist", "deploymentnotfound"}
	paramPhrases = []string{
		"unsupported_parameter", "unsupported_value", "unknown_parameter", "invalid_parameter_combination",
		"unrecognized request argument", "unsupportedparamserror", "does not support", "max_tokens is too large",
	}
)

// classify sorts a response that holds no reply.
func classify(status int, body []byte) fault {
	text := strings.ToLower(string(body) + "\n" + errorMessage(body))
	says := func(phrases []string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
	}
	switch {
	case says(filterPhrases): // first, since such a body quotes the prompt, which may hold any phrase
		return fault{kind: ErrRejected, cure: cureFilter, filtered: true}
	case says(toolPhrases):
		return fault{kind: ErrConfig, cure: cureTools, wantsNoReasoning: true}
	case status == http.StatusRequestEntityTooLarge || says(tooLongPhrases):
		return fault{kind: ErrTooLong, cure: cureLength}
	case status == http.StatusPaymentRequired || says(quotaPhrases):
		return fault{kind: ErrBudget, cure: cureQuota}
	case status == http.StatusTooManyRequests:
		return fault{kind: ErrUnavailable, cure: cureRate}
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status >= 500:
		return fault{kind: ErrUnavailable, cure: cureDown, vague: true}
	case status == http.StatusUnauthorized || status == http.StatusForbidden || says(keyPhrases):
		return fault{kind: ErrConfig, cure: cureKey}
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed || says(modelPhrases):
		return fault{kind: ErrConfig, cure: cureModel}
	case status == http.StatusUnprocessableEntity || says(paramPhrases):
		return fault{kind: ErrConfig, cure: cureParam}
	case status >= 400:
		return fault{kind: ErrRejected, cure: cureFinal}
	case status >= 300:
		return fault{kind: ErrConfig, cure: "if you trust the new address, put it in base_url"}
	case bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")):
		return fault{kind: ErrConfig, cure: "this is a web page: check that base_url ends in /v1 or its equivalent"}
	}
	return fault{kind: ErrUnavailable, cure: "a successful response held no reply: see the server's log"}
}

// errorMessage finds the sentence in an error body, or returns the whole body.
func errorMessage(body []byte) string {
	// Gemini wraps the error in an array.
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var nested openai.ErrorResponse
	if json.Unmarshal(body, &nested) == nil && nested.Error != nil && nested.Error.Message != "" {
		return nested.Error.Message
	}
	// Older vLLM has the fields at the top; others have only a string.
	var flat map[string]any
	if json.Unmarshal(body, &flat) == nil {
		for _, field := range []string{"message", "error", "detail"} {
			if s, _ := flat[field].(string); s != "" {
				return s
			}
		}
	}
	return string(body)
}

// errorStatus returns the HTTP status that an error body names, or 0. Gateways put it
// there when a request fails after they have sent their headers.
func errorStatus(body []byte) int {
	var response struct{ Error struct{ Code int } }
	if json.Unmarshal(body, &response) != nil || response.Error.Code < 400 || response.Error.Code > 599 {
		return 0
	}
	return response.Error.Code
}

func responseFault(resp *http.Response, body []byte, r redactor, now time.Time) *fault {
	status := resp.StatusCode
	if status == http.StatusOK {
		status = cmp.Or(errorStatus(body), status)
	}
	f := new(classify(status, body))
	f.status, f.detail = status, fmt.Sprintf("HTTP %d", resp.StatusCode)
	if to, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		f.detail += ": not following a redirect to " + r.quote(origin(to)+to.Path)
	} else if message := r.quote(errorMessage(body)); message != "" {
		f.detail += ": " + message
	}
	f.retry = errors.Is(f.kind, ErrUnavailable)
	switch strings.ToLower(resp.Header.Get("X-Should-Retry")) {
	case "false":
		f.retry = false
	case "true":
		f.retry = !errors.Is(f.kind, ErrTooLong) && !errors.Is(f.kind, ErrBudget)
	}
	if f.retry {
		f.wait = retryAfter(resp.Header, now)
	}
	return f
}

// The finish reasons, in lower case, of a reply that the model did not end itself.
var (
	filterReasons = []string{"content_filter", "refusal", "safety", "recitation", "prohibited_content"}
	errorReasons  = []string{"error", "abort", "aborted", "insufficient_system_resource"}
)

// choiceFault finds a failure in a response that has the status and the shape of a reply.
func choiceFault(choice rawChoice, action Action, r redactor) *fault {
	// Gemini adds its own reason after a colon.
	reason, _, _ := strings.Cut(strings.ToLower(action.FinishReason), ":")
	f := &fault{kind: ErrRejected, cure: cureBroken, retry: true}
	switch {
	case slices.Contains(filterReasons, reason):
		f.cure, f.filtered, f.retry = cureFilter, true, false
	case choice.errorBody != nil:
		// Only a cause that says more than "the server failed" is taken at its word.
		status := errorStatus(choice.errorBody)
		if named := classify(cmp.Or(status, http.StatusBadGateway), choice.errorBody); !named.vague {
			f = &named
			f.status, f.retry = status, errors.Is(f.kind, ErrUnavailable)
		}
	case slices.Contains(errorReasons, reason):
	case reason == "" && action.Text == "" && action.Reasoning == "" && len(action.Calls) == 0:
		f.cure = "the reply is empty and does not say why: see the server's log"
	default:
		return nil
	}
	f.detail = fmt.Sprintf("finish_reason %q", r.quote(action.FinishReason))
	if choice.errorBody != nil {
		f.detail += ": " + r.quote(errorMessage(choice.errorBody))
	}
	return f
}

// libraryFault sorts a request that go-openai would not send. It goes by the model's name alone.
func libraryFault(err error, r redactor) *fault {
	f := &fault{kind: ErrConfig, detail: "the request was not sent: " + r.quote(err.Error()), cure: cureParam}
	switch {
	case errors.Is(err, openai.ErrChatCompletionInvalidModel):
		f.cure = "choose a chat model"
	case errors.Is(err, openai.ErrReasoningToolsRequireResponses), errors.Is(err, openai.ErrReasoningEffortUnsupported):
		f.cure, f.wantsNoReasoning = cureTools, true
	}
	return f
}

// transportFault sorts an attempt that got no whole response.
func transportFault(err error, r redactor) *fault {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // the wrapper quotes the URL
	}
	f := &fault{kind: ErrConfig, detail: r.quote(err.Error())}
	_, badCert := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case badCert:
		f.cure = "check the host in base_url, or name your certificate authority's file in SSL_CERT_FILE"
	case errors.Is(err, http.ErrSchemeMismatch):
		f.cure = "begin base_url with http://"
	case errors.Is(err, errTooLarge):
		f.kind, f.cure = ErrRejected, "lower max_tokens, and check that the server honours max_tokens_field"
	default:
		f.kind, f.cure, f.retry = ErrUnavailable, cureDown, true
	}
	return f
}

// heldError explains why a request did not wait for an endpoint.
func heldError(r *route, held time.Duration) error {
	f := &fault{kind: ErrUnavailable, host: origin(r.base), cure: cureRate}
	f.detail = fmt.Sprintf("asked for no requests for %v", held.Round(time.Second))
	if last, ok := errors.AsType[*fault](r.err); ok {
		f.detail += " with " + last.detail
	}
	return f
}
