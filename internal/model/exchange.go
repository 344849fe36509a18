package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sashabaranov/go-openai"
)

// maxResponseBytes is far above the longest reply, even with every byte escaped.
const maxResponseBytes = 16 << 20

var errTooLarge = fmt.Errorf("the response is larger than %d MiB", maxResponseBytes>>20)

func newHTTPClient(concurrency int) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment,
			// A host that is switched off should not cost a whole timeout.
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: concurrency,
			IdleConnTimeout:     time.Minute,
		},
		// By default net/http takes Authorization to other ports and subdomains,
		// and Azure's api-key header and the prompt anywhere.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if origin(next.URL) != origin(via[0].URL) || next.Method != http.MethodPost || len(via) > 3 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// An exchange is one HTTP request and its response. It serves as go-openai's
// HTTP client, to send the fields that the library cannot and to keep the parts
// of the response that it drops.
type exchange struct {
	client *Client
	base   *url.URL
	key    string
	prompt prompt
	// effort is the reasoning_effort of a request with tools, or "".
	effort string

	begun bool           // go-openai did not refuse the request
	sent  atomic.Bool    // the server got the whole request
	resp  *http.Response // set once the headers have arrived
	body  []byte
	read  bool // body is complete
}

// bodyFields returns the fields to add to every request. The temperature is
// among them because go-openai omits a zero, and the output limit because the
// library refuses some by the model's name alone, whatever the server.
func (c Config) bodyFields(p prompt) map[string]any {
	fields := map[string]any{c.MaxTokensField: c.limitOf(p)}
	maps.Copy(fields, c.ExtraBody)
	if c.Temperature != nil {
		fields["temperature"] = *c.Temperature
	}
	return fields
}

func (c Config) limitOf(p prompt) int { return cmp.Or(p.limit, c.MaxTokens) }

// run makes the attempt. Even if it fails, the Spend is what it may have cost.
func (x *exchange) run(ctx context.Context) (Action, Spend, *fault) {
	cfg, p := x.client.cfg, x.prompt
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	response, err := x.api().CreateChatCompletion(ctx, p.request(cfg.Model, x.effort))

	r := newRedactor(append(urlSecrets(x.base), x.key)...)
	if err == nil && len(response.Choices) > 0 {
		raw := decodeChoice(x.body)
		reply := decodeReply(response, raw, p.texts())
		reply.Text, reply.Reasoning = r.Hide(reply.Text), r.Hide(reply.Reasoning)
		reply.FinishReason = r.Hide(reply.FinishReason)
		reply.Usage = cfg.priced(reply.Usage)
		action := Action{reply, p.decodeCalls(response.Choices[0].Message.ToolCalls, r), raw.echo}
		f := choiceFault(raw, action, r)
		if f != nil {
			f.host = origin(x.base)
		}
		return action, reply.Usage.spend(), f
	}

	var f *fault
	switch {
	case !x.begun:
		f = libraryFault(err, r)
	case x.read:
		f = responseFault(x.resp, x.body, r, x.client.clock.now())
	case ctx.Err() != nil:
		f = &fault{
			kind: ErrUnavailable, retry: true,
			detail: fmt.Sprintf("no reply in %v", cfg.Timeout),
			cure:   "raise timeout, or lower concurrency or max_tokens",
		}
	default:
		f = transportFault(err, r)
	}
	f.host = origin(x.base)
	lost := decodeUsage(response.Usage)
	if x.abandoned(ctx) {
		lost = Usage{PromptTokens: likelyPromptTokens(p.texts()), CompletionTokens: cfg.limitOf(p)}
	}
	return Action{}, cfg.priced(lost).spend(), f
}

// abandoned reports whether the server may have generated, and billed, a reply
// that never arrived.
func (x *exchange) abandoned(ctx context.Context) bool {
	if x.resp != nil {
		return !x.read && x.resp.StatusCode/100 == 2
	}
	return x.sent.Load() && ctx.Err() != nil
}

// api returns a client for this exchange alone, since go-openai fixes the key
// when a client is made and keys expire.
func (x *exchange) api() *openai.Client {
	cfg := x.client.cfg
	api := openai.DefaultConfig(x.key)
	if cfg.APIVersion != "" {
		api.APIType, api.APIVersion = openai.APITypeAzure, cfg.APIVersion
		api.AzureModelMapperFunc = url.PathEscape
		// An Entra token is a JWT, and goes in a different header from a key.
		if strings.HasPrefix(x.key, "eyJ") && strings.Count(x.key, ".") == 2 {
			api.APIType = openai.APITypeAzureAD
		}
	}
	api.BaseURL = cfg.apiRoot(x.base)
	api.HTTPClient = x
	return openai.NewClientWithConfig(api)
}

// Do implements [openai.HTTPDoer].
func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	x.begun = true
	body, err := editBody(req.Body, x.client.cfg.bodyFields(x.prompt), x.prompt.turns)
	if err != nil {
		return nil, err
	}
	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { x.sent.Store(info.Err == nil) },
	})
	target, query := *req.URL, x.base.Query()
	maps.Copy(query, target.Query())
	target.User, target.RawQuery = x.base.User, query.Encode()
	edited, err := http.NewRequestWithContext(ctx, req.Method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	edited.Header = req.Header

	resp, err := x.client.http.Do(edited)
	if err != nil {
		return nil, err
	}
	x.resp = resp
	x.body, err = io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes+1))
	_ = resp.Body.Close()
	switch {
	case resp.StatusCode/100 != 2:
		// The status is enough to go on, however the body ended.
	case err != nil:
		return nil, err
	case len(x.body) > maxResponseBytes:
		return nil, errTooLarge
	}
	x.read = true
	resp.Body = io.NopCloser(bytes.NewReader(x.body))
	return resp, nil
}

func editBody(r io.Reader, fields map[string]any, turns []Turn) ([]byte, error) {
	var body map[string]any
	if err := json.NewDecoder(r).Decode(&body); err != nil {
		return nil, err
	}
	messages, ok := body["messages"].([]any)
	if !ok || len(messages) != len(turns) {
		return nil, errors.New("go-openai did not encode the messages")
	}
	for i, m := range messages {
		if m, ok := m.(map[string]any); ok {
			// The library omits empty content, which servers refuse; it arises when a
			// conversation carries on after an empty reply.
			m["content"] = turns[i].Content
			turns[i].echo.addTo(m)
		}
	}
	maps.Copy(body, fields)
	return json.Marshal(body)
}

// decodeReply takes the first choice of a response.
func decodeReply(response openai.ChatCompletionResponse, raw rawChoice, prompt []Message) Reply {
	choice := response.Choices[0]
	reply := Reply{
		Text:         choice.Message.Content,
		Reasoning:    cmp.Or(choice.Message.ReasoningContent, raw.reasoning),
		FinishReason: string(choice.FinishReason),
		Truncated:    choice.FinishReason == openai.FinishReasonLength || choice.FinishReason == "model_length", // Mistral's
		Usage:        decodeUsage(response.Usage),
	}
	for _, part := range choice.Message.MultiContent {
		reply.Text += part.Text
	}
	if reply.Usage.Tokens() == 0 {
		reply.Usage = Usage{
			PromptTokens:     likelyPromptTokens(prompt),
			CompletionTokens: likelyTokens(reply.Text) + likelyTokens(reply.Reasoning),
			Estimated:        true,
		}
		for _, call := range choice.Message.ToolCalls {
			reply.Usage.CompletionTokens += likelyTokens(call.Function.Name + call.Function.Arguments)
		}
	}
	// vLLM files everything as reasoning if the model never closes its think tag.
	if strings.TrimSpace(reply.Text) == "" && choice.FinishReason == openai.FinishReasonStop {
		reply.Text = cmp.Or(reply.Reasoning, reply.Text)
	}
	return reply
}

// decodeUsage clamps the counts, so that no response can refund the budget.
func decodeUsage(in openai.Usage) Usage {
	clamp := func(n, most int) int { return min(max(n, 0), most) }
	u := Usage{PromptTokens: clamp(in.PromptTokens, maxTokenCount)}
	// Tokens that appear only in the total are hidden reasoning, billed as output.
	u.CompletionTokens = max(clamp(in.CompletionTokens, maxTokenCount), clamp(in.TotalTokens, maxTokenCount)-u.PromptTokens)
	if d := in.PromptTokensDetails; d != nil {
		u.CachedTokens = clamp(d.CachedTokens, u.PromptTokens)
	}
	if d := in.CompletionTokensDetails; d != nil {
		u.ReasoningTokens = clamp(d.ReasoningTokens, u.CompletionTokens)
	}
	return u
}
