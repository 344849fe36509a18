package runner

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"branchflip/internal/cctest"
	"branchflip/internal/sandbox"
	"branchflip/runner/internal/shim"
)

func TestSandboxRefuses(t *testing.T) {
	program := os.Getenv("PROBE")
	if program == "" {
		program = probe(t)
	}
	dir := t.TempDir()
	secret, shared := cctest.WriteFile(t, dir, "secret", "planted"), cctest.WriteFile(t, dir, "shared", "allowed")
	t.Setenv("PLANTED_KEY", "planted")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	inheritable, err := syscall.Open(secret, syscall.O_RDONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Close(inheritable) }()
	harmless := []string{
		"read " + secret, "write " + filepath.Join(dir, "new"), "link " + secret, "signal",
		fmt.Sprint("connect ", listener.Addr().(*net.TCPAddr).Port), fmt.Sprintf("read /proc/%d/environ", os.Getpid()),
	}
	harmful := []string{"write " + shared, "truncate " + shared, "chmod " + shared, "write ../input", "read ..", "trace", "limit", "exec"}

	eachWay(t, Config{Program: program, ReadPaths: []string{shared}}, func(t *testing.T, target *Target) {
		for _, input := range slices.Concat(harmless, harmful) {
			if got := said(mustRun(t, target, input)); got != "refused" {
				t.Errorf("%s: %s", input, got)
			}
		}
		for input, want := range map[string]string{"read " + shared: "done", "write mine": "done", "fork": "-1", "fds": "", "lock": ""} {
			if got := said(mustRun(t, target, input)); got != want {
				t.Errorf("%s: got %q, want %q", input, got, want)
			}
		}
		if env := said(mustRun(t, target, "env")); strings.Contains(env, "planted") || !strings.Contains(env, "TMPDIR=") {
			t.Errorf("the environment is:\n%s", env)
		}
	})
	if data, _ := os.ReadFile(shared); string(data) != "allowed" {
		t.Errorf("the readable file now holds %q", data)
	}

	// It is the sandbox that refuses.
	open := mustOpen(t, Config{Program: program, NoSandbox: true})
	for _, input := range harmless[:5] {
		if got := said(mustRun(t, open, input)); got != "done" {
			t.Errorf("without the sandbox, %s: %s", input, got)
		}
	}
}

func TestUntrustedStartUpIsContained(t *testing.T) {
	dir := t.TempDir()
	secret := cctest.WriteFile(t, dir, "secret", "planted")
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, dir, "early.c", `#include <stdio.h>
#include <stdlib.h>
static int got;
static void try(void) { got += !!fopen(getenv("SECRET"), "r") + 10 * !!fopen(getenv("SECRET"), "a") + 100 * !!fopen("mine", "w"); }
__attribute__((constructor)) static void early(void) { try(); }
int LLVMFuzzerInitialize(int *argc, char ***argv) { return try(), 0; }
int LLVMFuzzerTestOneInput(const char *data, size_t size) { return fprintf(stderr, "<%d>", got), 0; }
`), "-fsanitize=fuzzer")
	config := Config{Program: program, Env: map[string]string{"SECRET": secret}, Deterministic: true}
	expect := func(t *testing.T, target *Target, want string) {
		if r := mustRun(t, target, "input"); r.Outcome != OK || !strings.Contains(string(r.Stderr), want) {
			t.Errorf("want %s, got %v: %s", want, r.Outcome, r.Stderr)
		}
	}
	expect(t, mustOpen(t, config), "<222>")
	config.Untrusted = true
	eachWay(t, config, func(t *testing.T, target *Target) { expect(t, target, "<200>") })
}

func TestSandboxAsAnOrdinaryUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("TestSandboxRefuses already runs as one")
	}
	dir, err := os.MkdirTemp("", "branchflip-test-")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	self, _ := os.Executable()
	cctest.Run(t, exec.Command("install", "-t", dir, self, probe(t)))
	cctest.Run(t, exec.Command("chmod", "755", dir))
	cmd := exec.Command(filepath.Join(dir, filepath.Base(self)), "-test.run=^TestSandboxRefuses$", "-test.v")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "PROBE=" + filepath.Join(dir, "probe")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output := cctest.Run(t, cmd); !strings.Contains(string(output), "--- PASS: TestSandboxRefuses ") {
		t.Errorf("%s", output)
	}
}

// without runs a test on a thread that lacks a system call, as under an old kernel. So do the processes that it starts.
func without(t *testing.T, call uint32, test func(*testing.T)) {
	t.Run("without "+sandbox.CallName(call), func(t *testing.T) {
		runtime.LockOSThread() // the thread ends with the goroutine
		f := []syscall.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		}
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		_, _, _ = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0,
			uintptr(unsafe.Pointer(&syscall.SockFprog{Len: uint16(len(f)), Filter: &f[0]})))
		test(t)
	})
}

func TestMissingLandlockIsNamed(t *testing.T) {
	program := probe(t)
	without(t, unix.SYS_LANDLOCK_CREATE_RULESET, func(t *testing.T) {
		_, err := Open(t.Context(), Config{Program: program})
		if err == nil || !strings.Contains(err.Error(), "lacks Landlock") || !strings.Contains(err.Error(), "--no-sandbox") {
			t.Errorf("got %v", err)
		}
		mustOpen(t, Config{Program: program, NoSandbox: true})
	})
}

// Memory that is cut off under its mapping would kill us at the next look at the counters.
func TestSharedMemoryKeepsItsSize(t *testing.T) {
	file, memory, err := sealedMemory(2 * shim.Page)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { closeAll(file); _ = unix.Munmap(memory) }()
	for _, size := range []int64{0, 3 * shim.Page} {
		if err := file.Truncate(size); !errors.Is(err, unix.EPERM) {
			t.Errorf("resizing it to %d bytes gave %v", size, err)
		}
	}
}

func TestFilterFitsTheForkServer(t *testing.T) {
	if filter, _ := sandbox.ForkServer.Filter(); len(filter) > len(shim.Filter{}.Code) {
		t.Errorf("the filter has %d instructions", len(filter))
	}
}
