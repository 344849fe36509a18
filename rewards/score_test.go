package rewards

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/runner"
)

func TestExtract(t *testing.T) {
	const malformed = "\x00malformed"
	for response, want := range map[string]string{
		"<answer>x</answer>":                                    "x",
		"<think>a</think><answer>\n\nx\n\n</answer>":            "\nx\n",
		"reasoning</think>\n<answer>x</answer>":                 "x",
		"<think><answer>no</answer></think><answer>x</answer>":  "x",
		"<answer>a</answer><answer>b</answer><answer>cut off":   "b",
		"Use <answer> tags: <answer>x</answer> as in </answer>": "x",
		"<answer>\n```js\nx\n```\n</answer>":                    "x",
		"<answer>\r\n```js\r\na\r\nb\r\n```\r\n</answer>":       "a\r\nb",
		"<answer>````\n```\nx\n```\n````</answer>":              "```\nx\n```",
		"<answer>```x```</answer>":                              "```x```",
		"<ANSWER> x </ANSWER>":                                  " x ",
		"<answer></answer>":                                     "",
		"<answer>a<think>b</answer>":                            "a<think>b",
		`<answer encoding="hex">00 ff` + "\n41</answer>":        "\x00\xffA",
		"<answer encoding='base64'>\n```\nAP8=\n```\n</answer>": "\x00\xff",
		"no tags":                             malformed,
		"<answer>cut off":                     malformed,
		"<think><answer>x</answer>":           malformed,
		"<think><answer>x</answer></think>":   malformed,
		`<answer encoding="hex">0g</answer>`:  malformed,
		`<answer encoding="rot13">x</answer>`: malformed,
	} {
		got, err := Extract(response)
		if (err != nil) != (want == malformed) || err == nil && string(got) != want {
			t.Errorf("Extract(%q) = %q, %v; want %q", response, got, err, want)
		}
	}
}

func TestFormatSurvivesExtract(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\r", "\r\n", " ", "```", "x", "<answer>", "</answer>", "</think>", "\xff", "é"})
	for seed := range 2000 {
		input := []byte(strings.Join(rapid.SliceOfN(pieces, 0, 6).Example(seed), ""))
		if got, err := Extract(Format(input)); err != nil || !bytes.Equal(got, input) {
			t.Fatalf("%q came back as %q, %v", input, got, err)
		}
	}
}

func FuzzExtract(f *testing.F) {
	f.Add("<think>a</think><answer encoding=\"hex\">\n```\n41\n```\n</answer>")
	f.Fuzz(func(t *testing.T, text string) {
		if input, err := Extract(text); err == nil && len(input) > len(text) {
			t.Fatal("the input is longer than the response")
		}
		var all []string
		for input := range ExtractAll(Format([]byte(text)) + "<answer>next</answer><answer>cut") {
			all = append(all, string(input))
		}
		if len(all) != 2 || all[0] != text || all[1] != "next" {
			t.Fatalf("%q came back as %q", text, all)
		}
		if got, err := Extract(Format([]byte(text))); err != nil || string(got) != text {
			t.Fatalf("%q came back as %q, %v", text, got, err)
		}
	})
}

const gates = `#include <stddef.h>
#include <string.h>
#include <sys/random.h>
static volatile int sink;
static void inner(const char *s) {
  if (s[2] == 'x') return;
  if (s[3] == 'k') {
    if (s[4] == '!') sink = 1;
  }
  unsigned char coin = 0;
  if (s[4] == '?') getrandom(&coin, 1, 0);
  if (coin & 1) sink = 2;
}
static void outer(const char *s) {
  if (s[1] == 'i') inner(s);
}
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size >= 5 && data[0] == 'o') outer(data);
  return 0;
}
`

func gatesTarget(t *testing.T, source string) *runner.Target {
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "gates.c", source), "-g", "-O1", "-fsanitize=fuzzer")
	return runnertest.Open(t, runner.Config{Program: program, MaxInput: 100})
}

func TestPresets(t *testing.T) {
	target := gatesTarget(t, gates)
	truth := truthAbout(t, buildSet(t, target, questions.Options{}, "oi.k."), "s[4] == '!'", true)
	// The waypoints that count under strict are outer, inner, two guards and the condition.
	partial := func(passed float64) float64 { return 0.1 + 0.9*passed/5*passed/5 }
	for _, c := range []struct {
		input           string
		status          Status
		strict, classic float64
		feedback        string
	}{
		{"oi.k!", Inverted, 2, 2, "made the condition true"},
		{"oi.kk", Reached, 1, 1, "never made it true"},
		{"oi...", Missed, partial(3), 1, "did make `s[2] == 'x'` false (line 6), but left the path there: it did not make `s[3] == 'k'` true (line 7)"},
		{"oix..", Missed, partial(2), 1, "did enter inner"},
		{"o....", Missed, partial(1), 4.0 / 9, "did not enter inner"},
		{"junk!", Missed, 0.1, 1.0 / 9, "did not enter outer"},
		{"oi.k.", Copied, 0, 0.1, "the seed again"},
		{strings.Repeat("x", 101), Malformed, 0, 0, "larger than max_input"},
	} {
		for preset, want := range map[Preset]float64{Strict: c.strict, Classic: c.classic} {
			v := verdictFor(t, target, truth, c.input, preset)
			if v.Status != c.status || math.Abs(v.Score-want) > 1e-9 || !strings.Contains(v.Feedback(), c.feedback) {
				t.Errorf("%q under %s: %+v, %q; want %s, %g, %q", c.input, preset, v.Result, v.Feedback(), c.status, want, c.feedback)
			}
		}
	}
	if strict, classic := verdictFor(t, target, truth, "oi.k. \n", Strict), verdictFor(t, target, truth, "oi.k. \n", Classic); strict.Status != Copied || classic.Status != Reached {
		t.Errorf("the seed with white space is %s under strict and %s under classic", strict.Status, classic.Status)
	}
}

func TestForeignQuestionIsAnError(t *testing.T) {
	truth := truthAbout(t, buildSet(t, gatesTarget(t, gates), questions.Options{}, "oi.k."), "s[4] == '!'", true)
	if v := verdictFor(t, gatesTarget(t, strings.Replace(gates, "s[1] == 'i'", "s[1] == 'i' || !s[1]", 1)), truth, "oi.k!", Strict); v.Score != 2 {
		t.Errorf("a change to another function must not matter: %+v", v.Result)
	}
	other := gatesTarget(t, strings.Replace(gates, "s[2] == 'x'", "s[2] == 'x' || !s[2]", 1))
	for _, response := range []string{"<answer>oi.k!</answer>", "malformed"} {
		if _, err := Score(t.Context(), other, truth, response, Strict); err == nil || !strings.Contains(err.Error(), "another build") {
			t.Errorf("got %v", err)
		}
	}
}

func TestSelfTestCanFail(t *testing.T) {
	set := buildSet(t, gatesTarget(t, gates), questions.Options{}, "oi.k.", "oi.k!")
	// The same mapping, but other behaviour.
	for source, fails := range map[string]bool{gates: false, strings.Replace(gates, "== '!'", "== '#'", 1): true} {
		report, err := SelfTest(t.Context(), gatesTarget(t, source), set, Strict, 50)
		if err != nil || len(report.Failures) > 0 != fails || report.Question.Witness == nil || report.Sampled != set.Len()-1 {
			t.Errorf("got %+v, %v; want failures: %t", report, err, fails)
		}
	}
}

func TestSelfTestSaysWhatItCouldNotCheck(t *testing.T) {
	target := gatesTarget(t, gates)
	for unchecked, seeds := range [][]string{{"oi.k.", "oi.k!"}, {"oi.k."}} {
		report, err := SelfTest(t.Context(), target, buildSet(t, target, questions.Options{}, seeds...), Strict, 50)
		if err != nil || len(report.Failures) > 0 || len(report.Unchecked) != unchecked {
			t.Errorf("with the seeds %q: %+v, %v", seeds, report, err)
		}
	}
}
