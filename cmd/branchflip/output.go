package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"branchflip/internal/project"
	"branchflip/internal/store"
)

// notef prints a line for the user, not data, on standard error.
func notef(format string, args ...any) {
	_, _ = fmt.Fprintln(os.Stderr, printable(fmt.Sprintf(format, args...)))
}

// note is notef for a line that a job has worded.
func note(line string) { notef("%s", line) }

func noteWarnings(warnings []string) {
	for _, warning := range warnings {
		notef("warning: %s", warning)
	}
}

// printf prints part of a report on standard output.
func printf(format string, args ...any) {
	_, _ = io.WriteString(os.Stdout, printable(fmt.Sprintf(format, args...)))
}

// printable keeps seeds, file names and replies from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

func printJSON(value any) error { return store.EncodeJSON(os.Stdout, value) }

// writeTable aligns the columns of some lines, whose cells are separated by tabs.
func writeTable(w io.Writer, lines string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, printable(lines))
	return cmp.Or(err, table.Flush())
}

// writeOutput writes a whole file, or to standard output if path is "" or "-".
func writeOutput(path string, write func(io.Writer) error) error {
	if path != "" && path != "-" {
		return store.Write(path, write)
	}
	return store.Buffered(os.Stdout, write)
}

// openInput opens a file, or standard input if path is "-".
func openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

// progress shows a bar for each stage of some work, on a terminal only.
type progress struct {
	stage string
	bar   *progressbar.ProgressBar
}

// update moves the bar. A total of -1 means that it is not known.
func (p *progress) update(stage string, done, total int) {
	if stage != p.stage {
		p.clear()
		if p.stage = stage; term.IsTerminal(int(os.Stderr.Fd())) {
			p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(stage),
				progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
				progressbar.OptionSetWidth(30), progressbar.OptionSetSpinnerChangeInterval(0))
		}
	}
	if p.bar != nil {
		_ = p.bar.Set(done) // a bar that cannot be drawn is no failure
	}
	if done == total {
		p.clear()
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	*p = progress{}
}

var counted = project.Counted
