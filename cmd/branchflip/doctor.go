package main

import (
	"errors"

	"github.com/spf13/cobra"

	"branchflip/internal/doctor"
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
		checks := doctor.Run(cmd.Context(), *flags)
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
