package runner

import (
	"net"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"branchflip/internal/cctest"
)

func TestRustIsContained(t *testing.T) {
	program, dir := filepath.Join(t.TempDir(), "probe"), t.TempDir()
	cctest.Run(t, exec.Command(cctest.Tool(t, "rustc"), "--edition=2021", "-g", "-Cinstrument-coverage", "testdata/probe.rs", "-o", program))
	secret := cctest.WriteFile(t, dir, "secret", "planted")
	t.Setenv("PLANTED_KEY", "planted")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	attempts := []string{"read " + secret, "thread " + secret, "write " + filepath.Join(dir, "new"), "connect " + listener.Addr().String(), "exec /bin/true"}

	eachWay(t, Config{Program: program, MemoryMB: 64}, func(t *testing.T, target *Target) {
		for _, input := range append(attempts, "env PLANTED_KEY") {
			if got := said(mustRun(t, target, input)); got != "refused" {
				t.Errorf("%s: %s", input, got)
			}
		}
		for input, want := range map[string]Outcome{"write mine": OK, "memory now": OOM, "panic now": Crash} {
			if r := mustRun(t, target, input); r.Outcome != want || want == OK && said(r) != "done" || len(r.Denied) > 0 {
				t.Errorf("%s: %s, not %s: %s%q", input, r.Outcome, want, r.Stderr, r.Denied)
			}
		}
	})
	if r := mustRun(t, mustOpen(t, Config{Program: program, Timeout: 200 * time.Millisecond}), "spin now"); r.Outcome != Timeout {
		t.Errorf("a loop ended as %s", r.Outcome)
	}

	// It is the sandbox that refuses.
	open := mustOpen(t, Config{Program: program, NoSandbox: true})
	for _, input := range attempts {
		if got := said(mustRun(t, open, input)); got != "done" {
			t.Errorf("without the sandbox, %s: %s", input, got)
		}
	}
}
