package engines

import (
	"context"
	"path/filepath"
	"regexp"

	"branchflip/internal/builder"
	"branchflip/internal/dotnet"
	"branchflip/internal/project"
	"branchflip/internal/sandbox"
)

var dotNetRefusal = regexp.MustCompile(`(?ms)^The fuzzer cannot run: .*`)

// driveDotNet starts the folder that the build made for a fuzzer, or one in the cache for an assembly of the user's.
func driveDotNet(o *Options, target project.Target) error {
	program := target.Binaries[builder.LibFuzzer]
	if target.Build == nil {
		ctx := context.Background() // only the first call takes seconds
		kit, err := dotnet.FindKit(ctx)
		if err != nil {
			return err
		}
		assembly, _ := filepath.Abs(target.Program) // without a working directory it is reported as missing
		if program, err = kit.Deployed(ctx, assembly, target.Class, o.Target.NoSandbox); err != nil {
			return err
		}
	}
	o.Launcher, o.Dir, o.Contained = []string{program}, target.Dir, true
	o.vm.refusal = dotNetRefusal
	o.Target.ReadPaths = append(o.Target.ReadPaths, sandbox.MachineFiles...)
	for _, arg := range target.Args {
		o.Launcher = append(o.Launcher, "--arg="+arg)
	}
	return nil
}
