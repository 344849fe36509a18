package python

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"branchflip/internal/cctest"
)

func run(t *testing.T, program string) Result {
	t.Helper()
	result, err := Run(t.Context(), program, 1000)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestStandardOutputIsTheResult(t *testing.T) {
	t.Setenv("A_KEY", "ours")
	for program, want := range map[string]string{
		"import sys, zlib, struct, hashlib; sys.stdout.buffer.write(struct.pack('>I', zlib.crc32(b'IEND')))": "\xaeB`\x82",
		"import sys; print('é', end=''); sys.stdout.buffer.write(b'\\0'); print('x', file=sys.stderr)":       "é\x00",
		"if __name__ == '__main__': print(1); exit()":                                                        "1\n",
		"import os; os.write(1, b'a'); os._exit(0)":                                                          "a",
		"f = open('/dev/stdout', 'wb'); f.write(b'a')":                                                       "a",
		"import sys\nwith sys.stdout.buffer as f: f.write(b'a')":                                             "a",
		"import os, time; time.sleep(1000); print(os.getenv('A_KEY'))":                                       "None\n",
		"import dataclasses\n@dataclasses.dataclass\nclass A: x: int\nprint(A(1))":                           "A(x=1)\n",
		"print('a' * 999)": strings.Repeat("a", 999) + "\n",
		"":                 "",
	} {
		if got := run(t, program); string(got.Output) != want || got.Fault != "" {
			t.Errorf("%s: got %q, %s", program, got.Output, got.Fault)
		}
	}
}

func TestFaultsAreValues(t *testing.T) {
	t.Parallel()
	file := cctest.WriteFile(t, t.TempDir(), "file", "private")
	for program, want := range map[string]string{
		"def f():\n  return 1 / 0\nprint(1); f()": "line 2, in f: return 1 / 0\nZeroDivisionError",
		"print(":                                     "SyntaxError",
		"import sys; sys.exit(3)":                    "SystemExit: 3",
		"import os; os._exit(3)":                     "exit status 3",
		"import pip":                                 "ModuleNotFoundError",
		"while True: pass":                           "did not end within 3s",
		"while True: print('a' * 999)":               "more than 1000 bytes",
		"print('a' * 1000)":                          "more than 1000 bytes",
		"bytearray(1 << 30)":                         "MemoryError",
		"import threading; threading.Event().wait()": "the interpreter ended",
		"open('/dev/stdout').read()":                 "cannot be read",
		"import os; os.fork()":                       "PermissionError",
		"import socket; socket.socket()":             "PermissionError",
		fmt.Sprintf("open(%q)", file):                "PermissionError",
		fmt.Sprintf("open(%q, 'w')", file+"2"):       "PermissionError",
		"open('/proc/self/environ')":                 "PermissionError",
	} {
		if got := run(t, program); got.Output != nil || !strings.Contains(got.Fault, want) {
			t.Errorf("%s: got %q, %s", program, got.Output, got.Fault)
		}
	}
}

func TestSamplesDependOnTheirSeedAlone(t *testing.T) {
	const program = "import os, random, time\nassert random.randrange(4)\nrandom.seed()\n" +
		"print(random.random(), random.Random().random(), os.urandom(4), hash('a'), time.time())"
	all, err := Sample(t.Context(), program, 0, 100, 1000)
	if err != nil {
		t.Fatal(err)
	}
	distinct := map[string]bool{}
	for _, result := range all {
		distinct[string(result.Output)] = true
	}
	if len(all) != 100 || len(distinct) < 60 || !distinct[""] {
		t.Errorf("got %d samples, %d of them distinct", len(all), len(distinct))
	}
	if some, err := Sample(t.Context(), program, 90, 10, 1000); err != nil || !reflect.DeepEqual(some, all[90:]) {
		t.Errorf("got %q, %v, want %q", some, err, all[90:])
	}
}

func TestPythonIsFoundBehindScriptsAndVirtualEnvironments(t *testing.T) {
	defer func(real func() (installation, error)) { find = real }(find)
	find = findInstallation
	dir := filepath.Join(t.TempDir(), "é dir")
	cctest.Run(t, exec.Command("python3", "-m", "venv", "--without-pip", "--copies", dir))
	script := cctest.WriteFile(t, dir, "python3", fmt.Sprintf("#!/bin/sh\nexec '%s/bin/python3' \"$@\"\n", dir))
	if err := os.Chmod(script, 0o777); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	if got := run(t, "import zlib; print(1)"); string(got.Output) != "1\n" {
		t.Errorf("got %q, %s", got.Output, got.Fault)
	}
	t.Setenv("PATH", t.TempDir())
	if err := Check(t.Context()); err == nil || !strings.Contains(err.Error(), "python3") {
		t.Errorf("without python3: got %v", err)
	}
}

func TestAProgramCannotPassForOurFailure(t *testing.T) {
	for _, program := range []string{"import os; os._exit(137)", "import fcntl; fcntl.lockf(open('/dev/null', 'w'), fcntl.LOCK_EX)"} {
		if result, err := Run(t.Context(), program, 100); err != nil || result.Fault == "" {
			t.Errorf("%s: %+v, %v", program, result, err)
		}
	}
}
