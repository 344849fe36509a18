package runner

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"branchflip/internal/cctest"
)

func probe(t *testing.T, flags ...string) string {
	return cctest.Newest().Compile(t, "testdata/probe.c", append(flags, "-g", "-fsanitize=fuzzer")...)
}

func mustOpen(t *testing.T, config Config) *Target {
	t.Helper()
	target, err := Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(target.Close)
	return target
}

func mustRun(t *testing.T, target *Target, input string) *Result {
	t.Helper()
	r, err := target.Run(t.Context(), []byte(input))
	if err != nil {
		t.Fatalf("%q: %v", input, err)
	}
	return r
}

// said returns what the probe printed, without libFuzzer's own lines.
func said(r *Result) string {
	text := string(r.Stderr)
	if _, after, found := strings.Cut(text, "/input\n"); found {
		text, _, _ = strings.Cut(after, "Executed ")
	}
	return text
}

// eachWay runs a test on some executors, by default on all.
func eachWay(t *testing.T, config Config, test func(*testing.T, *Target), executors ...Executor) {
	if executors == nil {
		executors = []Executor{ExecutorSnapshot, ExecutorFork, ExecutorProcess}
	}
	for _, config.Executor = range executors {
		t.Run(string(config.Executor), func(t *testing.T) {
			test(t, mustOpen(t, config))
		})
	}
}

func TestOutcomesKeepTheirCounters(t *testing.T) {
	eachWay(t, Config{Program: probe(t), Timeout: 300 * time.Millisecond, MemoryMB: 64, Workers: 1}, func(t *testing.T, target *Target) {
		entry := target.Coverage().Lookup("LLVMFuzzerTestOneInput")[0]
		for input, want := range map[string]Outcome{
			"": OK, "lock": OK, "abort": Crash, "suicide": Crash, "exit": Exit, "spin": Timeout, "deaf": Timeout, "memory": OOM, "disk": OOM,
		} {
			r := mustRun(t, target, input)
			if r.Outcome != want || entry.Entries(r.Counters) != 1 {
				t.Errorf("%q: outcome %s with %d entries, want %s with 1", input, r.Outcome, entry.Entries(r.Counters), want)
			}
			if input == "abort" && (r.Signal != syscall.SIGABRT || r.Trace()[0].Function != entry) || input == "exit" && r.ExitCode != 7 && target.Fallback() == "" {
				t.Errorf("%q: signal %v, code %d, trace %v", input, r.Signal, r.ExitCode, r.Trace())
			}
			if state := said(mustRun(t, target, "state")); state != "1 1 1" {
				t.Errorf("after %q the state is %q", input, state)
			}
		}
	})
}

func TestReleasingTwiceDoesNoHarm(t *testing.T) {
	target := mustOpen(t, Config{Program: probe(t), Workers: 1})
	entry := target.Coverage().Lookup("LLVMFuzzerTestOneInput")[0]
	for range 20 {
		r := mustRun(t, target, "")
		if entry.Entries(r.Counters) != 1 {
			t.Fatalf("the harness was entered %d times", entry.Entries(r.Counters))
		}
		r.Release()
		r.Release()
	}
}

func TestAGlanceSeesWhatARunReturns(t *testing.T) {
	eachWay(t, Config{Program: probe(t), Workers: 1}, func(t *testing.T, target *Target) {
		entry := target.Coverage().Lookup("LLVMFuzzerTestOneInput")[0]
		want := slices.Clone(entry.Counters(mustRun(t, target, "state").Counters))
		for _, keep := range []bool{true, false} {
			var seen []uint64
			r, err := target.Glance(t.Context(), []byte("state"), func(r *Result) bool {
				seen = append(seen, entry.Counters(r.Counters)...)
				return keep
			})
			mustRun(t, target, "exit")
			if err != nil || !slices.Equal(seen, want) || keep != (r.Counters != nil) || keep && !slices.Equal(entry.Counters(r.Counters), want) {
				t.Errorf("keep %t: saw %v and got %+v, %v; want %v", keep, seen, r, err, want)
			}
		}
	})
}

func TestStartUpRunsOnceAndIsRestored(t *testing.T) {
	target := mustOpen(t, Config{Program: probe(t), Env: map[string]string{"EARLY_FILE": "1"}, Workers: 1})
	initialize := target.Coverage().Lookup("LLVMFuzzerInitialize")[0]
	for range 3 {
		if r := mustRun(t, target, "early"); said(r) != "a 0" || initialize.Entries(r.Counters) != 0 {
			t.Fatalf("got %q with %d initialisations", said(r), initialize.Entries(r.Counters))
		}
	}
	if initialize.Entries(target.Startup()) != 1 || target.Fallback() != "" {
		t.Errorf("start-up has %d initialisations; fallback %q", initialize.Entries(target.Startup()), target.Fallback())
	}
}

func TestFallbacksSayWhy(t *testing.T) {
	for why, config := range map[string]Config{
		"stripped":       {Program: probe(t, "-s")},
		"starts threads": {Program: probe(t), Env: map[string]string{"THREAD": "1"}},
		"shared memory":  {Program: probe(t), Env: map[string]string{"SHARE": "1"}},
	} {
		target := mustOpen(t, config)
		mustRun(t, target, "state")
		if r := mustRun(t, target, "state"); !strings.Contains(target.Fallback(), why) || said(r) != "1 1 1" || r.Outcome != OK {
			t.Errorf("want %q: got %q, %s, %q", why, target.Fallback(), r.Outcome, said(r))
		}
	}
}

func TestOrdinaryPrograms(t *testing.T) {
	source := cctest.WriteFile(t, t.TempDir(), "dé jà/count.c", `#include <stdio.h>
int main(int argc, char **argv) {
  FILE *in = argc > 1 ? fopen(argv[1] + 5, "r") : stdin;
  int n = 0;
  while (getc(in) != EOF) n++;
  fprintf(stderr, "%d", n);
  return n == 2;
}`)
	for _, flags := range [][]string{nil, {"-static"}} {
		program := cctest.Newest().Compile(t, source, flags...)
		for _, args := range [][]string{nil, {"--in=@@"}} {
			target := mustOpen(t, Config{Program: program, Args: args, Workers: 1})
			if strings.Contains(target.Fallback(), "statically") != (flags != nil) {
				t.Errorf("%v: fallback %q", flags, target.Fallback())
			}
			for _, size := range []int{70000, 2, 0} {
				r := mustRun(t, target, strings.Repeat("x", size))
				if string(r.Stderr) != strconv.Itoa(size) || (r.Outcome == Exit) != (size == 2) {
					t.Errorf("%v %v: %d bytes gave %q, %s", flags, args, size, r.Stderr, r.Outcome)
				}
			}
		}
	}
}

func TestBadTargetsAreExplained(t *testing.T) {
	library := cctest.Newest().Compile(t, "../llvmcov/testdata/library.c", "-shared", "-fPIC", "-Wl,-soname,library")
	needy := cctest.Newest().Compile(t, "../llvmcov/testdata/shapes.c", "-DWITH_LIBRARY", library)
	unrunnable := probe(t)
	if err := os.Chmod(unrunnable, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, noForkServer := range []bool{false, true} {
		for want, config := range map[string]Config{
			"needs the library library":  {Program: needy},
			"did not load":               {Program: probe(t), Objects: []string{library}},
			"chmod +x":                   {Program: unrunnable},
			"no such file or directory;": {Program: "nowhere"},
			"-fcoverage-mapping":         {Program: "/bin/true"},
		} {
			config.NoForkServer = noForkServer
			if _, err := Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestLimitsOnInputAndOutput(t *testing.T) {
	target := mustOpen(t, Config{Program: probe(t), MaxInput: 10, Timeout: time.Minute})
	if _, err := target.Run(t.Context(), make([]byte, 11)); !errors.Is(err, ErrInputTooLarge) {
		t.Errorf("got %v", err)
	}
	if r := mustRun(t, target, "shout"); len(r.Stderr) != stderrKept || r.Outcome != OK {
		t.Errorf("%d bytes of output were kept; outcome %s", len(r.Stderr), r.Outcome)
	}
}

func TestDeterministic(t *testing.T) {
	program := probe(t)
	for _, deterministic := range []bool{false, true} {
		config := Config{Program: program, Deterministic: deterministic}
		first, second := said(mustRun(t, mustOpen(t, config), "chance")), said(mustRun(t, mustOpen(t, config), "chance"))
		if (first == second) != deterministic || strings.Contains(first, " 0 ") {
			t.Errorf("deterministic=%t: %q, then %q", deterministic, first, second)
		}
	}
}

func TestDeadServerIsReplaced(t *testing.T) {
	target := mustOpen(t, Config{Program: probe(t), Workers: 1})
	want := mustRun(t, target, "state").Counters
	for range 3 {
		if err := syscall.Kill(target.idle[len(target.idle)-1].(*forkServer).pid, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		if r := mustRun(t, target, "state"); r.Outcome != OK || !slices.Equal(r.Counters, want) {
			t.Fatalf("after the server's death: %s", r.Outcome)
		}
	}
}

func TestSleepingRunsHoldUpNoOthers(t *testing.T) {
	target, signal := mustOpen(t, Config{Program: probe(t), Workers: 1, Timeout: time.Minute}), filepath.Join(t.TempDir(), "go")
	var started, waiting sync.WaitGroup
	for range 3 {
		started.Add(1)
		waiting.Go(func() {
			started.Done()
			if r, err := target.Run(t.Context(), []byte("await "+signal)); err != nil || r.Outcome != OK {
				t.Errorf("a waiting run: %v, %v", r, err)
			}
		})
	}
	started.Wait()
	for range 3 {
		mustRun(t, target, "state")
	}
	cctest.WriteFile(t, filepath.Dir(signal), "go", "")
	waiting.Wait()
}

// A run that needs 80% of its time finishes, although it gets a fraction of a core.
func TestLoadCausesNoTimeout(t *testing.T) {
	target := mustOpen(t, Config{Program: probe(t), Workers: 12, Timeout: 150 * time.Millisecond})
	var all sync.WaitGroup
	for range 12 {
		all.Go(func() {
			if r, err := target.Run(t.Context(), []byte("work 120")); err != nil || r.Outcome != OK {
				t.Errorf("got %+v, %v", r.Outcome, err)
			}
		})
	}
	all.Wait()
}

func TestNothingOutlivesTheTarget(t *testing.T) {
	program, temporary := probe(t), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	eachWay(t, Config{Program: program, NoSandbox: true, Timeout: time.Minute}, func(t *testing.T, target *Target) {
		if child, _ := strconv.Atoi(said(mustRun(t, target, "fork"))); child <= 0 {
			t.Errorf("an uncontained run could not fork: %d", child)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := target.Run(ctx, []byte("deaf")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a cancelled run gave %v", err)
		}
	})
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
	for tries := 0; len(processesOf(program)) > 0; tries++ { // a killed process takes a moment to go
		if time.Sleep(10 * time.Millisecond); tries == 1000 {
			t.Fatalf("processes are left: %v", processesOf(program))
		}
	}
}

func processesOf(program string) []string {
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	return slices.DeleteFunc(links, func(link string) bool {
		path, _ := os.Readlink(link)
		return path != program
	})
}

func TestShimImportsNoSymbolVersions(t *testing.T) {
	target := mustOpen(t, Config{Program: probe(t)})
	library := cctest.WriteFile(t, t.TempDir(), "shim.so", string(target.launch.library))
	if versions := cctest.Run(t, exec.Command(cctest.Tool(t, "readelf"), "-V", library)); strings.Contains(string(versions), "GLIBC") {
		t.Errorf("the fork server would not load under an older glibc:\n%s", versions)
	}
}

func FuzzParseMaps(f *testing.F) {
	table, _ := os.ReadFile("/proc/self/maps")
	f.Add(table)
	f.Fuzz(func(t *testing.T, table []byte) {
		for path := range parseMaps(table).files {
			if !filepath.IsAbs(path) {
				t.Fatalf("%q is no file", path)
			}
		}
	})
}

func FuzzParseLog(f *testing.F) {
	f.Add([]byte{9, 1, 7, 2, 5, 6, 0, 0, 7, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var words []uint64
		for _, b := range data {
			words = append(words, uint64(int8(b)))
		}
		if log := parseLog(words, &addressSpace{}); 4*len(log) > len(words) {
			t.Fatalf("%d words gave %d hits", len(words), len(log))
		}
	})
}
