package rewards

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"branchflip/internal/truth"
	"branchflip/llvmcov"
	"branchflip/questions"
)

// letters has 26 features, each of which one letter anywhere after "GO" turns on, and a check that any feature passes too.
func letters() string {
	source := "#include <string.h>\nstatic volatile int sink;\nint LLVMFuzzerTestOneInput(const char *data, size_t size) {\n" +
		"  if (size < 2 || memcmp(data, \"GO\", 2)) return 0;\n  int used = 0;\n"
	for letter := 'a'; letter <= 'z'; letter++ {
		source += fmt.Sprintf("  if (memchr(data, '%c', size)) sink = used = 1;\n", letter)
	}
	return source + "  if (used) sink = 2;\n  return 0;\n}\n"
}

func TestAimedPaysByBreadth(t *testing.T) {
	target := gatesTarget(t, letters())
	set := buildSet(t, target, questions.Options{}, "GOwxyz")
	truth := truthAbout(t, set, "memchr(data, 'a', size)", true)
	last := 2.1
	for _, input := range []string{"GOaz", "GOabc", "GOabcd", "GOabcdefg", "GOabcdefghijklmnopqrstuvwxyz"} {
		v := verdictFor(t, target, truth, input, "")
		if v.Status != Inverted || v.Score >= last || v.Score <= 0.25 || (v.Score < 2) != strings.Contains(v.Feedback(), "the same run also flips") {
			t.Errorf("%s: %+v, %q, after %g", input, v.Result, v.Feedback(), last)
		}
		if strict := verdictFor(t, target, truth, input, Strict); strict.Score != 2 || strict.Lowered != "" {
			t.Errorf("%s under strict: %+v", input, strict.Result)
		}
		last = v.Score
	}
	if last > 0.3 {
		t.Errorf("the reply that tries everything earns %g", last)
	}
	for input, want := range map[string]float64{"GOawxyz": 2, "GOwxyz;": 0.1, "junk": 0.1, "GOwxyz\n": 0} {
		if v := verdictFor(t, target, truth, input, ""); v.Score != want {
			t.Errorf("%q: %+v, want %g", input, v.Result, want)
		}
	}

	blind, err := TryBlind(t.Context(), target, set.All(), Strict)
	if err != nil || blind.Padded < 0.8 {
		t.Errorf("under strict, padding pays: %+v, %v", blind, err)
	}
	if blind, err = TryBlind(t.Context(), target, set.All(), ""); err != nil || blind.Preset != Aimed || blind.Padded > 0.11 || blind.Constant > 0.3 {
		t.Errorf("under aimed, it does not: %+v, %v", blind, err)
	}
}

func TestTryBlindJoinsWitnesses(t *testing.T) {
	// Every seed has each condition false too, so all questions want one to be true.
	target := gatesTarget(t, regexp.MustCompile(`if \(memchr\(data, ('.'), size\)\)`).ReplaceAllString(letters(), "for (size_t i = 0; i < size; i++) if (data[i] == $1)"))
	set := buildSet(t, target, questions.Options{}, "GOa", "GOb", "GOc", "GOd")
	blind, err := TryBlind(t.Context(), target, set.All(), Strict)
	if err != nil || strings.Count(string(blind.ConstantInput), "GO") < 3 {
		t.Errorf("got %+v, %v", blind, err)
	}
}

func TestQuestionsKeepTheirDefault(t *testing.T) {
	target := gatesTarget(t, letters())
	const broad = "GOabcdefghijklmnopqrstuvwxyz"
	stored := truthAbout(t, buildSet(t, target, questions.Options{}, "GO"), "memchr(data, 'a', size)", true)

	damaged := *stored
	damaged.Decoys = stored.Decoys[:len(stored.Decoys)-1]
	text, _ := json.Marshal(damaged)
	if _, err := questions.ParseTruth(string(text)); err == nil || !strings.Contains(err.Error(), "decoys are damaged") {
		t.Errorf("with decoys cut short: %v", err)
	}

	foreign := *stored
	foreign.Decoys = truth.Samples{{Size: 1, Decoys: []truth.Decoy{{Function: &llvmcov.Function{Name: "gone"}}}}}.Encode()
	if _, err := Score(t.Context(), target, &foreign, Format([]byte("junk")), ""); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("a wrong answer, with the decoys of another build: %v", err)
	}

	stored.Version, stored.Preset, stored.Decoys = 1, "", nil
	if v := verdictFor(t, target, stored, broad, ""); v.Score != 2 {
		t.Errorf("a question of version 1: %+v", v.Result)
	}
	if _, err := Score(t.Context(), target, stored, Format([]byte(broad)), Aimed); err == nil || !strings.Contains(err.Error(), "no decoys") {
		t.Errorf("a question of version 1 under aimed: %v", err)
	}
}
