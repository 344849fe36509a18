package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
)

// docs returns the text of the README and of each page, by path.
func docs(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(cctest.Root(), "docs", "*.md"))
	texts := map[string]string{}
	for _, path := range append(paths, filepath.Join(cctest.Root(), "README.md")) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	return texts
}

// anchor returns the fragment that GitHub gives a heading.
func anchor(heading string) string {
	return strings.ReplaceAll(regexp.MustCompile(`[^\w\- ]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestLinksLeadSomewhere(t *testing.T) {
	texts := docs(t)
	links, headings := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	for path, text := range texts {
		for _, link := range links.FindAllStringSubmatch(text, -1) {
			to := path
			if link[1] != "" {
				to = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(to)
			if err != nil || link[2] != "" && !slices.ContainsFunc(headings.FindAllStringSubmatch(texts[to], -1),
				func(heading []string) bool { return anchor(heading[1]) == link[2] }) {
				t.Errorf("%s: nothing is at %s", path, link[0][1:])
			}
		}
		if page := "(docs/" + filepath.Base(path) + ")"; !strings.HasSuffix(path, "README.md") &&
			!strings.Contains(texts[filepath.Join(cctest.Root(), "README.md")], page) {
			t.Errorf("the README does not list %s", path)
		}
	}
}

// The help's examples are checked too, since the command reference holds them.
func TestDocumentedCommandsAndFlagsExist(t *testing.T) {
	lines := regexp.MustCompile("(?m)(?:^ {2,}|^\\$ |^|`|bin/|[|&] )branchflip ([a-z][^`|&#\n]*)")
	code := regexp.MustCompile("(?ms)^```sh\n.*?^```|^ {2,}branchflip [^\n]*|`[^`\n]+`")
	quoted := regexp.MustCompile(`'[^']*'|"[^"]*"| -- .*`)
	root, checked := newRootCommand(), 0
	root.InitDefaultCompletionCmd()
	for path, text := range docs(t) {
		text = strings.Join(code.FindAllString(strings.ReplaceAll(text, "\\\n", ""), -1), "\n")
		for _, line := range lines.FindAllStringSubmatch(text, -1) {
			cmd, rest, _ := root.Find(strings.Fields(quoted.ReplaceAllString(line[1], " X")))
			if checked++; cmd.HasSubCommands() && len(rest) > 0 {
				t.Errorf("%s: no such command: %s", path, line[1])
			}
			for _, word := range rest {
				name, _, _ := strings.Cut(word, "=")
				long, short := strings.HasPrefix(name, "--"), len(name) == 2 && name[0] == '-'
				if name != "--help" && (long && cmd.Flag(name[2:]) == nil || short && cmd.Flags().ShorthandLookup(name[1:]) == nil) {
					t.Errorf("%s: %s has no flag %s", path, cmd.CommandPath(), name)
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("found only %d command lines", checked)
	}
}

// A second table of flags would go stale, since only the reference is generated.
func TestOnlyTheReferenceListsFlags(t *testing.T) {
	flagRow := regexp.MustCompile("(?m)^\\| *`--?[a-z].*")
	for path, text := range docs(t) {
		row, isReference := flagRow.FindString(text), filepath.Base(path) == "commands.md"
		if isReference && row == "" {
			t.Errorf("found no flags in %s", path)
		} else if !isReference && row != "" {
			t.Errorf("%s: link to commands.md in place of this row: %s", path, row)
		}
	}
}
