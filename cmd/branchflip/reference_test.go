package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"branchflip/internal/cctest"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

const referenceHead = `# Commands

<!-- Generated from the code by "make reference". -->

Data goes to standard output, and progress to standard error. The exit status is 0 for success, 1 for a failure, 2 for
wrong usage and 3 for a finding. ` + "`branchflip completion bash|zsh|fish`" + ` prints shell completions.

| Command | Does |
|---|---|
`

func TestCommandReference(t *testing.T) {
	path, want := filepath.Join(cctest.Root(), "docs", "commands.md"), []byte(reference())
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, _ := os.ReadFile(path)
	if changes := diff.Diff(path, got, "the code", want); changes != nil {
		t.Errorf("run make reference:\n%s", changes)
	}
}

// flagGroup is flags that several commands have alike, and that are listed once.
type flagGroup struct {
	title string
	flags *pflag.FlagSet
}

func newFlagGroup[T any](title string, add func(*cobra.Command) T) flagGroup {
	cmd := &cobra.Command{}
	add(cmd)
	return flagGroup{title, cmd.Flags()}
}

// without returns flags less the group's, if it has them all.
func (g flagGroup) without(flags *pflag.FlagSet) (rest *pflag.FlagSet, hasAll bool) {
	rest, hasAll = pflag.NewFlagSet("", pflag.ContinueOnError), true
	g.flags.VisitAll(func(f *pflag.Flag) { hasAll = hasAll && flags.Lookup(f.Name) != nil })
	flags.VisitAll(func(f *pflag.Flag) {
		if shared := g.flags.Lookup(f.Name); !hasAll || shared == nil || shared.Usage != f.Usage || shared.DefValue != f.DefValue {
			rest.AddFlag(f)
		}
	})
	return rest, hasAll
}

func reference() string {
	groups := []flagGroup{
		newFlagGroup("Target flags", addTargetFlags),
		newFlagGroup("Question flags", addQuestionFlags),
		newFlagGroup("Model flags", addModelFlags),
	}
	var index, body strings.Builder
	for _, cmd := range leaves(newRootCommand()) {
		name := strings.TrimPrefix(cmd.CommandPath(), "branchflip ")
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", name, anchor(name), cmd.Short)
		fmt.Fprintf(&body, "\n## %s\n\n```text\n%s\n\n%s\n", name, cmd.UseLine(), strings.TrimSpace(cmd.Long+onlyIf(cmd.Long == "", cmd.Short+".")))
		fmt.Fprintf(&body, "%s```\n", onlyIf(cmd.Example != "", "\n"+cmd.Example+"\n"))
		own, links := cmd.LocalFlags(), []string(nil)
		for _, group := range groups {
			var hasAll bool
			if own, hasAll = group.without(own); hasAll {
				links = append(links, fmt.Sprintf("the [%s](#%s)", strings.ToLower(group.title), anchor(group.title)))
			}
		}
		body.WriteString(onlyIf(links != nil, "\nIt takes "+strings.Join(links, " and ")+".\n") + flagTable(own))
	}
	for _, group := range groups {
		fmt.Fprintf(&body, "\n## %s\n%s", group.title, flagTable(group.flags))
	}
	return referenceHead + index.String() + body.String()
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	for _, sub := range cmd.Commands() {
		all = append(all, leaves(sub)...)
	}
	if !cmd.HasSubCommands() && !cmd.Hidden {
		all = append(all, cmd)
	}
	return all
}

func flagTable(flags *pflag.FlagSet) (table string) {
	escape := strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`, "$", `\$`)
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := onlyIf(f.Shorthand != "", "-"+f.Shorthand+", ") + "--" + f.Name + onlyIf(value != "", " "+strings.ToUpper(value))
		if !strings.Contains("|false|0|0s|[]||", "|"+f.DefValue+"|") {
			usage += " (default " + f.DefValue + ")"
		}
		table += onlyIf(!f.Hidden, "| `"+name+"` | "+escape.Replace(usage)+" |\n")
	})
	return onlyIf(table != "", "\n| Flag | Meaning |\n|---|---|\n"+table)
}
