//go:build runtimes

package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/findings"
	"branchflip/internal/harness/benchmark"
)

func javaHarness(class, body string) string {
	return "import words.Words;\npublic class " + class + " {\npublic static void fuzzerTestOneInput(byte[] data) {\n" + body + "\n}\n}\n"
}

func TestJavaGate(t *testing.T) {
	cctest.Tool(t, "mvn")
	source := must(filepath.Abs("testdata/maven"))
	project := Project{Name: "words", StateDir: filepath.Join(t.TempDir(), "état local"), Recipe: builder.Recipe{System: builder.Maven, Source: source}}
	g := must(Open(t.Context(), project, quick))
	for _, c := range []struct {
		name, method, body string
		want               Reason
		words              string
	}{
		{name: "right", method: "sum", body: "Words.sum(data);", words: "4 "},
		{name: "a bug", method: "value", body: "Words.value(data);", words: "candidate bug"},
		{name: "an error", body: "Words.sum(nothing);", want: BuildFailed, words: "/src/fuzz/CountFuzzer.java:4: error: cannot find symbol"},
		{name: "a refusal", method: "check", body: "Words.check(data);", want: CrashInHarness, words: "on purpose"},
		{name: "its own fault", body: "if (data.length == 2) Words.sum(new byte[] {data[2]});", want: CrashInHarness, words: "own code"},
		{name: "another method", method: "sum", body: "Words.count(data);", want: FunctionNotRun},
		{name: "a constant", method: "sum", body: "for (int i = 0; i < data.length % 3; i++) Words.sum(new byte[] {'1'});", want: InputIgnored},
		{name: "probes", body: "// branchflip.Probe.count(1);", want: Tampers},
	} {
		t.Run(c.name, func(t *testing.T) {
			candidate := Candidate{Code: []byte(javaHarness("CountFuzzer", c.body)), Replaces: "CountFuzzer", Dir: t.TempDir()}
			if c.method != "" {
				candidate.Function = &benchmark.Function{Name: "[words.Words]." + c.method + "(byte[])"}
			}
			v := must(g.Check(t.Context(), candidate))
			if expect(t, v, c.want, c.words); v.Accepted && v.Unchecked != nil {
				t.Errorf("unchecked: %v", v.Unchecked)
			}
			if v.Accepted && v.Crash != nil { // its command outlasts the build
				found := must(findings.NewStore(filepath.Join(project.StateDir, "findings")).List(v.TargetName()))[0]
				output, _ := exec.Command("sh", "-c", "export JAZZER_REPRODUCER_PATH="+t.TempDir()+"; "+found.Reproduction()).CombinedOutput()
				if !strings.Contains(string(output), "at words.Words.value(Words.java:23)") {
					t.Errorf("%s", output)
				}
			}
		})
	}
	t.Run("a tree", func(t *testing.T) {
		changed := filepath.Join(t.TempDir(), "words")
		if err := os.CopyFS(changed, os.DirFS(source)); err != nil {
			t.Fatal(err)
		}
		cctest.WriteFile(t, changed, "fuzz/SumFuzzer.java", javaHarness("SumFuzzer", "Words.sum(data);"))
		expect(t, must(g.CheckTree(t.Context(), Tree{Source: changed, Dir: t.TempDir()}))[0], "", "")
	})
}
