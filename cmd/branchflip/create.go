package main

import (
	"github.com/spf13/cobra"

	"branchflip/internal/config"
	"branchflip/internal/scaffold"
)

func newCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Write a harness, and say what to add to the build",
		Example: `  branchflip create parse_fuzzer
  branchflip create parse_fuzzer -o fuzz/parse.cc`,
		Args: cobra.ExactArgs(1),
	}
	var harness scaffold.Harness
	flags := cmd.Flags()
	path := addConfigFlag(cmd)
	flags.StringVarP(&harness.Path, "output", "o", "", "the harness's `file` (default: NAME, with its language's ending)")
	flags.StringVar(&harness.Language, "language", "", "`name` of its language, such as c or cpp (default: the project's)")
	asJSON := flags.Bool("json", false, "print what was written as JSON")

	cmd.RunE = func(_ *cobra.Command, names []string) error {
		harness.Name = names[0]
		if err := harness.Check(); err != nil {
			return usageError{Err: err}
		}
		file, err := newSelection(*path).Project()
		if err != nil {
			return err
		}
		result, err := scaffold.Create(harness, file)
		if err != nil {
			return err
		}
		return printScaffold(result, "in "+result.Kind, "", *asJSON)
	}
	return cmd
}

func addConfigFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().String("config", "", "config `file` (default: the nearest "+config.FileName+")")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")
	return path
}
