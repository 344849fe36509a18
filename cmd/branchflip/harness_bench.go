package main

import (
	"path"

	"github.com/spf13/cobra"

	"branchflip/internal/harness"
)

func newHarnessBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Rank the public functions that the existing harnesses miss, and write a benchmark file",
		Long: `Fuzz the existing harnesses, if any, rank the public functions that they never run by the
uncovered lines that those reach, and write the best as OSS-Fuzz-Gen benchmark YAML.`,
		Example: `  branchflip harness bench -o benchmark.yaml
  branchflip harness bench --project oss-fuzz/projects/tinyxml2 --source tinyxml2 -o tinyxml2.yaml`,
		Args: cobra.NoArgs,
	}
	project, flags := addProjectFlags(cmd), cmd.Flags()
	output := flags.StringP("output", "o", "", "benchmark `file` to write (default: standard output)")
	limit := flags.Int("limit", 10, "how many functions to list")
	fuzzer := flags.String("fuzzer", "", "`name` of the existing fuzzer that new harnesses are built in place of (default: the one that links most)")
	asJSON := flags.Bool("json", false, "print the ranking as JSON; the YAML then needs -o")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *limit < 1 || *limit > harness.MostRanked {
			return usagef("--limit must be from 1 to %d", harness.MostRanked)
		}
		gate, err := project.Open(cmd.Context())
		if err != nil {
			return err
		}
		file, ranking, err := gate.Benchmark(cmd.Context(), *fuzzer, *limit, nil)
		if err != nil {
			return err
		}
		toFile := *output != "" && *output != "-"
		if toFile || !*asJSON {
			if err := writeOutput(*output, file.Write); err != nil {
				return err
			}
		}
		covered, total := gate.Lines()
		if *asJSON {
			return printJSON(map[string]any{"project": file.Project, "fuzzer": file.TargetName, "covered_lines": covered, "total_lines": total, "functions": ranking})
		}
		say := notef
		if toFile {
			say = func(format string, args ...any) { printf(format+"\n", args...) }
		}
		if covered == 0 {
			say("No harness covers any of the library's %d lines yet. Lines behind each public function:", total)
		} else {
			say("The existing harnesses cover %d of the %d lines that they link. Lines in never-run functions behind each missed one:", covered, total)
		}
		say("%6s %6s  %s", "reach", "gain", "function")
		for _, m := range ranking {
			say("%6d %6d  %s  (%s:%d)", m.Reach, m.Gain, m.Signature, path.Base(m.File), m.Line)
		}
		if toFile {
			notef("Next: branchflip harness gen -y %q --model MODEL", *output)
		}
		return nil
	}
	return cmd
}
