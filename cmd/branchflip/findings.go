package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"branchflip/internal/config"
	"branchflip/internal/findings"
)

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
	targets, found, flags := newSelection(""), addFindingFlags(cmd), cmd.Flags()
	configPath := flags.String("config", "", "config `file` (default: the nearest "+config.FileName+")")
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
		if *configPath != "" {
			targets.Configs = []string{*configPath}
		}
		files, err := targets.Projects()
		if err != nil {
			return err
		}
		stateDir, names := ".branchflip", []string(nil)
		if len(files) > 0 {
			stateDir, names = files[0].StateDir(), files[0].TargetNames()
		}
		if _, err := os.Stat(found.dir); err != nil && found.dir != "" {
			return fmt.Errorf("%w; correct --findings", err)
		}
		store := found.store(stateDir)
		list, err := store.List(*target)
		if err == nil && len(list) == 0 && *target != "" && len(names) > 0 && !slices.Contains(names, *target) {
			return fmt.Errorf("there is no target %q, only %s", *target, strings.Join(names, ", "))
		} else if err == nil && len(ids) > 0 {
			list, err = chooseFindings(list, ids)
		}
		if err != nil {
			return err
		}
		return writeOutput(*output, func(w io.Writer) error {
			switch {
			case *asJSON || *format == "json":
				return writeJSON(w, map[string]any{"version": findings.Version, "findings": withPaths(list)})
			case *format == "sarif":
				return findings.WriteSARIF(w, list, repositoryOf(filepath.Dir(stateDir)))
			case len(list) == 0:
				notef("No findings in %s. Next: look for some with `branchflip run`.", nearby(store.Dir()))
				return nil
			case len(ids) > 0:
				return showFindings(w, list)
			}
			return listFindings(w, list)
		})
	}
	return cmd
}

// chooseFindings returns the findings whose ids start as given.
func chooseFindings(list []*findings.Finding, ids []string) (chosen []*findings.Finding, _ error) {
	for _, id := range ids {
		matches := slices.DeleteFunc(slices.Clone(list), func(f *findings.Finding) bool { return !strings.HasPrefix(f.ID, strings.ToLower(id)) })
		if len(matches) != 1 {
			return nil, fmt.Errorf("%s have an id that starts with %q: see `branchflip findings` for the ids, or choose a target with --target",
				counted(len(matches), "finding"), id)
		}
		chosen = append(chosen, matches[0])
	}
	return chosen, nil
}

// repositoryOf returns the top of the git checkout that holds a directory, or else the directory.
func repositoryOf(dir string) string {
	dir, _ = filepath.Abs(dir)
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		if _, err := os.Stat(filepath.Join(top, ".git")); err == nil {
			return top
		}
	}
	return dir
}

// withPaths adds to each finding what its record leaves to its directory.
func withPaths(list []*findings.Finding) []any {
	records := []any{}
	for _, f := range list {
		records = append(records, struct {
			*findings.Finding
			Title     string `json:"title"`
			Input     string `json:"input"`
			Log       string `json:"report"`
			Reproduce string `json:"reproduce"`
		}{f, f.Title(), f.InputPath(), f.LogPath(), f.Reproduction()})
	}
	return records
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
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	rows := "ID\tTARGET\tSTATUS\tKIND\tFUNCTION\tLOCATION\n"
	for _, f := range list {
		at, _ := f.Location()
		at.File, at.Column = nearby(at.File), 0
		rows += strings.Join([]string{f.ID, f.Target, string(f.Status), f.Kind, cmp.Or(at.Function, "-"), cmp.Or(at.Place(), "-")}, "\t") + "\n"
	}
	_, err := io.WriteString(table, printable(rows))
	return cmp.Or(err, table.Flush())
}
