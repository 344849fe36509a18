package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// signatures returns what a script relies on: each command, and each spelling of a flag with the kind of its value.
func signatures(cmd *cobra.Command) []string {
	all := []string{cmd.CommandPath()}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		all = append(all, fmt.Sprintf("%s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type()))
		if f.Shorthand != "" {
			all = append(all, fmt.Sprintf("%s -%s --%s", cmd.CommandPath(), f.Shorthand, f.Name))
		}
	})
	for _, sub := range cmd.Commands() {
		all = append(all, signatures(sub)...)
	}
	return all
}

// A release adds lines to released-flags.txt, and none is ever taken out.
func TestReleasedFlagsStay(t *testing.T) {
	text, err := os.ReadFile("testdata/released-flags.txt")
	if err != nil {
		t.Fatal(err)
	}
	present := signatures(newRootCommand())
	for _, released := range strings.Split(strings.TrimSpace(string(text)), "\n") {
		if !slices.Contains(present, released) {
			t.Errorf("a release has %q, so it must keep working", released)
		}
	}
}
