package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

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
	return model.Usage{}, process{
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
	server, err := serveTools(ctx, task.Tools)
	if err != nil {
		return err
	}
	defer server.close()
	var lastWords string
	stdout, err := openLog(task, p.name+"_stdout.log", p.onLine)
	if err != nil {
		return err
	}
	stderr, err := openLog(task, p.name+"_stderr.log", func(line string) {
		if line = strings.TrimSpace(line); line != "" {
			lastWords = ": " + clip(line, 300)
		}
	})
	if err != nil {
		return errors.Join(err, stdout.close())
	}

	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = task.Dir, strings.NewReader(p.stdin), stdout, stderr
	cmd.Env = slices.Concat(cmd.Environ(), p.env, server.env())
	err = sandbox.Run(ctx, cmd, sandbox.Limits{NoSandbox: true})
	logErr := errors.Join(stdout.close(), stderr.close())
	if err != nil {
		return fmt.Errorf("%w%s", err, lastWords)
	}
	return logErr
}

// A lineLog stores output by whole lines, so that no secret slips through in two pieces.
type lineLog struct {
	*io.PipeWriter
	done sync.WaitGroup
	err  error
}

func openLog(task Task, name string, onLine func(string)) (*lineLog, error) {
	file, err := os.Create(filepath.Join(task.LogDir, name))
	if err != nil {
		return nil, err
	}
	r, w := io.Pipe()
	log := &lineLog{PipeWriter: w}
	log.done.Go(func() {
		room := maxLogBytes
		eachLine(r, func(line string) {
			line = task.secrets.Hide(line)
			if onLine != nil {
				onLine(line)
			}
			if room -= len(line); room >= 0 && log.err == nil {
				_, log.err = file.WriteString(line)
			}
		})
		log.err = errors.Join(log.err, file.Close())
	})
	return log, nil
}

func (l *lineLog) close() error {
	_ = l.Close() // closing a pipe cannot fail
	l.done.Wait()
	return l.err
}

// eachLine reads to the end, and replaces a line that is too long by a note.
func eachLine(r io.Reader, use func(string)) {
	reader, skipping := bufio.NewReaderSize(r, maxLineBytes), false
	for {
		line, err := reader.ReadSlice('\n')
		tooLong := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case skipping:
		case tooLong:
			use("[a very long line is left out]\n")
		case len(line) > 0:
			use(string(line))
		}
		if skipping = tooLong; err != nil && !tooLong {
			return
		}
	}
}

// clip shortens text to about limit bytes, and makes it valid UTF-8.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = fmt.Sprintf("%s [%d more bytes]", text[:limit], len(text)-limit)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
