// Package conformance has the tests that every hosted runtime must pass.
package conformance

import (
	"testing"

	"branchflip/internal/hosted"
	"branchflip/internal/jvm/jvmtest"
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
	{"java", "jvm", ".java", jvmtest.Compile, 0.4},
}

func (c compiler) config(t *testing.T, class, source string) runner.Config {
	built := c.compile(t, class, source)
	return runner.Config{Runtime: c.runtime, Program: built.Program, Classpath: built.Classpath, Class: built.Class, Sources: []string{source}, Workers: 1}
}

func open(t *testing.T, config runner.Config) *runner.Target {
	t.Helper()
	target, err := runner.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(target.Close)
	return target
}

func run(t *testing.T, target *runner.Target, input string) *runner.Result {
	t.Helper()
	result, err := target.Run(t.Context(), []byte(input))
	if err != nil {
		t.Fatalf("%.40q: %v", input, err)
	}
	return result
}
