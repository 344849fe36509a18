package engines

import (
	"bytes"
	"regexp"
	"strconv"
)

// Progress is what a libFuzzer process last said of its work. It is zero before it has run its corpus.
type Progress struct {
	Executions, PerSecond int
	// Instrumented counts the binary's edges, or is 0 if that is not known.
	Instrumented int
	// Kept inputs each did something new, and have KeptBytes together.
	Kept, KeptBytes int
}

var (
	progressLine = regexp.MustCompile(`(?m)^#\d+\s.*? corp: (\d{1,9})/(\d{1,9})(b|Kb|Mb) .*?exec/s: (\d{1,9}) `)
	finalRate    = regexp.MustCompile(`(?m)^stat::average_exec_per_sec: +(\d{1,9})$`)
	countersLine = regexp.MustCompile(`(?m)^INFO: Loaded \d+ modules +\((\d{1,9}) inline 8-bit counters\)`)
	unitBytes    = map[string]int{"b": 1, "Kb": 1 << 10, "Mb": 1 << 20}
)

// ReadProgress returns the Progress of the latest process of the first job, from its log in Options.LogDir.
func ReadProgress(logDir string) Progress {
	return parseProgress(tail(logPath(logDir, jobName(0)), 0, keptOutput))
}

func parseProgress(log []byte) Progress {
	log = log[max(0, bytes.LastIndex(log, []byte("INFO: Seed: "))):]
	lines := progressLine.FindAllSubmatch(log, -1)
	if lines == nil {
		return Progress{}
	}
	last := lines[len(lines)-1]
	field := func(i int) int {
		n, _ := strconv.Atoi(string(last[i])) // the pattern has checked it
		return n
	}
	p := Progress{
		Executions: int(lastCount(executionsLine, log)), PerSecond: field(4), Instrumented: int(lastCount(countersLine, log)),
		Kept: field(1), KeptBytes: field(2) * unitBytes[string(last[3])],
	}
	if finalRate.Match(log) {
		p.PerSecond = int(lastCount(finalRate, log))
	}
	return p
}
