package questions

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/clip"
	"branchflip/internal/runnertest"
	"branchflip/runner"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func openFormat(t *testing.T, config runner.Config, flags ...string) *runner.Target {
	t.Helper()
	if config.Program == "" {
		config.Program = cctest.Newest().Compile(t, "testdata/format.c", append(flags, "-fsanitize=fuzzer")...)
	}
	return runnertest.Open(t, config)
}

func seedsOf(inputs ...string) (seeds []Seed) {
	for _, input := range inputs {
		seeds = append(seeds, NewSeed(clip.Short(input, 20), []byte(input)))
	}
	return seeds
}

type built struct {
	Report
	questions []*Question
}

func build(t *testing.T, target *runner.Target, options Options, inputs ...string) built {
	t.Helper()
	set, err := Build(t.Context(), target, seedsOf(inputs...), options)
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	b, dropped := built{Report: set.Report}, 0
	for q, err := range set.All() {
		if err != nil {
			t.Fatal(err)
		}
		b.questions = append(b.questions, q)
	}
	for _, n := range b.Dropped {
		dropped += n
	}
	if b.Candidates != dropped+len(b.questions) {
		t.Errorf("the report does not add up: %+v", b.Report)
	}
	return b
}

func (b built) about(condition string, want bool) *Question {
	if at := slices.IndexFunc(b.questions, func(q *Question) bool { return q.Condition == condition && q.Want == want }); at >= 0 {
		return b.questions[at]
	}
	return nil
}

func (b built) mustAsk(t *testing.T, condition string, want bool) *Question {
	t.Helper()
	q := b.about(condition, want)
	if q == nil {
		t.Fatalf("there is no question that wants `%s` to be %t; dropped: %v", condition, want, b.Dropped)
	}
	return q
}

func TestPromptsMatchTheGoldenFile(t *testing.T) {
	b := build(t, openFormat(t, runner.Config{}, "-g", "-O1"), Options{}, "FMT1a2c")
	var got bytes.Buffer
	for _, condition := range []string{"IS_MARK(data[i])", "data[1] - '0' > max_depth", "size < (3)", "case KIND_TABLE"} {
		q := b.mustAsk(t, condition, true)
		fmt.Fprintf(&got, "=== %s:%d:%d %v\n%s\n\n", q.Function, q.Line, q.Column, q.Stack, q.Prompt[1].Content)
	}
	path := filepath.Join("testdata", "prompts.golden")
	if *update {
		cctest.WriteFile(t, ".", path, got.String())
	}
	if want, _ := os.ReadFile(path); got.String() != string(want) {
		t.Errorf("prompts differ from %s (-update rewrites it):\n%s", path, &got)
	}
}

// The helper is first called with no check, so the first call's stack is the wrong one.
func TestStackIsThatOfTheEvaluation(t *testing.T) {
	for _, flags := range [][]string{{"-g", "-O0"}, {"-g", "-O2"}, {"-gline-tables-only", "-O1"}, {"-O0"}} {
		q := build(t, openFormat(t, runner.Config{}, flags...), Options{}, "FMT1a2c").mustAsk(t, "value == 'Z'", true)
		if want := []string{harnessEntry, "read_text", "shared_helper"}; !slices.Equal(q.Stack, want) || q.StackSource != "observed" {
			t.Errorf("%v: got the %s stack %v", flags, q.StackSource, q.Stack)
		}
	}
	q := build(t, openFormat(t, runner.Config{NoForkServer: true}, "-g"), Options{}, "FMT3a").mustAsk(t, "data[i] == '|'", true)
	if !slices.Equal(q.Stack, []string{harnessEntry, "read_table"}) || q.StackSource != "call_graph" {
		t.Errorf("without the fork server: got the %s stack %v", q.StackSource, q.Stack)
	}
}

func TestFilters(t *testing.T) {
	target := openFormat(t, runner.Config{}, "-g")
	filtered, all := build(t, target, Options{}, "FMT1a2c"), build(t, target, Options{All: true}, "FMT1a2c")
	for condition, reason := range map[string]Reason{
		"copy == NULL": AllocationFailure, "verbose": ConstantConfig, "i > 100": StartUp, "size < 5": JunkFlips,
	} {
		if all.mustAsk(t, condition, true); filtered.about(condition, true) != nil || filtered.Dropped[reason] == 0 {
			t.Errorf("`%s` was not dropped as %s: %v", condition, reason, filtered.Dropped)
		}
	}
	if filtered.Dropped[Assertion] == 0 {
		t.Errorf("the assertion was not dropped: %v", filtered.Dropped)
	}
	// Every seed fails the magic number in the same way, just as with start-up code.
	build(t, target, Options{}, "hello", "world").mustAsk(t, `memcmp(data, "FMT", 3) != 0`, false)

	if best := filtered.questions[0]; best.Condition != "case KIND_TABLE" || best.Unlocks <= filtered.mustAsk(t, "case KIND_IMAGE", true).Unlocks {
		t.Errorf("the best question is about `%s`, with %d regions behind it", best.Condition, best.Unlocks)
	}
	spread := build(t, target, Options{MaxPerFunction: 1, Limit: 2}, "FMT1a2c")
	if len(spread.questions) != 2 || spread.questions[0].Function == spread.questions[1].Function || spread.Dropped[FunctionQuota] == 0 {
		t.Errorf("got %d questions; dropped: %v", len(spread.questions), spread.Dropped)
	}
}

func TestSeedsAndWitnesses(t *testing.T) {
	target := openFormat(t, runner.Config{MaxInput: 100}, "-g")
	b := build(t, target, Options{}, "FMT1a2c-longer", "FMT1a2Zsecret", "FMT1a2c", "FMT1a2c!", strings.Repeat("x", 101))
	if q := b.mustAsk(t, "value == 'Z'", true); string(q.Seed) != "FMT1a2c" || string(q.Witness) != "FMT1a2Zsecret" ||
		strings.Contains(fmt.Sprint(q.Prompt, q.GroundTruth), "secret") {
		t.Errorf("seed %q, witness %q, prompt %v", q.Seed, q.Witness, q.Prompt)
	}
	if skipped := fmt.Sprint(b.SkippedSeeds); len(b.SkippedSeeds) != 2 || !strings.Contains(skipped, "crashes") || !strings.Contains(skipped, "max_input") {
		t.Errorf("skipped: %s", skipped)
	}
	if q := build(t, target, Options{}, "FMT1a2\xff").mustAsk(t, "value == 'Z'", true); !strings.Contains(q.Prompt[1].Content, "464d54316132ff") ||
		!strings.Contains(q.Prompt[1].Content, `encoding="hex"`) {
		t.Errorf("a binary seed is shown as:\n%s", q.Prompt[1].Content)
	}
}

func TestUnstableBranchesAreDropped(t *testing.T) {
	program := cctest.Newest().Compile(t, "testdata/format.c", "-g", "-fsanitize=fuzzer")
	// The coin is tossed anew in each replay, so it slips through now and then.
	target, asked := openFormat(t, runner.Config{Program: program}), 0
	for range 12 {
		b := build(t, target, Options{All: true}, "FMT2?")
		if b.Dropped[Unstable] == 0 {
			asked++
		}
	}
	if asked > 7 {
		t.Errorf("a coin toss became a question %d times in 12", asked)
	}
	if b := build(t, openFormat(t, runner.Config{Program: program, Deterministic: true}), Options{All: true}, "FMT2?"); b.Dropped[Unstable] > 0 {
		t.Errorf("a deterministic target has unstable branches: %v", b.Dropped)
	}
}

func TestLongSeedsShrink(t *testing.T) {
	seed := "FMT3" + strings.Repeat("filler ", 5000) + "|" + strings.Repeat("filler ", 5000)
	b := build(t, openFormat(t, runner.Config{}, "-g"), Options{}, seed)
	if q := b.mustAsk(t, "data[i] == ','", true); len(q.Seed) > shrinkAbove || !bytes.HasPrefix(q.Seed, []byte("FMT3")) || b.Dropped[TooLong] > 0 {
		t.Errorf("the seed has %d bytes; dropped: %v", len(q.Seed), b.Dropped)
	}
}

func TestBudgetCostsOuterFramesFirst(t *testing.T) {
	target := openFormat(t, runner.Config{}, "-g")
	last, sawOuterGo := 0, false
	for budget := 800; ; budget -= 40 {
		b := build(t, target, Options{MaxPromptTokens: budget, Template: PlainTemplate}, "FMT1a2c")
		q := b.about("value == 'Z'", true)
		if q == nil {
			if b.Dropped[TooLong] == 0 || !sawOuterGo {
				t.Errorf("at %d tokens: dropped %v; outer frames went first: %t", budget, b.Dropped, sawOuterGo)
			}
			return
		}
		text := q.Prompt[1].Content
		for _, kept := range []string{"FMT1a2c", marker(q.Condition, true), "from False to True."} {
			if !strings.Contains(text, kept) || EstimateTokens(q.Prompt) > budget || last > 0 && q.PromptTokens > last {
				t.Fatalf("at %d tokens, %q is lost or the prompt is too long:\n%s", budget, kept, text)
			}
		}
		last, sawOuterGo = q.PromptTokens, sawOuterGo || !strings.Contains(text, "memcmp") && strings.Contains(text, "if (!check)")
	}
}

func TestMovedAndChangedSources(t *testing.T) {
	text, _ := os.ReadFile("testdata/format.c")
	header, _ := filepath.Abs("testdata")
	crlf := "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n")
	for _, debug := range []string{"-gdwarf-5", "-g0"} {
		source, moved := cctest.WriteFile(t, t.TempDir(), "src/format.c", crlf), filepath.Join(t.TempDir(), "là bas")
		target := openFormat(t, runner.Config{Program: cctest.Newest().Compile(t, source, debug, "-fsanitize=fuzzer", "-I", header)})
		before := build(t, target, Options{}, "FMT1a2c").mustAsk(t, "value == 'Z'", true)
		if err := os.Remove(source); err != nil {
			t.Fatal(err)
		}
		expect := func(want string, sources Sources) {
			t.Helper()
			if _, err := Build(t.Context(), target, seedsOf("FMT1a2c"), Options{Sources: sources}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", debug, err, want)
			}
		}
		expect("is missing: set file_path_prefix", Sources{})
		cctest.WriteFile(t, moved, source, crlf)
		after := build(t, target, Options{Sources: Sources{Prefix: moved, Only: []string{moved}}}, "FMT1a2c").mustAsk(t, "value == 'Z'", true)
		if after.ID != before.ID || !slices.Equal(after.Prompt, before.Prompt) || strings.Contains(after.Prompt[1].Content, "\r") {
			t.Errorf("the question changed with the move, or has CRs:\n%q", after.Prompt[1].Content)
		}
		expect("matches none", Sources{Prefix: moved, Only: []string{"elsewhere"}})
		cctest.WriteFile(t, moved, source, "\n"+crlf)
		expect("has changed since", Sources{Prefix: moved})
		if debug != "-g0" {
			cctest.WriteFile(t, moved, source, strings.Replace(crlf, "'Z'", "'Y'", 1))
			expect("has changed since", Sources{Prefix: moved})
		}
	}
}

func TestCPlusPlus(t *testing.T) {
	program := cctest.Newest().Compile(t, "../llvmcov/testdata/templates.cc", "-std=c++17", "-O1", "-gline-tables-only")
	q := build(t, openFormat(t, runner.Config{Program: program}), Options{}, "cd").mustAsk(t, "c == '!'", true)
	if !slices.Equal(q.Stack, []string{"main", "shapes::Counter::operator+="}) || !strings.Contains(q.Prompt[1].Content, "for (char c : line)") {
		t.Errorf("stack %v, prompt:\n%s", q.Stack, q.Prompt[1].Content)
	}
}

func TestTrackerAsksOnlyAboutWhatIsUncovered(t *testing.T) {
	target := openFormat(t, runner.Config{}, "-g")
	tracker, err := NewTracker(t.Context(), target, Options{})
	if err != nil {
		t.Fatal(err)
	}
	add := func(input string) int {
		run, err := target.Run(t.Context(), []byte(input))
		if err != nil {
			t.Fatal(err)
		}
		gain := tracker.Gain(run)
		if added := tracker.Add(NewSeed(input, []byte(input)), run); added != gain {
			t.Errorf("Gain said %d and Add %d", gain, added)
		}
		return gain
	}
	first := add("FMT1a2c")
	truth, _ := ParseTruth(build(t, target, Options{}, "FMT1a2c").mustAsk(t, "value == 'Z'", true).GroundTruth)
	if tracker.Covers(truth) || add("FMT1a2d") != 0 || add("FMT1a2Z") != 1 || !tracker.Covers(truth) || tracker.Outcomes() != first+1 {
		t.Error("the tracker miscounts")
	}
	set, err := tracker.Questions(t.Context(), 0, func(string) bool { return false })
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	if set.Len() == 0 || set.Report.WithWitness > 0 {
		t.Errorf("%+v", set.Report)
	}
}
