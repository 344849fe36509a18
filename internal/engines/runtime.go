package engines

import (
	"fmt"
	"maps"
	"slices"

	"branchflip/internal/project"
)

// drivers have, by the target's key runtime, what fuzzes a target that is no native program.
var drivers = map[string]driver{
	// Each is a file of this package.
}

// A driver sets the options' Launcher and Dir for a target. If it also sets Contained,
// it adds what the launcher needs to Target.ReadPaths and Target.Env, whose copies it has.
type driver func(o *Options, target project.Target) error

// drive fills in the options for a target with a runtime.
func (o *Options) drive(target project.Target) error {
	drive := drivers[target.Runtime]
	if drive == nil || o.Name == AFL {
		return fmt.Errorf("the target %s has the runtime %s, for which there is no such fuzzer: leave out --engine, or give it the key launcher", target.Name, target.Runtime)
	}
	env := map[string]string{}
	maps.Copy(env, o.Target.Env)
	o.Name, o.Target.Env, o.Target.ReadPaths = LibFuzzer, env, slices.Clone(o.Target.ReadPaths)
	return drive(o, target)
}
