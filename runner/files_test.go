package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/sandbox"
)

func TestARunHasItsOwnTemporaryDirectories(t *testing.T) {
	name := fmt.Sprint("branchflip-test-", os.Getpid())
	hosts := []string{cctest.WriteFile(t, "/tmp", name, "host"), cctest.WriteFile(t, "/var/tmp", name, "host"), cctest.WriteFile(t, "/dev/shm", name, "host")}
	t.Cleanup(func() {
		for _, path := range hosts {
			if data, _ := os.ReadFile(path); string(data) != "host" || os.Remove(path) != nil {
				t.Errorf("the host's %s holds %q", path, data)
			}
		}
	})
	test := func(t *testing.T, target *Target) {
		for range 2 { // the second run must find nothing of the first
			if r := mustRun(t, target, "use "+name); said(r) != "done" || len(r.Denied) > 0 {
				t.Fatalf("got %q, %q", said(r), r.Denied)
			}
		}
		if got := said(mustRun(t, target, "through "+hosts[0])); got != "refused" {
			t.Errorf("a link to the host's file: %s", got)
		}
	}
	program := cctest.Newest().Compile(t, "testdata/files.c", "-fsanitize=fuzzer")
	bothWays(t, Config{Program: program, Workers: 1}, test)
	bothWays(t, Config{Program: program, Workers: 1, Untrusted: true}, test)
	t.Run("static", func(t *testing.T) {
		test(t, mustOpen(t, Config{Program: cctest.Newest().Compile(t, "testdata/files.c", "-DOWN_MAIN", "-static"), Workers: 1}))
	})

	// A file that start-up has open is the same file in each run, and as start-up left it.
	bothWays(t, Config{Program: program, Workers: 1, Env: map[string]string{"EARLY": "1"}}, func(t *testing.T, target *Target) {
		for _, text := range []string{"first", "2nd", "third"} {
			if got := said(mustRun(t, target, "early "+text)); got != "done" {
				t.Errorf("%s: %s", text, got)
			}
		}
	})
}

func TestFilesBesideTheProgram(t *testing.T) {
	program := probe(t)
	dir, outside := filepath.Dir(program), cctest.WriteFile(t, t.TempDir(), "data", "")
	want := map[string]string{"magic.db": "done", "dé jà/keywords.txt": "done", "locked": "refused", "leads-out": "refused"}
	for _, name := range []string{
		".env", ".git/config", "branchflip.yaml", "api_key.txt", "secrets/a", "server.pem", "out/train.parquet", "q.jsonl", "dataset.env", "openai",
	} {
		want[name] = "refused"
	}
	for name := range want {
		cctest.WriteFile(t, dir, name, "")
	}
	link := filepath.Join(dir, "leads-out")
	for _, err := range []error{os.Chmod(program, 0o755), os.Chmod(filepath.Join(dir, "locked"), 0o600), os.Remove(link), os.Symlink(outside, link)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	sandbox.GuardKeyFile(filepath.Join(dir, "openai"))
	bothWays(t, Config{Program: program}, func(t *testing.T, target *Target) {
		for name, want := range want {
			if r := mustRun(t, target, "read "+filepath.Join(dir, name)); said(r) != want || (len(r.Denied) == 0) != (want == "done") {
				t.Errorf("%s: got %s, %q", name, said(r), r.Denied)
			}
		}
		if got := said(mustRun(t, target, "write "+filepath.Join(dir, "magic.db"))); got != "refused" {
			t.Errorf("writing: %s", got)
		}
	})
}

func TestDenialsAreNamed(t *testing.T) {
	dir := t.TempDir()
	data := cctest.WriteFile(t, dir, "data", "")
	bothWays(t, Config{Program: probe(t), Workers: 1}, func(t *testing.T, target *Target) {
		for input, want := range map[string]string{
			"read " + data:          "reading " + data + ": list it under the target's key read_paths",
			"write " + dir + "/new": "changing " + dir + "/new: use a new name in /tmp",
			"chmod " + data:         "changing " + data,
			"connect 0":             "the system call socket: do without it, or pass --no-sandbox",
			"fork":                  "starting a process",
			"exec":                  "the system call execve",
			"read " + dir + "/none": "", "read /dev/urandom": "", "write mine": "", "state": "", "abort": "", "exit": "", "chance": "",
		} {
			if got := mustRun(t, target, input).Denied; (len(got) == 0) != (want == "") || len(got) > 1 || !strings.Contains(strings.Join(got, ""), want) {
				t.Errorf("%s: got %q, want %q", input, got, want)
			}
		}
	})
}
