// Package hosted is what the runtimes with a virtual machine have in common. Such a runtime rewrites
// a target so that it counts, describes the counters in a Map, and names a Host: a process that stays
// warm and runs one input after another. This package ties the map to the sources, and has the
// host's protocol. Package runner starts and contains hosts.
package hosted

import "context"

// Target is what a runtime is told of a target. Its paths are absolute.
type Target struct {
	Program   string
	Classpath []string
	Class     string
	Args      []string
	MemoryMB  int
	NoSandbox bool
}

// A Runtime is a virtual machine whose programs can be targets. It rewrites one, away from
// its own files and without running it. The same target gives the same map.
type Runtime func(context.Context, Target) (*Host, error)

// Host says how to start the process that runs a prepared target.
type Host struct {
	// Map is the path of the target's Map, as JSON.
	Map string
	// Command starts with the absolute path of a program. It limits the heap to Target.MemoryMB.
	Command []string
	Env     map[string]string
	// Read has the files and directories that the process reads or executes.
	Read []string
	// Beside has the files and directories that Target.Program needs in its directory.
	Beside []string
	// OneShot reports that the process cannot reset the target's state, so that each fresh run needs a new one.
	OneShot bool
}
