package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"branchflip/internal/project"
)

// An agent that is another program uses a tool by running toolCommand with the
// tool's name, which calls back over a socket. So the gate's settings and
// baseline stay in this process, and the agent needs leave to run nothing else.
const (
	toolCommand    = "branchflip harness agent "
	socketVariable = "BRANCHFLIP_AGENT_SOCKET"
)

// shellNote tells such an agent how.
func shellNote(tools []Tool) string {
	var b strings.Builder
	b.WriteString("\n## Tools\n\nRun these shell commands exactly as they are written. They can take minutes.\n\n")
	for _, tool := range tools {
		fmt.Fprintf(&b, "- `%s%s`: %s\n", toolCommand, tool.Name, tool.Description)
	}
	return b.String()
}

// serveTools returns the variables with which a program finds the tools. stop ends a running one, and waits for it.
func serveTools(ctx context.Context, tools []Tool) (env []string, stop func(), _ error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp("", "branchflip-") // private; holds the socket and a link to this program
	if err != nil {
		return nil, nil, err
	}
	socket := filepath.Join(dir, "socket")
	if err := os.Symlink(self, filepath.Join(dir, "branchflip")); err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%w: set TMPDIR to a directory with a short path", err), os.RemoveAll(dir))
	}
	var busy sync.Mutex // held while a tool runs
	mux := http.NewServeMux()
	for _, tool := range tools {
		mux.HandleFunc("POST /"+tool.Name, func(w http.ResponseWriter, r *http.Request) {
			busy.Lock()
			defer busy.Unlock()
			if r.Context().Err() != nil {
				return
			}
			text, err := tool.Run(r.Context(), "{}")
			if err != nil {
				w.WriteHeader(http.StatusUnprocessableEntity)
				text = err.Error()
			}
			_, _ = io.WriteString(w, text) // the agent may have given up
		})
	}
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{Handler: mux, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = server.Serve(listener) }() // until stop
	return []string{socketVariable + "=" + socket, "PATH=" + dir + ":" + os.Getenv("PATH")}, func() {
		cancel()
		_ = server.Close()
		busy.Lock()
		defer busy.Unlock()
		_ = os.RemoveAll(dir)
	}, nil
}

// CallTool is the agent's end. It writes the tool's answer, and returns an error unless all was well.
func CallTool(ctx context.Context, name string, out io.Writer) error {
	if name != BuildTool && name != CheckTool {
		return project.Usagef("unexpected argument %q: name a project with --project or --config", name)
	}
	socket := os.Getenv(socketVariable)
	if socket == "" {
		return errors.New("this command is for an agent that branchflip has started, and " + socketVariable + " is not set")
	}
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://branchflip/"+name, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("calling the branchflip that started this agent: %w", errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()
	if _, err := io.Copy(out, response.Body); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return errors.New("the " + name + " did not pass")
}
