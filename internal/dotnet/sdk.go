// Package dotnet makes .NET assemblies into targets. It rewrites them to count their branches, hosts
// them for scoring, and deploys them as libFuzzer programs. The work is done by the C# in the
// directory csharp, which the user's own SDK compiles on first use.
package dotnet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/sandbox"
	"branchflip/internal/toolchain"
)

// oldestSDK has the oldest compiler that knows the C# of the directory csharp.
const oldestSDK = 8

// Quiet keeps the SDK from calling home, from leaving servers behind and from needing ICU.
var Quiet = []string{"DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_NOLOGO=1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1", "MSBUILDDISABLENODEREUSE=1", "UseSharedCompilation=false", invariant + "=1"}

// SDK is an installation of .NET, with its newest compiler and framework.
type SDK struct {
	Root, Version string
	framework     string // the directory of the runtime
}

// FindSDK returns the installation in $DOTNET_ROOT, or else that of the dotnet on the PATH.
func FindSDK() (SDK, error) {
	missing := &toolchain.Missing{
		What:     fmt.Sprintf("the .NET SDK %d or later is neither in $DOTNET_ROOT nor on the PATH", oldestSDK),
		Packages: "it from Microsoft, or the package dotnet-sdk",
	}
	program, err := exec.LookPath("dotnet")
	if root := os.Getenv("DOTNET_ROOT"); root != "" {
		program, err = filepath.Abs(filepath.Join(root, "dotnet"))
	}
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return SDK{}, missing
	}
	root := filepath.Dir(program)
	s := SDK{root, filepath.Base(newest(filepath.Join(root, "sdk"))), newest(filepath.Join(root, "shared", "Microsoft.NETCore.App"))}
	if s.framework == "" || versionOf(s.Version)[0] < oldestSDK {
		return SDK{}, missing
	}
	return s, nil
}

// Program returns the path of the dotnet command.
func (s SDK) Program() string { return filepath.Join(s.Root, "dotnet") }

// Framework returns the name by which a project targets the SDK's framework.
func (s SDK) Framework() string { return fmt.Sprintf("net%d.0", versionOf(s.Version)[0]) }

// Compile runs the C# compiler, for the SDK's framework.
func (s SDK) Compile(ctx context.Context, args ...string) error {
	argv := []string{filepath.Join(s.Root, "sdk", s.Version, "Roslyn", "bincore", "csc.dll"), "-nologo", "-unsafe", "-deterministic"}
	pack := newest(filepath.Join(s.Root, "packs", "Microsoft.NETCore.App.Ref"))
	for _, reference := range filesIn(newest(filepath.Join(pack, "ref")), ".dll") {
		argv = append(argv, `-reference:"`+reference+`"`)
	}
	return runTool(ctx, exec.Command(s.Program(), append(argv, args...)...))
}

// runTool runs a tool that runs none of the target's code, with some more variables.
func runTool(ctx context.Context, cmd *exec.Cmd, variables ...string) error {
	cmd.Env = append(append(sandbox.KeylessEnviron(), invariant+"=1"), variables...)
	return sandbox.RunQuietly(ctx, cmd, sandbox.Limits{NoSandbox: true})
}

// newest returns the entry of a directory that is named for the highest version, or "".
func newest(dir string) string {
	paths := filesIn(dir, "")
	if len(paths) == 0 {
		return ""
	}
	return slices.MaxFunc(paths, func(a, b string) int { return slices.Compare(versionOf(filepath.Base(a)), versionOf(filepath.Base(b))) })
}

func versionOf(name string) (numbers []int) {
	for part := range strings.SplitSeq(name, ".") {
		n, _ := strconv.Atoi(part) // a word counts as 0
		numbers = append(numbers, n)
	}
	return numbers
}
