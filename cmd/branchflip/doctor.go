package main

import (
	"errors"

	"github.com/spf13/cobra"

	"branchflip/internal/doctor"
	"branchflip/internal/project"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine and a target lack, with the cure",
		Example: `  branchflip doctor
  branchflip doctor --program ./fuzzer --corpus seeds`,
		Args: cobra.NoArgs,
	}
	flags := addTargetFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the checks as JSON")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		checks := doctor.Machine(cmd.Context(), flags.NoSandbox)
		targets, targetErr := flags.Resolved()
		files, _ := flags.Projects() // resolved reports it
		for _, file := range files {
			if file.Build != nil && flags.Overrides.Program == "" {
				checks = append(checks, doctor.Recipe(*file.Build))
			}
		}
		if errors.Is(targetErr, project.ErrNotBuilt) {
			checks = append(checks, doctor.Check{Name: "target", Level: doctor.Warning, Detail: targetErr.Error()})
		} else if errors.As(targetErr, new(usageError)) {
			checks = append(checks, doctor.Check{Name: "target", Level: doctor.OK, Detail: "none named; pass --program or --config to check one"})
		} else if targetErr != nil {
			checks = append(checks, doctor.Check{Name: "config", Level: doctor.Problem, Detail: targetErr.Error()})
		}
		for _, target := range targets {
			checks = append(checks, doctor.Target(cmd.Context(), target, flags.RunnerConfig(target))...)
		}
		for _, check := range checks {
			if !*asJSON {
				printf("%-8s %-22s %s\n", check.Level, check.Name, check.Detail)
			}
			if check.Level == doctor.Problem {
				err = errors.New("doctor found problems")
			}
		}
		if *asJSON {
			return errors.Join(printJSON(checks), err)
		}
		return err
	}
	return cmd
}
