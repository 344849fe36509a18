package engines

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"syscall"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/dotnet"
	"branchflip/internal/findings"
	"branchflip/internal/jvm"
	"branchflip/internal/project"
	"branchflip/internal/sandbox"
)

// drivers have, by the target's key runtime, what fuzzes a target that is no native program.
var drivers = map[string]driver{
	dotnet.Name: driveDotNet,
	jvm.Name:    jazzer,
}

// A driver sets the options' Launcher and Dir for a target. If it also sets Contained,
// it adds what the launcher needs to Target.ReadPaths and Target.Env, whose copies it has.
type driver func(o *Options, target project.Target) error

// virtualMachine has the habits of a runtime that a driver starts.
type virtualMachine struct {
	// briefArgs follow the program's name in a process that only runs some inputs.
	briefArgs []string
	// socketFailure is set if it tries sockets whenever it starts, so that their denial says
	// nothing. It matches the report of a failure that comes from one.
	socketFailure *regexp.Regexp
	// refusal matches its words for a fault of the target's files, which is not the input's, and all that follows them.
	refusal *regexp.Regexp
}

var socketDenial = sandbox.CallDenial(syscall.SYS_SOCKET)

func (vm virtualMachine) isRoutine(denial string) bool {
	return vm.socketFailure != nil && denial == socketDenial
}

// noteDenials adds to a report what its process was denied.
func (o *Options) noteDenials(report *findings.Report, denied *[]string) {
	if o.vm.socketFailure != nil && !o.Target.NoSandbox && o.vm.socketFailure.MatchString(report.Log) {
		*denied = append(*denied, socketDenial)
	}
	report.Denied = *denied
}

// ForFuzzer returns the options for a built fuzzer, which may have a runtime.
func (o Options) ForFuzzer(f builder.Fuzzer) (Options, error) {
	if f.Runtime == "" {
		o.Binary = f.Path
		return o, nil
	}
	target := config.Target{Program: f.Path, Runtime: f.Runtime, Class: f.Class, Classpath: f.Classpath}
	err := o.drive(project.Target{Name: f.Name, Dir: "/", Target: target})
	return o, err
}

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
