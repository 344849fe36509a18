package model

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	// A longer Retry-After is not waited for: the caller has better things to do.
	maxRetryAfter = 2 * time.Minute
	// An endpoint is asked again after this long, whatever it said, so that one
	// bad header cannot end a campaign's use of it.
	maxHold = time.Hour
	// Most rate limits are per minute. With the default retry_wait, this many waits last four to five.
	rateLimitWaits = 10
)

// retryAfter returns the wait that a response asks for, at most maxHold, or 0.
func retryAfter(h http.Header, now time.Time) time.Duration {
	if d, ok := parseWait(h.Get("Retry-After-Ms"), time.Millisecond); ok {
		return d
	}
	value := h.Get("Retry-After")
	if d, ok := parseWait(value, time.Second); ok {
		return d
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The date is by the server's clock, which need not agree with ours.
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), maxHold)
}

func parseWait(value string, unit time.Duration) (time.Duration, bool) {
	n, err := strconv.ParseFloat(value, 64)
	if err != nil || n < 0 || math.IsNaN(n) {
		return 0, false
	}
	return time.Duration(min(n*float64(unit), float64(maxHold))), true
}

// backoff returns the wait after the given number of failures: first, doubled
// up to four times, less up to a quarter so that requests do not retry in step.
func backoff(first time.Duration, failures int) time.Duration {
	return jitter(min(first, maxHold) << min(failures-1, 4))
}

// rateLimitWait is backoff for a rate limit that names no wait. It grows further.
func rateLimitWait(first time.Duration, refusals int) time.Duration {
	return jitter(min(min(first, maxHold)<<min(refusals, 7), maxRetryAfter))
}

func jitter(d time.Duration) time.Duration { return d - time.Duration(rand.Float64()*float64(d)/4) }

// A clock lets tests check waits without spending them.
type clock interface {
	now() time.Time
	sleep(ctx context.Context, d time.Duration) error
}

type wallClock struct{}

func (wallClock) now() time.Time { return time.Now() }

func (wallClock) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
