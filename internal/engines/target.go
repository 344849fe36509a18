package engines

import (
	"cmp"

	"branchflip/internal/builder"
	"branchflip/internal/project"
)

// ForTarget returns the options filled in from a target. Without a name or a binary in
// them, a built target has AFL++ if it was built for that.
func (o Options) ForTarget(selection *project.Selection, target project.Target) (Options, error) {
	o.Target, o.Dict, o.LibFuzzerArgs = selection.RunnerConfig(target), cmp.Or(o.Dict, target.Dict), target.FuzzArgs
	switch {
	case o.Binary != "":
	case len(target.Launcher) > 0 && o.Name != AFL:
		o.Name, o.Launcher, o.Dir = LibFuzzer, target.Launcher, target.Dir
	case target.Build == nil:
		return o, project.Usagef("pass --fuzz-binary to start a fuzzer, or --attach to join one")
	case o.Name == AFL || o.Name == "" && target.Binaries[builder.AFL] != "":
		o.Name, o.Binary, o.CmpLog = AFL, target.Binaries[builder.AFL], target.Binaries[builder.CmpLog]
		return o, target.CheckBuilt(builder.AFL)
	default:
		o.Name, o.Binary = LibFuzzer, target.Binaries[builder.LibFuzzer]
		return o, target.CheckBuilt(builder.LibFuzzer)
	}
	return o, nil
}
