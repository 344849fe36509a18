// Package dotnettest compiles C# for tests.
package dotnettest

import (
	"os"
	"path/filepath"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/dotnet"
	"branchflip/internal/hosted"
)

// SDK returns the SDK, also if `make test` put it in build/tools, and makes it this process's.
// If it is missing, the test fails in CI and is skipped elsewhere.
func SDK(t testing.TB) dotnet.SDK {
	t.Helper()
	program, err := filepath.EvalSymlinks(cctest.Tool(t, "dotnet"))
	if err == nil {
		err = os.Setenv("DOTNET_ROOT", filepath.Dir(program)) // t.Setenv would rule out parallel tests
	}
	if err != nil {
		t.Fatal(err)
	}
	sdk, err := dotnet.FindSDK()
	if err != nil {
		t.Fatal(err)
	}
	return sdk
}

// Compile builds source files into an assembly in a temporary directory, as the configuration Release does.
func Compile(t testing.TB, class string, sources ...string) hosted.Target {
	t.Helper()
	return compile(t, class, sources, "-optimize+")
}

// CompileDebug is Compile for the configuration Debug.
func CompileDebug(t testing.TB, class string, sources ...string) hosted.Target {
	t.Helper()
	return compile(t, class, sources, "-optimize-", "-define:DEBUG")
}

func compile(t testing.TB, class string, sources []string, args ...string) hosted.Target {
	t.Helper()
	program := filepath.Join(t.TempDir(), "Fuzzers.dll")
	args = append(args, "-target:library", "-debug:portable", `-out:"`+program+`"`)
	for _, source := range sources {
		source, _ = filepath.Abs(source)
		args = append(args, source)
	}
	if err := SDK(t).Compile(t.Context(), args...); err != nil {
		t.Fatal(err)
	}
	return hosted.Target{Program: program, Class: class}
}
