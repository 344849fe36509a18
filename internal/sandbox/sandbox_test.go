package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"branchflip/internal/cctest"
)

func runScript(t *testing.T, script string, limits Limits) (string, error) {
	t.Helper()
	var output strings.Builder
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.TempDir(), []string{"PATH=/usr/bin:/bin"}, &output, &output
	limits.Write = []string{cmd.Dir}
	err := Run(t.Context(), cmd, limits)
	return output.String(), err
}

func TestToolsWorkInTheirDirectory(t *testing.T) {
	t.Setenv("A_KEY", "ours")
	output, err := runScript(t, `mkdir a; echo 'echo ran $A_KEY' >a/x; chmod +x a/x; ln -s x a/y; cp -a a b; tar cf t b; rm -r b; tar xf t; b/y >/dev/stderr; exit 7`, Limits{})
	if exit := new(exec.ExitError); !errors.As(err, &exit) || exit.ExitCode() != 7 || output != "ran\n" {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestToolsGetOnlyWhatIsAllowed(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(outside, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	for script, allowing := range map[string]Limits{
		"cat " + outside:    {Read: []string{outside}},
		"echo >>" + outside: {NoSandbox: true},
		fmt.Sprintf("echo >/dev/tcp/127.0.0.1/%d", server.Addr().(*net.TCPAddr).Port): {Network: true},
	} {
		if output, err := runScript(t, script, Limits{}); err == nil || !strings.Contains(output, "Permission denied") {
			t.Errorf("%s: got %q, %v", script, output, err)
		}
		if output, err := runScript(t, script, allowing); err != nil {
			t.Errorf("%s with %+v: got %q, %v", script, allowing, output, err)
		}
	}
}

func TestNothingOutlivesATool(t *testing.T) {
	output, err := runScript(t, "(setsid sleep 1000 & echo $!)", Limits{})
	pid, _ := strconv.Atoi(strings.TrimSpace(output))
	if err != nil || pid == 0 || syscall.Kill(pid, 0) == nil {
		t.Errorf("got %q, %v, and the process is there or never was", output, err)
	}
}

func TestLimits(t *testing.T) {
	if _, err := runScript(t, "sleep 1000", Limits{Timeout: 50 * time.Millisecond}); !errors.Is(err, ErrTimeLimit) {
		t.Errorf("time: got %v", err)
	}
	if _, err := runScript(t, "dd if=/dev/zero bs=40M count=1 | sleep 1000", Limits{MemoryMB: 30}); !errors.Is(err, ErrMemoryLimit) {
		t.Errorf("memory: got %v", err)
	}
	if output, _ := runScript(t, "head -c 2M /dev/zero >f || wc -c <f", Limits{FileMB: 1}); !strings.HasSuffix(output, "1048576\n") {
		t.Errorf("file size: got %q", output)
	}
}

// A ruleset of ABI 1 refuses moves between directories on any kernel.
func TestMovesWorkWithTheFirstLandlock(t *testing.T) {
	defer func(real func() (int, error)) { landlockABI = real }(landlockABI)
	landlockABI = func() (int, error) { return 1, nil }
	outside := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(outside, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	for _, limits := range []Limits{{Read: []string{outside}}, {Read: []string{outside}, Fuzzer: true}} {
		// mv would copy, and so make another file.
		output, err := runScript(t, "mkdir a b; echo >a/x; ln a/x b/y; mv a/x b/x; test b/x -ef b/y; if ln "+outside+" z; then exit 1; fi", limits)
		if err != nil {
			t.Errorf("%+v: got %q, %v", limits, output, err)
		}
	}
}

func TestAddressesCanBeFixed(t *testing.T) {
	restore, allowed := FixAddresses()
	if restore(); !allowed {
		t.Skip("this container forbids personality(2)")
	}
	for fixed, want := range map[bool]string{true: "00040000\n", false: "00000000\n"} {
		if got, err := runScript(t, "cat /proc/self/personality", Limits{FixAddresses: fixed}); got != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestAFuzzerHasItsOwnTmpAndHearsOfDenials(t *testing.T) {
	name, outside := fmt.Sprint("/tmp/branchflip-test-", os.Getpid()), filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(outside, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	var denied []string
	limits := Limits{Fuzzer: true, Denied: func(sentence string) { denied = append(denied, sentence) }}
	output, err := runScript(t, fmt.Sprintf("echo mine >%s; cat %[1]s; cat %s 2>/dev/null || kill -SEGV $$", name, outside), limits)
	if exit := new(exec.ExitError); !errors.As(err, &exit) || exit.Sys().(syscall.WaitStatus).Signal() != syscall.SIGSEGV || output != "mine\n" {
		t.Errorf("got %q, %v", output, err)
	}
	if _, err := os.Stat(name); err == nil || !strings.Contains(strings.Join(denied, "\n"), "denied reading "+outside) {
		t.Errorf("the host has the file, or the denials are %q", denied)
	}
}

// Without a guard, the filters must refuse by themselves.
func TestUnguardedFiltersDecideAlike(t *testing.T) {
	defer func(real func() (uintptr, error)) { listenerFlags = real }(listenerFlags)
	listenerFlags = func() (uintptr, error) { return 0, errors.New("none") }
	output, err := runScript(t, "echo mine >x; cat x; chmod 0 x 2>&- || mkdir /tmp/$$-x 2>&- || echo refused", Limits{Fuzzer: true})
	if output != "mine\nrefused\n" {
		t.Errorf("got %q, %v", output, err)
	}
}

// libFuzzer's alarm has no SA_RESTART, and so could break into a call that waits for the guard.
func TestAnAlarmDoesNotFailAFuzzersCalls(t *testing.T) {
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "alarm.c", `#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>
static void ring(int signal) {}
int main(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = ring}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
  for (int i = 0; i < 2000; i++)
    if (close(open("/tmp/x", O_CREAT | O_WRONLY, 0600))) return perror("open"), 1;
}
`))
	if output, err := runScript(t, "LLVM_PROFILE_FILE=/dev/null '"+program+"'", Limits{Fuzzer: true, Read: []string{program}}); err != nil {
		t.Errorf("got %q, %v", output, err)
	}
}
