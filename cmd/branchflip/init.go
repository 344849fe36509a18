package main

import (
	"github.com/spf13/cobra"

	"branchflip/internal/config"
	"branchflip/internal/scaffold"
)

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Detect the project here and write its " + config.FileName,
		Long: `Write a commented ` + config.FileName + ` for the project in the working directory, and for CMake
the module in cmake/branchflip/. The settings of a cifuzz.yaml are taken over. Nothing is overwritten.`,
		Example: `  branchflip init
  branchflip init --command 'make -C fuzz'`,
		Args: cobra.NoArgs,
	}
	recipeFlags, flags := addRecipeFlags(cmd), cmd.Flags()
	command := flags.String("command", "", "the shell `command` that builds the fuzzers")
	asJSON := flags.Bool("json", false, "print what was written as JSON")
	cmd.MarkFlagsMutuallyExclusive("command", "project")

	cmd.RunE = func(*cobra.Command, []string) error {
		recipe, err := recipeFlags.recipe()
		if err != nil {
			return err
		}
		recipe.Command = *command
		result, err := scaffold.Init(".", recipe)
		if err != nil {
			return err
		}
		return printScaffold(result, "for this "+result.Kind+" project", "note: ", *asJSON)
	}
	return cmd
}

func printScaffold(result scaffold.Result, purpose, beforeNotes string, asJSON bool) error {
	if asJSON {
		return printJSON(result)
	}
	printf("Wrote %s %s.\n", nearby(result.Files[0]), purpose)
	for _, path := range result.Files[1:] {
		printf("Wrote %s.\n", nearby(path))
	}
	for _, note := range result.Notes {
		printf("%s%s\n", beforeNotes, note)
	}
	notef("\nNext: %s.", result.Next)
	return nil
}
