package model

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"branchflip/internal/model/modeltest"
)

func header(pairs ...string) http.Header {
	h := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		h.Set(pair[0], pair[1])
	}
	return h
}

func TestRetryAfter(t *testing.T) {
	for name, tc := range map[string]struct {
		header http.Header
		want   time.Duration
	}{
		"seconds":        {header("Retry-After", "7"), 7 * time.Second},
		"fraction":       {header("Retry-After", "0.25"), 250 * time.Millisecond},
		"the longest":    {header("Retry-After", "120"), 2 * time.Minute},
		"ms comes first": {header("retry-after-ms", "1500", "Retry-After", "7"), 1500 * time.Millisecond},
		"bad ms":         {header("retry-after-ms", "soon", "Retry-After", "7"), 7 * time.Second},
		"date":           {header("Retry-After", "Tue, 01 Jan 2030 00:00:09 GMT", "Date", "unknown"), 9 * time.Second},
		"date, other clock": {
			header("Retry-After", "Sat, 01 Jan 2000 00:00:09 GMT", "Date", "Sat, 01 Jan 2000 00:00:04 GMT"), 5 * time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{}, modeltest.NewServer(t, modeltest.Response{Status: 429, Header: tc.header}, modeltest.Text("hi")))
			r.mustReply()
			if !slices.Equal(r.time.waits, []time.Duration{tc.want}) {
				t.Errorf("waits = %v, want %v", r.time.waits, tc.want)
			}
		})
	}
}

func TestLongRetryAfterHoldsEveryRequest(t *testing.T) {
	srv := modeltest.NewServer(t, modeltest.Response{Status: 429, Header: header("Retry-After", "600")}, modeltest.Text("hi"))
	r := newRig(t, Config{}, srv)
	_ = r.mustFail(ErrUnavailable, "10m0s", "429")
	_ = r.mustFail(ErrUnavailable, "10m0s")
	wantRequests(t, srv, 1)

	r.time.at = r.time.at.Add(9 * time.Minute)
	r.mustReply()
	if !slices.Equal(r.time.waits, []time.Duration{time.Minute}) {
		t.Errorf("waits = %v, want only the last minute", r.time.waits)
	}
}

func TestBackoff(t *testing.T) {
	r := newRig(t, Config{MaxAttempts: 7}, modeltest.NewServer(t, modeltest.Response{Status: 503, Header: header("Retry-After", "-1")}))
	_ = r.mustFail(ErrUnavailable)
	want := []time.Duration{500, 1000, 2000, 4000, 8000, 8000}
	if !slices.EqualFunc(r.time.waits, want, func(got, ms time.Duration) bool {
		return got <= ms*time.Millisecond && got >= ms*time.Millisecond*3/4
	}) {
		t.Errorf("waits = %v, want up to a quarter under %d ms", r.time.waits, want)
	}
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	var r *rig
	var until time.Time
	srv := modeltest.NewServerFunc(t, func(modeltest.Request) modeltest.Response {
		if r.time.now().Before(until) {
			return modeltest.Error(429, "Slow down.")
		}
		return modeltest.Text("hi")
	})
	r = newRig(t, Config{}, srv)
	until = r.time.now().Add(3 * time.Minute)
	r.mustReply()
	r.wantWarning("Slow down.")

	once := modeltest.NewServer(t, modeltest.Error(429, "Slow down."))
	_ = newRig(t, Config{MaxAttempts: 1}, once).mustFail(ErrUnavailable, "Slow down.")
	wantRequests(t, once, 1)
}

func TestShouldRetry(t *testing.T) {
	for _, tc := range []struct {
		response modeltest.Response
		value    string
		kind     error
		requests int
	}{
		{modeltest.Error(503, "x"), "false", ErrUnavailable, 1},
		{modeltest.Error(400, "x"), "true", ErrRejected, 3},
		{modeltest.Error(400, "maximum context length"), "true", ErrTooLong, 1},
		{modeltest.Error(429, "insufficient_quota"), "true", ErrBudget, 1},
	} {
		tc.response.Header = header("x-should-retry", tc.value)
		srv := modeltest.NewServer(t, tc.response)
		_ = newRig(t, Config{}, srv).mustFail(tc.kind)
		wantRequests(t, srv, tc.requests)
	}
}

func TestEndpointsTakeTurns(t *testing.T) {
	a, b := modeltest.NewServer(t, modeltest.Text("a")), modeltest.NewServer(t, modeltest.Text("b"))
	r := newRig(t, Config{}, a, b)
	for range 6 {
		r.mustReply()
	}
	wantRequests(t, a, 3)
	wantRequests(t, b, 3)
}

func TestFailover(t *testing.T) {
	for name, response := range map[string]modeltest.Response{
		"down":        {Drop: true},
		"limited":     {Status: 429, Header: header("Retry-After", "20")},
		"wrong model": modeltest.Error(404, "no such model"),
	} {
		t.Run(name, func(t *testing.T) {
			bad, good := modeltest.NewServer(t, response, modeltest.Text("back")), modeltest.NewServer(t, modeltest.Text("hi"))
			r := newRig(t, Config{MaxAttempts: 1}, bad, good)
			for range 4 {
				r.mustReply()
			}
			wantRequests(t, bad, 1)
			r.wantWarning("another endpoint")
			if len(r.time.waits) > 0 {
				t.Errorf("waited %v with a working endpoint", r.time.waits)
			}
			r.time.at = r.time.at.Add(shunFor)
			if got := r.mustReply().Text; got != "back" {
				t.Errorf("text = %q, want the recovered endpoint's", got)
			}
		})
	}
}

func TestEveryEndpointFails(t *testing.T) {
	server := func(status int, message string) *modeltest.Server {
		return modeltest.NewServer(t, modeltest.Error(status, message))
	}
	_ = newRig(t, Config{}, server(401, "x"), server(404, "x")).mustFail(ErrConfig, "all 2 endpoints")
	_ = newRig(t, Config{}, server(401, "x"), server(503, "x")).mustFail(ErrUnavailable, "503")

	spare := server(503, "x")
	_ = newRig(t, Config{}, server(400, "prompt is too long"), spare).mustFail(ErrTooLong)
	wantRequests(t, spare, 0)
}
