package main

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"branchflip"
	"branchflip/internal/dotnet/dotnettest"
	"branchflip/internal/jvm/jvmtest"
	"branchflip/questions"
	"branchflip/rewards"
)

// The other samples are opened by the scripts formats and formats_auto.
const runtimeSamples = "testdata/formats/5"

func storedQuestions(t *testing.T, target string) (all []*questions.Question) {
	file, err := os.Open(filepath.Join(runtimeSamples, target+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	for q, err := range questions.Read(file, file.Name()) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, q)
	}
	if len(all) != 2 {
		t.Fatalf("%s has %d questions, want 2", file.Name(), len(all))
	}
	return all
}

func TestStoredQuestionsFitNewBuildsOfJavaAndCSharp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(runtimeSamples)); err != nil {
		t.Fatal(err)
	}
	java := jvmtest.Compile(t, "Word", filepath.Join(dir, "Word.java"))
	if err := cmp.Or(
		os.Symlink(java.Classpath[0], filepath.Join(dir, "classes")),
		dotnettest.SDK(t).Compile(t.Context(), "-optimize+", "-target:library", "-debug:portable",
			`-out:"`+filepath.Join(dir, "Word.dll")+`"`, filepath.Join(dir, "Word.cs")),
	); err != nil {
		t.Fatal(err)
	}
	scorer, err := branchflip.Open(t.Context(), filepath.Join(dir, "branchflip.yaml"), branchflip.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer scorer.Close()
	for _, target := range []string{"java", "csharp"} {
		// The first question is about the letter, and the second about the length.
		for i, q := range storedQuestions(t, target) {
			for j, input := range []string{"KY", "b", "cd"} {
				verdict, err := scorer.ScoreInput(t.Context(), q.GroundTruth, []byte(input), "")
				if err != nil || (verdict.Status == rewards.Inverted) != (i == j) {
					t.Errorf("%s: %q for `%s` got %+v, %v", target, input, q.Condition, verdict, err)
				}
			}
		}
	}
}

// A Rust function's name has a hash of the compiler's version, so these cannot be scored on a new build.
func TestStoredQuestionsAboutRustOpenWhole(t *testing.T) {
	for _, q := range storedQuestions(t, "rust") {
		truth, err := questions.ParseTruth(q.GroundTruth)
		if err != nil {
			t.Fatal(err)
		}
		if again, _ := json.Marshal(truth); string(again) != q.GroundTruth {
			t.Errorf("read %s as %s", q.GroundTruth, again)
		}
	}
}
