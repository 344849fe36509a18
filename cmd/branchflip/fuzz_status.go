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
			notef("%s", statusLine(s))
		}
		return
	}
	lines := statusLines(s)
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
	d.erase()
	notef("note: %s", message)
}

func elapsed(s campaign.Stats) time.Duration { return time.Duration(s.Seconds) * time.Second }

func statusLine(s campaign.Stats) string {
	if s.Model == "" {
		return fmt.Sprintf("%s, %v: %s, %s, %s in the corpus, %s",
			s.Target, elapsed(s), counted(int(*s.Executions), "execution"), counted(s.Edges, "edge"), counted(s.Inputs, "input"), counted(s.Bugs, "bug"))
	}
	return fmt.Sprintf("%v: %d outcomes, %d asks, %d solved, %d bugs; %s", elapsed(s), s.Coverage.Total, s.Asked, s.Answered, s.Bugs, s.State)
}

func statusLines(s campaign.Stats) []string {
	if s.Model == "" {
		return []string{statusLine(s)}
	}
	fuzzer, kept := counted(s.Inputs, "input")+" measured", "an unknown number"
	if s.Backlog > 0 {
		fuzzer += fmt.Sprintf(", %d to go", s.Backlog)
	}
	if s.Executions != nil {
		fuzzer += fmt.Sprintf(", %d executions", *s.Executions)
	}
	if s.Kept != nil {
		kept = fmt.Sprint(*s.Kept)
	}
	lines := []string{
		fmt.Sprintf("%s with %s, %v: %s", s.Target, s.Model, elapsed(s), s.State),
		fmt.Sprintf("  coverage   %d branch outcomes: seeds %d, fuzzer %d, answers %d", s.Coverage.Total, s.Coverage.Seeds, s.Coverage.Fuzzer, s.Coverage.Model),
		"  fuzzer     " + fuzzer,
		fmt.Sprintf("  questions  %d asked in %d asks, %d solved (%d on a repeat)", s.Questions(), s.Asked, s.Answered, s.Reanswered),
		fmt.Sprintf("  new seeds  %d offered; the fuzzer read %d and kept %s", s.Offered, s.Read, kept),
		fmt.Sprintf("  bugs       %d", s.Bugs),
	}
	if s.Unreproduced > 0 {
		lines[len(lines)-1] += fmt.Sprintf(", and %d crashes or timeouts that did not recur", s.Unreproduced)
	}
	if s.Spent.Cost > 0 {
		lines = append(lines, fmt.Sprintf("  spent      %d tokens, costing %.4f", s.Spent.Tokens, s.Spent.Cost))
	} else if s.Spent.Tokens > 0 {
		lines = append(lines, fmt.Sprintf("  spent      %d tokens", s.Spent.Tokens))
	}
	return lines
}

func printCampaign(s campaign.Stats, results string) {
	printf("%s\n  results    %s\n", strings.Join(statusLines(s), "\n"), nearby(results))
	if s.Bugs > 0 {
		printf("  findings   %s\n", nearby(s.FindingsDir))
	}
}
