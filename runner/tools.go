package runner

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

// Limits bound a command that RunContained runs, together with all its descendants.
type Limits struct {
	// Read has what it may read and execute, besides /usr and what tools need of /etc, /dev and /proc.
	Read []string
	// Write has the directories that it may also change. It can make symbolic links
	// there, so read what it leaves through an os.Root. Point $HOME and $TMPDIR into one.
	Write []string
	// Network allows IP sockets, to any address. Local sockets are never allowed.
	Network bool
	// NoSandbox keeps only the limits below.
	NoSandbox bool

	Timeout  time.Duration // by the clock; 0 is no limit
	MemoryMB int           // resident in all processes together; 0 is no limit
	FileMB   int           // the size of each file; 0 is no limit
}

// The errors of RunContained for a command that it had to stop.
var (
	ErrTimeLimit    = errors.New("it ran out of time")
	ErrMemoryLimit  = errors.New("it ran out of memory")
	ErrProcessLimit = errors.New("it started too many processes")
)

// RunContained runs a tool, such as a build script or a coding agent, and returns as cmd.Run does.
// Make cmd with exec.Command; its environment is cmd.Env alone. When it exits, breaks a limit or the
// context ends, every process that it started is sent SIGTERM, and SIGKILL two seconds later.
func RunContained(ctx context.Context, cmd *exec.Cmd, limits Limits) error {
	return errors.ErrUnsupported
}
