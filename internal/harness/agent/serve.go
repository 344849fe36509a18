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

type toolServer struct {
	dir  string // private; holds the socket and a link to this program
	http http.Server
	stop context.CancelFunc
	busy sync.Mutex // held while a tool runs
}

func serveTools(ctx context.Context, tools []Tool) (*toolServer, error) {
	dir, err := os.MkdirTemp("", "branchflip-")
	if err != nil {
		return nil, err
	}
	s := &toolServer{dir: dir}
	listener, err := s.listen()
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	mux := http.NewServeMux()
	for _, tool := range tools {
		mux.HandleFunc("POST /"+tool.Name, func(w http.ResponseWriter, r *http.Request) {
			s.busy.Lock()
			defer s.busy.Unlock()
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
	ctx, s.stop = context.WithCancel(ctx)
	s.http.Handler, s.http.BaseContext = mux, func(net.Listener) context.Context { return ctx }
	go func() { _ = s.http.Serve(listener) }() // until close
	return s, nil
}

func (s *toolServer) socket() string { return filepath.Join(s.dir, "socket") }

func (s *toolServer) listen() (net.Listener, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.Symlink(self, filepath.Join(s.dir, "branchflip")); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", s.socket())
	if err != nil {
		return nil, fmt.Errorf("%w: set TMPDIR to a directory with a short path", err)
	}
	return listener, nil
}

func (s *toolServer) env() []string {
	return []string{socketVariable + "=" + s.socket(), "PATH=" + s.dir + ":" + os.Getenv("PATH")}
}

// close stops a running tool and waits for it.
func (s *toolServer) close() {
	s.stop()
	_ = s.http.Close()
	s.busy.Lock()
	defer s.busy.Unlock()
	_ = os.RemoveAll(s.dir)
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
