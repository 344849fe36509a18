package findings

import (
	"errors"
	"strings"
	"testing"
)

func TestWhichOptionsMayHideABug(t *testing.T) {
	usual := Options{TimeoutSeconds: 10, MemoryMB: 2048, MallocMB: 2048}
	with := func(change func(*Options)) *Options {
		o := usual
		change(&o)
		return &o
	}
	longer, recovering := with(func(o *Options) { o.TimeoutSeconds = 0 }), with(func(o *Options) { o.Others = map[string]string{"halt_on_error": "0"} })
	const command = "UBSAN_OPTIONS=halt_on_error=1 /t -timeout=10 @@"
	for name, c := range map[string]struct {
		kind     string
		was, now *Options
		want     string
	}{
		"no change":                     {Timeout, &usual, &usual, ""},
		"a shorter timeout":             {Timeout, longer, &usual, ""},
		"no timeout":                    {Timeout, &usual, longer, "shorter timeout"},
		"no timeout, and another kind":  {Abort, &usual, longer, ""},
		"more for one allocation":       {OutOfMemory, &usual, with(func(o *Options) { o.MallocMB = 4096 }), "memory limit"},
		"its sanitizer is gone":         {"integer-overflow", &usual, with(func(o *Options) { o.Sanitizers = []string{"address"} }), "no undefined sanitizer"},
		"an option is gone":             {Abort, recovering, &usual, "halt_on_error"},
		"only a command, and no change": {OutOfMemory, nil, with(func(o *Options) { o.Others = map[string]string{"env": DigestMark + "00"} }), ""},
		"only a command, and a timeout": {Timeout, nil, longer, "of 10s"},
		"only a command, and an option": {"integer-overflow", nil, recovering, "halt_on_error"},
	} {
		f := &Finding{Report: Report{Tool: toolUBSan, Kind: c.kind}, Options: c.was, Command: command}
		if got := c.now.mayHide(f); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestACrashThatCannotBeStoredIsLost(t *testing.T) {
	var lost error
	collector := &Collector{Store: &Store{dir: t.TempDir()}, Programs: []Program{always(failureAt(Abort, 1))}, Lost: func(err error) { lost = err }}
	queue := collector.Start(t.Context(), func(error) {})
	queue.Push(Crash{Input: []byte("x")})
	if queue.Close(); !errors.Is(lost, ErrFull) {
		t.Errorf("got %v", lost)
	}
}
