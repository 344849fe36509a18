package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"branchflip/internal/campaign"
)

// statusDisplay keeps a campaign's status below its notes on a terminal, and
// elsewhere logs a line now and then.
type statusDisplay struct {
	mu     sync.Mutex
	lines  int // on the screen
	logged time.Time
}

// showStatus gives a job a display, which the caller must clear when the job has run.
func showStatus(job *campaign.Job) *statusDisplay {
	d, goOn := &statusDisplay{logged: time.Now()}, job.Status
	job.Notify, job.Status = d.note, func(stats campaign.Stats) bool {
		d.show(stats)
		return goOn == nil || goOn(stats)
	}
	return d
}

func (d *statusDisplay) show(s campaign.Stats) {
	d.mu.Lock()
	defer d.mu.Unlock()
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width < 2 || os.Getenv("TERM") == "dumb" {
		if time.Since(d.logged) >= time.Minute {
			d.logged = time.Now()
			notef("%s", s.Line())
		}
		return
	}
	lines := s.Lines()
	for i, line := range lines {
		runes := []rune(line) // a line that wrapped would not be erased
		lines[i] = string(runes[:min(len(runes), width-1)])
	}
	d.erase()
	notef("%s", strings.Join(lines, "\n"))
	d.lines = len(lines)
}

func (d *statusDisplay) erase() {
	if d.lines > 0 {
		_, _ = fmt.Fprintf(os.Stderr, "\r\x1b[%dA\x1b[J", d.lines)
	}
	d.lines = 0
}

func (d *statusDisplay) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.erase()
}

func (d *statusDisplay) note(message string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.erase(); !strings.HasPrefix(message, "warning: ") {
		message = "note: " + message
	}
	notef("%s", message)
}

func printCampaign(s campaign.Stats, results string) {
	printf("%s\n  results    %s\n", strings.Join(s.Lines(), "\n"), nearby(results))
	if s.Bugs > 0 {
		printf("  findings   %s\n", nearby(s.FindingsDir))
	}
	printf("\n%s\n", strings.Join(s.Asks.Table(), "\n"))
}
