package rewards

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	// maxHeldBytes bounds the bodies of all requests in progress. Each counts as
	// at least minBodyBytes, which bounds their number too.
	maxHeldBytes = 4 * MaxRequestBytes
	minBodyBytes = 64 << 10

	transferTimeout = time.Minute
	idleTimeout     = 2 * time.Minute
	shutdownGrace   = 25 * time.Second // within the 30 s that schedulers commonly allow
)

// ErrTokenNeeded reports a service that other machines could reach without a token.
var ErrTokenNeeded = errors.New("an address that is not loopback needs a bearer token")

// Listen opens a TCP address for a service with these options. An address that
// is not loopback is refused, before it is bound, unless they have a token.
func (o ServiceOptions) Listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; write the address as HOST:PORT", err)
	}
	if err := o.checkAddress(resolved); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address, or port 0 for any free one", err)
	}
	return listener, nil
}

func (o ServiceOptions) checkAddress(address net.Addr) error {
	if tcp, ok := address.(*net.TCPAddr); ok && !tcp.IP.IsLoopback() && o.Token == "" {
		return fmt.Errorf("%s: %w", address, ErrTokenNeeded)
	}
	return nil
}

// Serve answers requests until ctx ends, and then finishes those in progress.
func (s *Service) Serve(ctx context.Context, listener net.Listener) error {
	if err := s.options.checkAddress(listener.Addr()); err != nil {
		return err
	}
	server := &http.Server{
		Handler: s.routes(), ReadTimeout: transferTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: 64 << 10,
	}
	defer func() { _ = server.Close() }()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return fmt.Errorf("gave up on the requests in progress after %v: %w", shutdownGrace, err)
	}
	return nil
}

func (s *Service) routes() http.Handler {
	mux := http.NewServeMux()
	for route, explain := range map[string]bool{"POST /v1/score": false, "POST /v1/try": true} {
		handler := func(w http.ResponseWriter, r *http.Request) { s.handleScore(w, r, explain) }
		mux.Handle(route, s.metrics.instrument(s.guard(http.HandlerFunc(handler))))
	}
	mux.Handle("GET /metrics", s.guard(s.metrics.handler()))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	return mux
}

func (s *Service) guard(next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(s.options.Token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(token))
		switch {
		case r.Header.Get("Origin") != "":
			// Any web page can make a browser post to loopback.
			refuse(w, r, http.StatusForbidden, "requests from web pages are not served")
		case s.options.Token != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, r, http.StatusUnauthorized, "the bearer token is missing or wrong: send the one that the service was started with")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Service) handleScore(w http.ResponseWriter, r *http.Request, explain bool) {
	tooLarge := fmt.Sprintf("a request may have %d MiB: split it", MaxRequestBytes>>20)
	size := max(r.ContentLength, minBodyBytes)
	if r.ContentLength < 0 {
		size = MaxRequestBytes
	}
	if size > MaxRequestBytes {
		refuse(w, r, http.StatusRequestEntityTooLarge, tooLarge)
		return
	}
	if !s.bodyBytes.TryAcquire(size) {
		refuseAsBusy(w, r)
		return
	}
	defer s.bodyBytes.Release(size)

	request, err := parseRequest(http.MaxBytesReader(w, r.Body, MaxRequestBytes))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		refuse(w, r, http.StatusRequestEntityTooLarge, tooLarge)
		return
	case errors.Is(err, errTooManyItems):
		refuse(w, r, http.StatusRequestEntityTooLarge, err.Error())
		return
	case err != nil:
		refuse(w, r, http.StatusBadRequest, fmt.Sprintf(`%v; send {"items":[{"ground_truth":"...","response":"..."}]}`, err))
		return
	}
	count := int64(len(request.items))
	if !s.admit(count) {
		refuseAsBusy(w, r)
		return
	}
	results := s.scoreItems(r.Context(), request.items, cmp.Or(request.preset, s.options.Preset), explain)
	s.pending.Add(-count)
	if r.Context().Err() != nil {
		refuse(w, r, http.StatusServiceUnavailable, "the request was cut off")
		return
	}
	reply(w, http.StatusOK, map[string]any{"results": results})
}

// admit takes a request of any size if no other is pending, or it could never run.
func (s *Service) admit(items int64) bool {
	for {
		pending := s.pending.Load()
		if pending > 0 && pending+items > int64(s.options.MaxPending) {
			return false
		}
		if s.pending.CompareAndSwap(pending, pending+items) {
			return true
		}
	}
}

func refuseAsBusy(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Retry-After", "1")
	refuse(w, r, http.StatusTooManyRequests, "the service is busy: try again")
}

func refuse(w http.ResponseWriter, r *http.Request, status int, why string) {
	// A client that is still sending would see a reset and not the reason.
	_, _ = io.CopyN(io.Discard, r.Body, 2*MaxRequestBytes)
	reply(w, status, map[string]string{"error": why})
}

func reply(w http.ResponseWriter, status int, body any) {
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(transferTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}
