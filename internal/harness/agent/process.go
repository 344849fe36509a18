package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/model"
	"branchflip/internal/sandbox"
)

const (
	maxLogBytes  = 64 << 20
	maxLineBytes = 8 << 20
)

// A command is an agent that is any shell command. It runs as it was written, with
// the user's rights and environment, and reads its task on standard input.
type command struct {
	line string
	env  []string // added to ours
}

func (c command) Work(ctx context.Context, task Task) (model.Usage, error) {
	return model.Usage{Estimated: true}, process{
		name: "agent", argv: []string{"/bin/sh", "-c", c.line}, env: c.env,
		stdin: task.Instructions + shellNote(task.Tools) + "\n" + task.Request,
	}.run(ctx, task)
}

// A process is an agent that is another program.
type process struct {
	name   string // begins the names of its logs
	argv   []string
	env    []string // added to ours
	stdin  string
	onLine func(line string) // of standard output; may be nil
}

// run serves the task's tools to the program, and leaves none of its processes behind.
func (p process) run(ctx context.Context, task Task) error {
	toolsEnv, stop, err := serveTools(ctx, task.Tools)
	if err != nil {
		return err
	}
	defer stop()
	var lastLine string
	stdout, err := openLog(task, p.name+"_stdout.log", p.onLine)
	if err != nil {
		return err
	}
	stderr, err := openLog(task, p.name+"_stderr.log", func(line string) {
		if line = strings.TrimSpace(line); line != "" {
			lastLine = ": " + clip.Counted(line, 300)
		}
	})
	if err != nil {
		return errors.Join(err, stdout.close())
	}

	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = task.Dir, strings.NewReader(p.stdin), stdout, stderr
	cmd.Env = slices.Concat(cmd.Environ(), p.env, toolsEnv)
	err = sandbox.Run(ctx, cmd, sandbox.Limits{NoSandbox: true})
	logErr := errors.Join(stdout.close(), stderr.close())
	if err != nil {
		return fmt.Errorf("%w%s", err, lastLine)
	}
	return logErr
}

// A lineLog stores output by whole lines, so that no secret slips through in two pieces.
type lineLog struct {
	file    *os.File
	secrets sandbox.Secrets
	onLine  func(string) // may be nil
	line    []byte       // so far
	size    int
	err     error
}

func openLog(task Task, name string, onLine func(string)) (*lineLog, error) {
	file, err := os.Create(filepath.Join(task.LogDir, name))
	return &lineLog{file: file, secrets: task.secrets, onLine: onLine}, err
}

// Write never fails, since that would break the agent's pipe.
func (l *lineLog) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		if len(l.line) <= maxLineBytes {
			l.line = append(l.line, piece...)
		}
		if bytes.HasSuffix(piece, []byte("\n")) {
			l.endLine()
		}
	}
	return len(data), nil
}

func (l *lineLog) endLine() {
	line := "[a very long line is left out]\n"
	if len(l.line) <= maxLineBytes {
		line = l.secrets.Hide(string(l.line))
	}
	if l.line = l.line[:0]; l.onLine != nil && line != "" {
		l.onLine(line)
	}
	if l.size += len(line); l.size <= maxLogBytes && l.err == nil {
		_, l.err = l.file.WriteString(line)
	}
}

func (l *lineLog) close() error {
	l.endLine()
	return errors.Join(l.err, l.file.Close())
}
