package report

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"branchflip/internal/project"
)

// Listen opens a loopback address. With orAnother, it takes any free port if that one is in use.
func Listen(address string, orAnother bool) (net.Listener, error) {
	if host, _, err := net.SplitHostPort(address); err != nil || !isLoopback(host) {
		return nil, project.Usagef("%q: a report is served only on loopback, such as 127.0.0.1:8643; "+
			"to share a report, write it with -o or forward the port with ssh -L", address)
	}
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) && orAnother {
		return Listen("127.0.0.1:0", false)
	} else if err != nil {
		return nil, fmt.Errorf("%w; choose another port with --listen", err)
	}
	return listener, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// Serve serves the report, which follows the results as they grow, until ctx ends.
func (r *Report) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: r.handler(), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// dataPath matches what dataName makes. A request names values, and never a file.
var dataPath = regexp.MustCompile(`^/` + dataDir + `/(\d{1,9})/([a-z]+)-(\d{1,9})\.js$`)

// sitePath is that of the data file that tells an open page of the parts that there are now.
const sitePath = "/" + dataDir + "/site.js"

func (r *Report) handler() http.Handler {
	server, pagePolicy := rand.Text(), policy()
	describe := func() site { return site{Name: r.name, Parts: r.search(), Server: server, Policy: pagePolicy} }
	headers := map[string]string{
		"Content-Security-Policy": pagePolicy + "; frame-ancestors 'none'",
		// Another site's page must not load a data file as a script of its own.
		"Cross-Origin-Resource-Policy": "same-origin",
		"X-Content-Type-Options":       "nosniff",
		"Referrer-Policy":              "no-referrer",
		"Cache-Control":                "no-store",
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		switch match := dataPath.FindStringSubmatch(request.URL.Path); {
		case !isLoopback((&url.URL{Host: request.Host}).Hostname()): // a name that some site has pointed at this machine
			http.Error(w, "Open this report as localhost or 127.0.0.1.", http.StatusForbidden)
		case request.Method != http.MethodGet && request.Method != http.MethodHead:
			http.Error(w, "A report can only be read.", http.StatusMethodNotAllowed)
		case request.URL.Path == "/" || request.URL.Path == "/"+IndexName:
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			_ = writePage(w, map[string]any{"site": describe()}) // the browser has gone
		case request.URL.Path == sitePath:
			data, _ := dataFile(describe()) // it has only names
			writeScript(w, data)
		case match != nil:
			part, _ := strconv.Atoi(match[1])
			i, _ := strconv.Atoi(match[3])
			r.serveData(w, part, match[2], i)
		default:
			writeNotFound(w)
		}
	})
}

func (r *Report) serveData(w http.ResponseWriter, part int, name string, i int) {
	var data []byte
	var err error
	if parts := r.known(); part < len(parts) {
		data, err = parts[part].file(name, i)
	}
	if err != nil { // a browser runs no script that comes with an error status
		data, _ = dataFile(failure(err))
	}
	if data == nil {
		writeNotFound(w)
		return
	}
	writeScript(w, data)
}

func writeScript(w http.ResponseWriter, data []byte) {
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	_, _ = w.Write(data)
}

// writeNotFound writes the page with no site in it, which is how its script knows to say so.
func writeNotFound(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusNotFound)
	_ = writePage(w, map[string]any{}) // the browser has gone
}

// file returns a data file, or nil if there is none such.
func (p *part) file(name string, i int) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	all, err := p.list()
	if err != nil {
		return nil, err
	}
	for _, res := range all {
		if res.name == name && i < res.count {
			return res.file(i)
		}
	}
	return nil, nil
}
