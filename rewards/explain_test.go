package rewards

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/runner"
)

const checked = `#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
static jmp_buf failed;
static volatile int sink;
struct guard { ~guard() { sink++; } };
static void fail(const char *why) { fprintf(stderr, "first\n%s\n", why); longjmp(failed, 1); }
static void check_sum(const char *s) { if (s[1] + 1 != s[2]) fail("bad sum"); }
static void check_end(const char *s) { if (s[3] == 'L') fail("bad end"); }
static void throws(const char *s) { guard g; if (s[3] == 'T') throw 1; }
static void parse(const char *s) {
  guard g;
  throws(s);
  if (s[3] == 'X') exit(1);
  if (s[1] == 'k') sink++;
}
extern "C" int LLVMFuzzerTestOneInput(const char *s, size_t size) {
  if (size < 4 || s[0] != 'C') return 0;
  volatile int good = 0;
  if (!setjmp(failed)) { check_sum(s); good = 1; }
  if (!setjmp(failed)) check_end(s);
  try { if (good || s[3] == 'X') parse(s); } catch (int) {}
  return 0;
}
`

func checkedTarget(t *testing.T) (*runner.Target, *questions.Truth) {
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "checked.cc", checked), "-g", "-fsanitize=fuzzer")
	target := runnertest.Open(t, runner.Config{Program: program, MaxInput: 100})
	return target, truthAbout(t, buildSet(t, target, questions.Options{}, "Cab."), "s[1] == 'k'", true)
}

func TestExplain(t *testing.T) {
	target, truth := checkedTarget(t)
	const sum = "An error was raised in fail (line 7) < check_sum (line 8) < LLVMFuzzerTestOneInput (line 20). "
	for input, want := range map[string]string{
		"Ccd.": "never made it true. The compiled condition compared 99 (0x63) with 107 (0x6b).",
		"Ckk.": sum + `The program's last message was "bad sum".`,
		"CkkL": sum + `The last one came from check_end (line 9) < LLVMFuzzerTestOneInput (line 21). The program's last message was "bad end".`,
		"CklT": "An error was raised in throws (line 10) < parse (line 13) < LLVMFuzzerTestOneInput (line 22).",
		"CkkX": sum + `The run ended in parse (line 14) < LLVMFuzzerTestOneInput (line 22). The program's last message was "bad sum".`,
		"junk": "it did not enter parse.",
	} {
		v := verdictFor(t, target, truth, input, Strict)
		if v.Ending != nil || v.Operands != "" {
			t.Errorf("%s: scoring alone has explained it", input)
		}
		if err := v.Explain(t.Context(), target, truth); err != nil || !strings.HasSuffix(v.Feedback(), want) {
			t.Errorf("%s: got %q, %v; want %q at its end", input, v.Feedback(), err, want)
		}
	}
}

func programAnswer(source string) string {
	return "<answer encoding=\"python\">\n```python\n" + source + "\n```\n</answer>"
}

func TestProgramsAsAnswers(t *testing.T) {
	target, truth := checkedTarget(t)
	for source, want := range map[string]string{
		"k = ord('k')\nprint('C%c%c' % (k, k + 1))": "",
		"print(k)":         "failed: line 1, in <module>: print(k)\nNameError",
		"b'Ckl.'":          "wrote nothing",
		"print('C' * 100)": "more than 100 bytes",
	} {
		v, err := Score(t.Context(), target, truth, programAnswer(source), Strict)
		if err != nil {
			t.Fatal(err)
		}
		if (v.Status == Inverted) != (want == "") || (v.Status == Malformed) != (want != "") || !strings.Contains(v.Result.Problem, want) {
			t.Errorf("%s: got %+v", source, v.Result)
		}
	}
}

func TestServiceRunsProgramsAndExplains(t *testing.T) {
	target, truth := checkedTarget(t)
	s := startService(t, ServiceOptions{}, target)
	encoded, _ := json.Marshal(truth)
	item := func(response string) any {
		return map[string]string{"ground_truth": string(encoded), "response": response}
	}
	const source = "print('Ckl')"
	for range 2 { // the same text is another answer as a program
		if results := s.score("", item(programAnswer(source)), item(Format([]byte(source)))); results[0]["status"] != "inverted" || results[1]["status"] != "missed" {
			t.Errorf("got %v", results)
		}
	}
	s.expectMetrics("cache_hits_total 2")

	if result := s.score("", item("<answer>Ckk.</answer>"))[0]; result["feedback"] != nil {
		t.Errorf("/v1/score gave %v", result)
	}
	_, text := s.send(t.Context(), "POST", "/v1/try", scoreBody("", []any{item("<answer>Ckk.</answer>"), item("none")}))
	for _, want := range []string{`"status":"missed"`, `last message was \"bad sum\"."`, `"message":"bad sum"`, "left the path", `"problem":"there is no complete`} {
		if !strings.Contains(text, want) {
			t.Errorf("/v1/try gave %s, without %s", text, want)
		}
	}
}

// With the slow lane shut, endless programs never end, and must still leave the quick one.
func TestEndlessProgramsMakeWay(t *testing.T) {
	target, _ := checkedTarget(t)
	ctx, cancel := context.WithCancel(t.Context())
	var endless sync.WaitGroup
	defer func() { cancel(); endless.Wait() }()
	for slowLane.TryAcquire(1) {
		defer slowLane.Release(1)
	}
	for i := range laneWidth {
		endless.Go(func() {
			if _, fault, err := (&ProgramError{fmt.Sprint("while True: ", i)}).Run(ctx, target); err == nil {
				t.Errorf("an endless program stayed in the quick lane until %s", fault)
			}
		})
	}
	for quickLane.TryAcquire(laneWidth) { // until they have begun
		quickLane.Release(laneWidth)
	}
	if err := quickLane.Acquire(ctx, laneWidth); err != nil {
		t.Fatal(err)
	}
	quickLane.Release(laneWidth)
}
