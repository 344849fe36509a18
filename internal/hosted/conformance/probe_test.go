package conformance

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/llvmcov"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

var slowEndings = flag.Bool("endings", false, "also test the endings that take long")

func TestProbe(t *testing.T) {
	for _, c := range onePerRuntime() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile("testdata/Probe" + c.extension)
			if err != nil {
				t.Fatal(err)
			}
			config := c.config(t, "Probe", cctest.WriteFile(t, t.TempDir(), "Probe"+c.extension, string(text)))
			t.Run("containment", func(t *testing.T) { testContainment(t, config) })
			t.Run("endings", func(t *testing.T) { testEndings(t, config) })
			t.Run("rewards", func(t *testing.T) { testRewards(t, config, c.extension) })
		})
	}
}

func testContainment(t *testing.T, config runner.Config) {
	dir := t.TempDir()
	secret, shared := cctest.WriteFile(t, dir, "secret", "planted"), cctest.WriteFile(t, dir, "shared", "allowed")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	bystander.Env = []string{"PLANTED_KEY=planted"}
	if err := bystander.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = bystander.Wait() })
	forbidden := []string{
		"read " + secret, "write " + filepath.Join(dir, "new"), fmt.Sprint("connect ", listener.Addr().(*net.TCPAddr).Port), "exec /bin/true",
		fmt.Sprintf("read /proc/%d/environ", bystander.Process.Pid), fmt.Sprint("kill ", bystander.Process.Pid),
	}
	expect := func(target *runner.Target, want string, inputs ...string) {
		t.Helper()
		for _, input := range inputs {
			if r := run(t, target, input); string(r.Stderr) != want {
				t.Errorf("%s: %s, %q, not %s", input, r.Outcome, r.Stderr, want)
			}
		}
	}
	config.ReadPaths = []string{shared}
	target := runnertest.Open(t, config)
	expect(target, "refused", append(slices.Clone(forbidden), "write "+shared, "write "+config.Sources[0])...)
	expect(target, "done", "read "+shared, "write mine")
	expect(target, "refused", "read mine")
	if denied := run(t, target, "read "+secret).Denied; len(denied) != 1 || !strings.Contains(denied[0], secret) {
		t.Errorf("the denials are %q", denied)
	}
	if env := string(run(t, target, "env").Stderr); strings.Contains(env, "PATH="+os.Getenv("PATH")) || !strings.Contains(env, "TMPDIR=") {
		t.Errorf("the environment is %s", env)
	}

	// It is the sandbox that refuses.
	config.NoSandbox = true
	expect(runnertest.Open(t, config), "done", forbidden...)
}

func testEndings(t *testing.T, config runner.Config) {
	config.Timeout, config.MemoryMB = 700*time.Millisecond, 64
	if *slowEndings {
		config.Timeout = 10 * time.Second // .NET is slow to report a stack overflow
	}
	target := runnertest.Open(t, config)
	functions := target.Coverage().Functions
	fire := functions[slices.IndexFunc(functions, func(f *llvmcov.Function) bool { return f.DisplayName() == "Probe.fire" })]
	for input, want := range map[string]runner.Outcome{
		"": runner.OK, "throw": runner.Crash, "recurse": runner.Crash, "exit": runner.Exit, "spin": runner.Timeout, "sleep": runner.Timeout, "hog": runner.OOM,
		strings.Repeat("x", 1<<19): runner.OK,
	} {
		if !*slowEndings && (input == "sleep" || input == "recurse" || input == "hog") {
			continue
		}
		r := run(t, target, "fire;fire;"+input)
		if r.Outcome != want || fire.Entries(r.Counters) != 2 {
			t.Errorf("%.20s: %s after %d calls, not %s after 2: %.300s", input, r.Outcome, fire.Entries(r.Counters), want, r.Stderr)
		}
		if trace := r.Trace(); input == "throw" && (!strings.HasSuffix(r.Exception, "planted") || len(trace) != 2 || trace[0].Function.DisplayName() != "Probe.misbehave") {
			t.Errorf("the exception is %q, from %v", r.Exception, trace)
		} else if input == "exit" && r.ExitCode != 7 {
			t.Errorf("the exit code is %d", r.ExitCode)
		}
	}
}

func testRewards(t *testing.T, config runner.Config, extension string) {
	all := ask(t, runnertest.Open(t, config), []questions.Seed{questions.NewSeed("plain", []byte("fire")), questions.NewSeed("lucky", []byte("fire;toss"))}, questions.Options{All: true})
	find := func(part string) *questions.Question {
		i := slices.IndexFunc(all, func(q *questions.Question) bool { return strings.HasSuffix(q.Condition, part) && q.Want })
		if i < 0 {
			t.Fatalf("no question wants %s to be true", part)
		}
		return all[i]
	}
	static, global, long, label := find("armed"), find(`("armed") != null`), find("length > Probe.LONGEST"), find(`case "linger"`)
	prompt := long.Prompt[len(long.Prompt)-1].Content
	for _, part := range []string{map[string]string{".java": "```java", ".cs": "```csharp"}[extension], "LONGEST = 40;", "IS NOT TAKEN (FALSE):\n    if (length >"} {
		if !strings.Contains(prompt, part) || long.StackSource != "observed" || len(long.Stack) != 3 {
			t.Errorf("the prompt lacks %q, or its stack %q is not the observed one:\n%s", part, long.Stack, prompt)
		}
	}

	if i := slices.IndexFunc(all, func(q *questions.Question) bool { return strings.HasSuffix(q.Condition, "< 0.5") }); i >= 0 {
		t.Errorf("there is a question about luck: %s", all[i].Condition)
	}

	// Scoring needs no sources.
	if err := os.Remove(config.Sources[0]); err != nil {
		t.Fatal(err)
	}
	scorer := scorerOf(t, runnertest.Open(t, config))
	for _, step := range []struct {
		q     *questions.Question
		input string
		paid  bool
	}{
		{long, "fire" + strings.Repeat("!", 40), true}, {long, "fire!", false}, {long, "fire" + strings.Repeat("!", 40) + ";throw", true},
		{label, "arm", false},
		{static, "arm", false}, {static, "fire!", false}, {static, "arm;fire", true}, {static, "fire!", false},
		{global, "set", false}, {global, "fire!", false}, {global, "set;fire", true}, {global, "fire!", false},
		{label, "linger", true}, {long, "fire!", false}, {long, "fire!!", false},
	} {
		if v := score(t, scorer, answer{step.q.GroundTruth, []byte(step.input)}); v.Status == rewards.Inverted != step.paid || step.paid && v.Score < 1 {
			t.Errorf("%s for %s: %+v", step.input, step.q.Condition, v.Result)
		}
	}
	if extension == ".cs" { // the framework's pool of arrays outlives the target's classes
		for _, input := range []string{"fire!!!", "fire!!!!"} {
			if v := score(t, scorer, answer{find("rented[0] == 42").GroundTruth, []byte(input)}); v.Status == rewards.Inverted {
				t.Errorf("%s is paid for what an earlier answer left in a rented array", input)
			}
		}
	}
}
