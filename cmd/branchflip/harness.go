package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"branchflip/internal/config"
	"branchflip/internal/harness"
)

// addProjectFlags adds the flags that name the project of a harness command, and say how its harnesses are tried.
func addProjectFlags(cmd *cobra.Command) *harness.Selection {
	p, flags := &harness.Selection{}, cmd.Flags()
	flags.StringVar(&p.Config, "config", "", "config `file` with a build section (default: the nearest "+config.FileName+")")
	flags.StringVar(&p.Dir, "project", "", "OSS-Fuzz project `directory`, in place of a config")
	flags.StringArrayVar(&p.Sources, "source", nil, "source `directory`; PATH=DIR stands for another download to $SRC/PATH (repeatable)")
	cmd.MarkFlagsMutuallyExclusive("project", "config")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")
	addGateFlags(cmd, &p.Options)
	return p
}

func addGateFlags(cmd *cobra.Command, options *harness.Options) {
	flags := cmd.Flags()
	options.RunTime, options.Notify = harness.DefaultRunTime, note
	flags.Var((*runTime)(&options.RunTime), "run-timeout", "how long to fuzz each harness, old or new; a bare number is seconds")
	flags.IntVar(&options.Runs, "runs", 0, "also stop fuzzing a harness after this many inputs")
	flags.IntVarP(&options.Jobs, "jobs", "j", 0, "harnesses to build and fuzz at once (default: one per core)")
	flags.BoolVar(&options.NoSandbox, "no-sandbox", false, "build and run harnesses uncontained, with all your rights")
}

// runTime is a duration that may also be given in seconds, as OSS-Fuzz-Gen takes it.
type runTime time.Duration

func (t *runTime) String() string { return time.Duration(*t).String() }
func (t *runTime) Type() string   { return "duration" }

func (t *runTime) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Second {
		return fmt.Errorf("give a second or more, as in 30 or 5m")
	}
	*t = runTime(d)
	return nil
}
