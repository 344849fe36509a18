package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/harness"
)

func newHarnessAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt DIR",
		Short: "Make targets of accepted harnesses",
		Long: `Copy the accepted harnesses in or below DIR, with their corpora, to harnesses/ beside the
config, add a target for each, and build it for coverage. DIR is the output of harness gen or
harness agent, or any directory in it. Of several harnesses for one function, the best is taken.`,
		Example: `  branchflip harness adopt results
  branchflip harness adopt results/output-cjson-cjson_minify --name minify`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	given := flags.String("config", "", "config `file` to add to (default: the nearest "+config.FileName+", or a new one here)")
	name := flags.String("name", "", "`name` of the target, if DIR has one harness (default: fuzz_FUNCTION, or the fuzzer's)")
	noBuild := flags.Bool("no-build", false, "do not build the new targets")
	noSandbox := flags.Bool("no-sandbox", false, "build uncontained, with all your rights")
	asJSON := flags.Bool("json", false, "print the summary as JSON")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		winners, err := harness.Winners(args[0])
		if err != nil {
			return err
		} else if *name != "" && len(winners) > 1 {
			return usagef("--name is for one harness, and %s has %d: name the directory of one, such as %s", args[0], len(winners), winners[0].Dir)
		}
		path := cmp.Or(*given, config.Find(), config.FileName)
		var all []*harness.Adopted
		for _, v := range winners {
			adopted, err := harness.Adopt(v, path, *name)
			if err != nil {
				return err
			}
			if all = append(all, adopted); !*asJSON {
				printAdopted(adopted, v)
			}
		}
		if !*noBuild {
			if err := buildAdopted(cmd.Context(), path, all, builder.Options{NoSandbox: *noSandbox}); err != nil {
				return err
			}
		}
		if *asJSON {
			return printJSON(map[string]any{"config": path, "targets": all})
		}
		notef("Next: branchflip questions --target %[1]s -o questions.jsonl, or branchflip fuzz --target %[1]s", all[0].Target)
		return nil
	}
	return cmd
}

func printAdopted(a *harness.Adopted, v *harness.Verdict) {
	if a.Known {
		printf("%s: adopted already, in %s\n", a.Target, nearby(a.Dir))
		return
	}
	printf("%s: %d new lines, %d inputs, in %s\n", a.Target, a.NewLines, a.Inputs, nearby(a.Dir))
	for _, u := range v.Unchecked {
		notef("warning: %s was not checked for %s: %s", u.Check, a.Target, u.Why)
	}
}

func buildAdopted(ctx context.Context, path string, all []*harness.Adopted, options builder.Options) error {
	file, err := newSelection(path).Project()
	for _, adopted := range all {
		if err == nil {
			_, err = file.BuildTarget(ctx, adopted.Target, options, builder.Coverage)
		}
	}
	return err
}
