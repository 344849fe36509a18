package main

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/findings"
	"branchflip/internal/store"
	"branchflip/internal/triage"
)

func addFindingFlags(cmd *cobra.Command) *triage.Session {
	found := &triage.Session{}
	cmd.Flags().StringVar(&found.Dir, "findings", "", "`directory` of findings (default: .branchflip/findings beside the config, or else here)")
	return found
}

// exitStatus lets a bug decide the exit status, but does not let it hide another failure, such as a model's.
func exitStatus(found *triage.Session, failure error) error {
	status := found.Lost()
	if len(found.Met()) > 0 {
		status = errFinding
	}
	if status != nil && failure != nil {
		notef("warning: %v", failure)
	}
	return cmp.Or(status, failure)
}

func newFindingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "findings [ID...]",
		Short: "List the bugs that were found, or show some",
		Long: `List the findings of run, replay, fuzz and reward serve, one for each bug. With the start
of an id, show that finding: its stack, its minimised input and the command that reproduces it.`,
		Example: `  branchflip findings
  branchflip findings 3fa9
  branchflip findings --format sarif -o findings.sarif`,
	}
	found, flags := addFindingFlags(cmd), cmd.Flags()
	configPath := addConfigFlag(cmd)
	target := flags.String("target", "", "only the findings of the target with this `name`")
	format := flags.String("format", "text", "text, json or sarif")
	output := flags.StringP("output", "o", "", "write to this `file`, not to standard output")
	asJSON := flags.Bool("json", false, "the same as --format json")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	completeWith(cmd, "format", "json", "sarif", "text")

	cmd.RunE = func(_ *cobra.Command, ids []string) error {
		if *format = strings.ToLower(*format); !slices.Contains([]string{"text", "json", "sarif"}, *format) {
			return usagef("unknown format %q: use text, json or sarif", *format)
		}
		listing, err := found.List(newSelection(*configPath), *target, ids)
		if err != nil {
			return err
		}
		list := listing.Findings
		return writeOutput(*output, func(w io.Writer) error {
			switch {
			case *asJSON || *format == "json":
				return store.EncodeJSON(w, map[string]any{"version": findings.Version, "findings": findings.WithPaths(list)})
			case *format == "sarif":
				return findings.WriteSARIF(w, list, listing.Repository)
			case len(list) == 0:
				notef("No findings in %s. Next: look for some with `branchflip run`.", nearby(listing.Dir))
				return nil
			case len(ids) > 0:
				return showFindings(w, list)
			}
			return listFindings(w, list)
		})
	}
	return cmd
}

func showFindings(w io.Writer, list []*findings.Finding) error {
	var texts []string
	for _, f := range list {
		texts = append(texts, f.Describe(nearby))
	}
	_, err := io.WriteString(w, printable(strings.Join(texts, "\n")))
	return err
}

func listFindings(w io.Writer, list []*findings.Finding) error {
	rows := "ID\tTARGET\tSTATUS\tKIND\tFUNCTION\tLOCATION\n"
	for _, f := range list {
		at, _ := f.Location()
		at.File, at.Column = nearby(at.File), 0
		rows += strings.Join([]string{f.ID, strings.Join(f.Targets(), ","), string(f.Status), f.Kind, cmp.Or(at.Function, "-"), cmp.Or(at.Place(), "-")}, "\t") + "\n"
	}
	return writeTable(w, rows)
}
