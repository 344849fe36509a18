package rewards

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"branchflip/internal/cctest"
	"branchflip/questions"
	"branchflip/runner"
)

// servedTarget is testdata/service.c, with the question that a '!' in second place answers.
type servedTarget struct {
	*runner.Target
	truth string
}

func openServedTarget(t *testing.T, name, program string) servedTarget {
	target, err := runner.Open(t.Context(), runner.Config{Name: name, Program: program, Workers: 1, Timeout: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(target.Close)
	set, err := questions.Build(t.Context(), target, []questions.Seed{questions.NewSeed("seed", []byte("ab"))}, questions.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	for q, err := range set.All() {
		if err == nil && q.Condition == "key == '!'" {
			return servedTarget{target, q.GroundTruth}
		}
	}
	t.Fatal("there is no question about the key")
	return servedTarget{}
}

func (s servedTarget) items(inputs ...string) (items []any) {
	for _, input := range inputs {
		items = append(items, map[string]string{"ground_truth": s.truth, "response": Format([]byte(input))})
	}
	return items
}

type runningService struct {
	*Service
	t    *testing.T
	url  string
	stop func() error
}

func startService(t *testing.T, options ServiceOptions, targets ...*runner.Target) *runningService {
	service, err := NewService(targets, options)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := options.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- service.Serve(ctx, listener) }()
	s := &runningService{service, t, "http://" + listener.Addr().String(), sync.OnceValue(func() error { cancel(); return <-done })}
	t.Cleanup(func() {
		if err := s.stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// send returns the status and the body, or 0 and the error.
func (s *runningService) send(ctx context.Context, method, path string, body io.Reader, header ...string) (int, string) {
	request, _ := http.NewRequestWithContext(ctx, method, s.url+path, body)
	if request.Close = true; header != nil {
		request.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func scoreBody(preset string, items []any) io.Reader {
	text, _ := json.Marshal(map[string]any{"preset": preset, "items": items})
	return bytes.NewReader(text)
}

func (s *runningService) score(preset string, items ...any) []map[string]any {
	status, text := s.send(s.t.Context(), "POST", "/v1/score", scoreBody(preset, items))
	var reply struct{ Results []map[string]any }
	if err := json.Unmarshal([]byte(text), &reply); err != nil || status != 200 || len(reply.Results) != len(items) {
		s.t.Errorf("status %d: %s", status, text)
		return make([]map[string]any, len(items))
	}
	return reply.Results
}

func (s *runningService) expectMetrics(lines ...string) {
	_, page := s.send(s.t.Context(), "GET", "/metrics", nil)
	for _, line := range lines {
		if !strings.Contains(page, "\nbranchflip_"+line+"\n") {
			s.t.Errorf("the metrics lack %s:\n%s", line, page)
		}
	}
}

func (s *runningService) awaitPending(items int64) {
	for deadline := time.Now().Add(time.Minute); s.pending.Load() != items; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%d items are pending, not %d", s.pending.Load(), items)
		}
	}
}

func TestService(t *testing.T) {
	program := cctest.Newest().Compile(t, "testdata/service.c", "-fsanitize=fuzzer")
	a, b := openServedTarget(t, "a", program), openServedTarget(t, "b", program)
	for name, test := range map[string]func(*testing.T, servedTarget, servedTarget){
		"order": testServiceOrder, "bad items": testServiceBadItems, "bad requests": testServiceBadRequests,
		"cache": testServiceCache, "hangs": testServiceHangs, "shutdown": testServiceShutdown, "access": testServiceAccess,
	} {
		t.Run(name, func(t *testing.T) { test(t, a, b) })
	}
}

func testServiceOrder(t *testing.T, a, b servedTarget) {
	crashed := make(chan string, 8)
	s := startService(t, ServiceOptions{OnCrash: func(target string, input []byte, crash *Crash) {
		crashed <- fmt.Sprint(target, " ", string(input), " ", crash.Stack)
	}}, a.Target, b.Target)
	results := s.score("", append(a.items("S!", "ab", "xy"), b.items("C.", "x!")...)...)
	for i, want := range []string{"2 inverted ok", "0 copied ok", "0.1 reached ok", "0.1 missed crash", "2 inverted ok"} {
		// Junk reaches the key too, so strict pays nothing for that.
		if got := fmt.Sprintf("%v %v %v", results[i]["score"], results[i]["status"], results[i]["outcome"]); got != want {
			t.Errorf("result %d is %s, want %s", i, got, want)
		}
	}
	if len(crashed) != 1 || <-crashed != "b C. [LLVMFuzzerTestOneInput]" {
		t.Error("the crash was not reported once")
	}
	s.expectMetrics(`answers_total{outcome="crash",status="missed",target="b"} 1`, "pending_items 0")
}

func testServiceBadItems(t *testing.T, a, b servedTarget) {
	s := startService(t, ServiceOptions{}, a.Target, b.Target)
	changed := func(old, replacement string) any {
		return servedTarget{truth: strings.Replace(a.truth, old, replacement, 1)}.items("x!")[0]
	}
	for want, item := range map[string]any{
		"needs the strings":       7,
		`"response"`:              map[string]any{"ground_truth": a.truth, "response": 7},
		"not one of branchflip's": changed("{", "["),
		`the target "c"`:          changed(`"target":"a"`, `"target":"c"`),
		"another build":           changed(`"function":"`, `"function":"x`),
	} {
		results := s.score("", a.items("x!")[0], item, b.items("x!")[0])
		if !strings.Contains(fmt.Sprint(results[1]["error"]), want) || len(results[1]) != 1 || results[0]["score"] != 2.0 || results[2]["score"] != 2.0 {
			t.Errorf("want only an error with %q in the middle: %v", want, results)
		}
	}
	s.expectMetrics("item_errors_total 5")
}

func testServiceBadRequests(t *testing.T, a, _ servedTarget) {
	s := startService(t, ServiceOptions{}, a.Target)
	for body, want := range map[string]int{
		"": 400, "[]": 400, "{}": 400, `{"items":{}}`: 400, `{"items":[`: 400, `{"items":[]}x`: 400, `{"items":[],"preset":"x"}`: 400,
		"{\"items\":[{\"response\":\"z\xe9\"}]}":                     400,
		`{"other":[1],"items":[]}`:                                   200,
		`{"items":[` + strings.Repeat("0,", MaxRequestItems) + "0]}": 413,
		strings.Repeat(" ", MaxRequestBytes+1):                       413,
	} {
		if status, text := s.send(t.Context(), "POST", "/v1/score", strings.NewReader(body)); status != want || want != 200 && !strings.Contains(text, `"error"`) {
			t.Errorf("%.30q: status %d, want %d: %s", body, status, want, text)
		}
	}
	unsized := io.MultiReader(strings.NewReader(`{"x":"` + strings.Repeat("x", MaxRequestBytes)))
	if status, text := s.send(t.Context(), "POST", "/v1/score", unsized); status != 413 {
		t.Errorf("a chunked body: status %d: %s", status, text)
	}
}

func testServiceCache(t *testing.T, a, _ servedTarget) {
	s := startService(t, ServiceOptions{CacheSize: 3}, a.Target)
	flaky := false
	for n := 0; !flaky && n < 500; n++ {
		before := s.cache.Len()
		if flaky = s.score("", a.items(fmt.Sprint("F!", n))...)[0]["flaky"] == true; flaky && s.cache.Len() != before {
			t.Error("a flaky result was cached")
		}
		s.cache.Purge()
	}
	if !flaky {
		t.Fatal("no answer was flaky")
	}
	s.score("", a.items("xy")...)
	s.score("", map[string]string{"ground_truth": a.truth, "response": "<think>So.</think><answer>xy</answer>"})
	if result := s.score("classic", a.items("xy")...)[0]; result["score"] != 1.0 {
		t.Errorf("classic gives %v", result)
	}
	s.score("", a.items("x1", "x2", "x3", "x4")...)
	s.expectMetrics("cache_hits_total 1", "cache_entries 3", `flaky_answers_total{target="a"} 1`)
}

// The hanging answers outlast the test, so whatever waits for them fails it.
func testServiceHangs(t *testing.T, a, _ servedTarget) {
	s := startService(t, ServiceOptions{MaxPending: 41}, a.Target)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	go s.send(ctx, "POST", "/v1/score", scoreBody("", a.items(strings.Fields(strings.Repeat("H. ", 40))...)))
	s.awaitPending(40)
	for _, input := range []string{"S!", "x!"} {
		if result := s.score("", a.items(input)...)[0]; result["score"] != 2.0 {
			t.Errorf("beside the hangs: %v", result)
		}
	}
	busy := httptest.NewRecorder()
	s.routes().ServeHTTP(busy, httptest.NewRequest("POST", "/v1/score", scoreBody("", a.items("x1", "x2"))))
	if busy.Code != 429 || busy.Header().Get("Retry-After") == "" {
		t.Errorf("over the limit: status %d, %v", busy.Code, busy.Header())
	}
	leave()
	s.awaitPending(0)
	s.score("", a.items(strings.Fields(strings.Repeat("x! ", 50))...)...)
}

func testServiceShutdown(t *testing.T, a, _ servedTarget) {
	s := startService(t, ServiceOptions{}, a.Target)
	results := make(chan []map[string]any)
	go func() { results <- s.score("", a.items("S!", "S!1", "S!2")...) }()
	s.awaitPending(3)
	if err := s.stop(); err != nil {
		t.Error(err)
	}
	if got := <-results; got[2]["score"] != 2.0 {
		t.Errorf("the request in progress got %v", got)
	}
}

func testServiceAccess(t *testing.T, a, _ servedTarget) {
	s := startService(t, ServiceOptions{Token: "secret"}, a.Target)
	for _, c := range []struct {
		method, path, key, value string
		want                     int
	}{
		{"GET", "/healthz", "Accept", "*/*", 200},
		{"GET", "/metrics", "Accept", "*/*", 401},
		{"POST", "/v1/score", "Authorization", "Bearer secre", 401},
		{"POST", "/v1/score", "Authorization", "Basic secret", 401},
		{"POST", "/v1/score", "Authorization", "Bearer secret", 200},
		{"POST", "/v1/score", "Origin", "null", 403},
		{"GET", "/v1/score", "Authorization", "Bearer secret", 405},
	} {
		if status, text := s.send(t.Context(), c.method, c.path, scoreBody("", a.items("x!")), c.key, c.value); status != c.want {
			t.Errorf("%+v: status %d: %s", c, status, text)
		}
	}
	everywhere := &net.TCPAddr{Port: 1}
	if !errors.Is(ServiceOptions{}.checkAddress(everywhere), ErrTokenNeeded) || s.options.checkAddress(everywhere) != nil {
		t.Error("all interfaces must need a token, and only that")
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add(`{"items":[{"ground_truth":"a","response":"b"},7,{"response":[]}],"preset":"classic","x":{}}`)
	f.Add(`{"items":[]} `)
	f.Fuzz(func(t *testing.T, body string) {
		request, err := parseRequest(strings.NewReader(body))
		if err != nil {
			return
		}
		var fields map[string]json.RawMessage
		var items []json.RawMessage
		if json.Unmarshal([]byte(body), &fields) == nil && (json.Unmarshal(fields["items"], &items) != nil || len(items) != len(request.items)) {
			t.Errorf("read %d items of %d", len(request.items), len(items))
		}
	})
}
