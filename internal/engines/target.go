package engines

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/project"
)

// ForTarget returns the options filled in from a target. Without a name or a binary in
// them, a built target has AFL++ if it was built for that.
func (o Options) ForTarget(selection *project.Selection, target project.Target) (Options, error) {
	o.Target, o.LibFuzzerArgs = selection.RunnerConfig(target), nil
	for _, arg := range target.FuzzArgs {
		if path, isDict := strings.CutPrefix(arg, "-dict="); !isDict {
			o.LibFuzzerArgs = append(o.LibFuzzerArgs, arg)
		} else if target.Dict = path; path != "" && !filepath.IsAbs(path) {
			target.Dict = filepath.Join(target.Dir, path)
		}
	}
	o.Dict = cmp.Or(o.Dict, target.Dict)
	// A limit that the user gives for this run beats the target's own flag.
	if selection.Overrides.Timeout > 0 && o.flag("timeout", o.targetSeconds()) != o.targetSeconds() {
		o.LibFuzzerArgs = append(o.LibFuzzerArgs, fmt.Sprint("-timeout=", o.targetSeconds()))
	}
	if limit := selection.Overrides.MemoryMB; limit > 0 && o.flag("rss_limit_mb", limit) != limit {
		o.LibFuzzerArgs = append(o.LibFuzzerArgs, fmt.Sprint("-rss_limit_mb=", limit))
	}
	if o.Binary == "" && target.Build != nil && target.Build.Sanitizers != nil {
		o.Sanitizers = strings.Fields(strings.ToLower(strings.Join(target.Build.Sanitizers, " ")))
	}
	switch {
	case o.Binary != "":
	case len(target.Launcher) > 0 && o.Name != AFL:
		o.Name, o.Launcher, o.Dir = LibFuzzer, target.Launcher, target.Dir
	case target.Runtime != "":
		if target.Build != nil {
			if err := target.CheckBuilt(builder.LibFuzzer); err != nil {
				return o, err
			}
		}
		err := o.drive(target)
		return o, err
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
