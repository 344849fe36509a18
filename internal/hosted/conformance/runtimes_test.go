// Package conformance has the tests that every hosted runtime must pass.
package conformance

import (
	"slices"
	"testing"

	"branchflip/internal/dotnet/dotnettest"
	"branchflip/internal/hosted"
	"branchflip/internal/jvm/jvmtest"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// A compiler is one way to make a target of a runtime.
type compiler struct {
	name, runtime, extension string
	compile                  func(t testing.TB, class string, sources ...string) hosted.Target
	// tied is the least share of a random program's conditions that can be asked about. Many are written so that they cannot.
	tied float64
}

var compilers = []compiler{
	{"java", "jvm", ".java", jvmtest.Compile, 0.3},
	{"csharp", "dotnet", ".cs", dotnettest.Compile, 0.3},
	{"csharp-debug", "dotnet", ".cs", dotnettest.CompileDebug, 0.3},
}

func onePerRuntime() []compiler {
	return slices.CompactFunc(slices.Clone(compilers), func(x, y compiler) bool { return x.runtime == y.runtime })
}

func (c compiler) config(t testing.TB, class, source string) runner.Config {
	built := c.compile(t, class, source)
	return runner.Config{Runtime: c.runtime, Program: built.Program, Classpath: built.Classpath, Class: built.Class, Sources: []string{source}, Workers: 1}
}

func run(t testing.TB, target *runner.Target, input string) *runner.Result {
	t.Helper()
	result, err := target.Run(t.Context(), []byte(input))
	if err != nil {
		t.Fatalf("%.40q: %v", input, err)
	}
	return result
}

func ask(t testing.TB, target *runner.Target, seeds []questions.Seed, options questions.Options) (all []*questions.Question) {
	set, err := questions.Build(t.Context(), target, seeds, options)
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	for q, err := range set.All() {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, q)
	}
	return all
}

func scorerOf(t testing.TB, target *runner.Target) *rewards.Scorer {
	scorer, err := rewards.NewScorer(target)
	if err != nil {
		t.Fatal(err)
	}
	return scorer
}

type answer struct {
	truth string
	input []byte
}

func score(t testing.TB, scorer *rewards.Scorer, a answer) *rewards.Verdict {
	v, err := scorer.ScoreInput(t.Context(), a.truth, a.input, "")
	if err != nil {
		t.Fatal(err)
	}
	return v
}
