// Package modeltest provides a scripted OpenAI-compatible chat server for tests.
//
//	srv := modeltest.NewServer(t, modeltest.Error(503, "loading"), modeltest.Text("<answer>1</answer>"))
//	client, err := model.New(model.Config{Name: "m", BaseURL: srv.URL}, model.Options{})
package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A Request is a chat request that the server received.
type Request struct {
	URL      *url.URL
	Header   http.Header
	Model    string
	Messages []Message
	Body     map[string]any // every field, as encoding/json decodes it
}

// A Message is one turn of a request's conversation.
type Message struct{ Role, Content string }

// Prompt returns the content of all the messages, joined by newlines.
func (r Request) Prompt() string {
	parts := make([]string, len(r.Messages))
	for i, m := range r.Messages {
		parts[i] = m.Content
	}
	return strings.Join(parts, "\n")
}

// A Response is one step of a script. The zero value is an empty reply.
type Response struct {
	Text         string
	Reasoning    string
	Calls        []Call
	FinishReason string // default "stop", or "tool_calls"
	// The counts default to one token for every three bytes.
	PromptTokens, CompletionTokens int

	Status int // default 200
	Header http.Header
	Body   string // if set, sent in place of the reply described above

	Drop bool // close the connection without answering
	Hang bool // send the headers and a blank line, then nothing
}

// A Call asks for a tool. Arguments are sent as they are if a string, and else as JSON.
type Call struct {
	Tool      string
	Arguments any
}

// Calls returns a reply that asks for tools.
func Calls(calls ...Call) Response { return Response{Calls: calls} }

// Text returns a finished reply.
func Text(text string) Response { return Response{Text: text} }

// Truncated returns a reply that the output limit ended.
func Truncated(text string) Response { return Response{Text: text, FinishReason: "length"} }

// Error returns a failure in OpenAI's format.
func Error(status int, message string) Response {
	return Response{Status: status, Body: encode(object{"error": object{"message": message}})}
}

// A Server answers chat requests on the loopback interface until its test ends.
type Server struct {
	// URL is the base URL, ending in /v1. Any other prefix is served too.
	URL string

	respond func(n int, r Request) Response
	done    chan struct{}

	mu       sync.Mutex
	requests []Request
}

// NewServer starts a server that gives the responses in order and then repeats
// the last.
func NewServer(t testing.TB, script ...Response) *Server {
	t.Helper()
	if len(script) == 0 {
		t.Fatal("modeltest: the script is empty")
	}
	return start(t, func(n int, _ Request) Response { return script[min(n, len(script)-1)] })
}

// NewServerFunc starts a server that asks respond, possibly from several
// goroutines at once, for each response.
func NewServerFunc(t testing.TB, respond func(Request) Response) *Server {
	t.Helper()
	return start(t, func(_ int, r Request) Response { return respond(r) })
}

func start(t testing.TB, respond func(int, Request) Response) *Server {
	s := &Server{respond: respond, done: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = server.URL + "/v1"
	t.Cleanup(func() {
		close(s.done) // Close waits for hanging responses
		server.Close()
	})
	return s
}

// Requests returns the requests so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/chat/completions") {
		http.NotFound(w, r)
		return
	}
	req, err := decode(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	n := len(s.requests)
	s.requests = append(s.requests, req)
	s.mu.Unlock()

	resp := s.respond(n, req)
	if resp.Drop {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(cmp.Or(resp.Status, http.StatusOK))
	// Write errors are ignored: tests make clients hang up on purpose.
	if resp.Hang {
		_, _ = io.WriteString(w, "\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-r.Context().Done():
		case <-s.done:
		}
		return
	}
	_, _ = io.WriteString(w, resp.body(req))
}

func decode(r *http.Request) (Request, error) {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return Request{}, err
	}
	var chat struct {
		Model    string
		Messages []Message
	}
	if err := json.Unmarshal(data, &chat); err != nil {
		return Request{}, err
	}
	req := Request{URL: r.URL, Header: r.Header, Model: chat.Model, Messages: chat.Messages}
	err = json.Unmarshal(data, &req.Body)
	return req, err
}

func (r Response) body(req Request) string {
	if r.Body != "" || r.Status >= 300 {
		return r.Body
	}
	in := cmp.Or(r.PromptTokens, len(req.Prompt())/3+1)
	out := cmp.Or(r.CompletionTokens, (len(r.Text)+len(r.Reasoning))/3+1)
	message, finish := object{"role": "assistant", "content": r.Text, "reasoning": r.Reasoning}, "stop"
	if len(r.Calls) > 0 {
		message["tool_calls"], finish = r.toolCalls(len(req.Messages)), "tool_calls"
	}
	return encode(object{
		"object": "chat.completion",
		"model":  req.Model,
		"choices": []object{{
			"message":       message,
			"finish_reason": cmp.Or(r.FinishReason, finish),
		}},
		"usage": object{"prompt_tokens": in, "completion_tokens": out, "total_tokens": in + out},
	})
}

func (r Response) toolCalls(turn int) (calls []object) {
	for i, call := range r.Calls {
		arguments, ok := call.Arguments.(string)
		if !ok {
			arguments = encode(call.Arguments)
		}
		calls = append(calls, object{
			"id": fmt.Sprintf("t%dc%d", turn, i), "type": "function", "function": object{"name": call.Tool, "arguments": arguments},
		})
	}
	return calls
}

type object = map[string]any

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // only strings and numbers get here
	}
	return string(data)
}
