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
the module in cmake/branchflip/. The settings of a cifuzz.yaml are taken over. Nothing is overwritten.

The harnesses, sample inputs and dictionaries that the project has are found. With --library, and for a
project that is not set up to build harnesses, they are linked against the library that its own build makes.`,
		Example: `  branchflip init
  branchflip init --library
  branchflip init --command 'make -C fuzz'`,
		Args: cobra.NoArgs,
	}
	recipeFlags, flags := addRecipeFlags(cmd), cmd.Flags()
	command := flags.String("command", "", "the shell `command` that builds the fuzzers")
	library := flags.Bool("library", false, "build the project as it builds itself, so that its build files need no edit")
	asJSON := flags.Bool("json", false, "print what was written as JSON")
	cmd.MarkFlagsMutuallyExclusive("command", "project", "library")

	cmd.RunE = func(*cobra.Command, []string) error {
		recipe, err := recipeFlags.recipe()
		if err != nil {
			return err
		}
		if recipe.Command = *command; *library {
			recipe.System = config.Library
		}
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
	for _, line := range result.Notes {
		printf("%s%s\n", beforeNotes, line)
	}
	notef("\nNext: %s.", result.Next)
	return nil
}
