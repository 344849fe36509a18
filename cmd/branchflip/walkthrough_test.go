package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"branchflip/internal/cctest"
)

// The README is followed in a stand-in for the checkout, whose binary is the one under test.
func TestReadme(t *testing.T) {
	t.Parallel()
	cctest.Example(t, "duktape")
	dir := t.TempDir()
	links := map[string]string{"bin/branchflip": cctest.Tool(t, "branchflip")}
	for _, path := range []string{"Makefile", "mk", "scripts", "configs", "examples", "build/duktape"} {
		links[path] = filepath.Join(cctest.Root(), path)
	}
	for link, path := range links {
		link = filepath.Join(dir, link)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(path, link)); err != nil {
			t.Fatal(err)
		}
	}
	// make test is what runs this, so it is only planned.
	follow(t, "README.md", dir, `make() { [ "$1" != test ] || set -- -n test; command make -o build -o deps-demo "$@"; }`)
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	cctest.Tool(t, "cmake")
	cctest.Tool(t, "afl-fuzz")
	follow(t, "docs/tutorial.md", t.TempDir(), "")
}

// follow does in dir what a page says. A block of sh is run line by line, and each must succeed unless its
// comment says "exits with N". A block of text must be in the output of the block before, but for numbers
// and what "..." stands for. Any other block is a file, named at the end of the paragraph before it.
func follow(t *testing.T, page, dir, preamble string) {
	text, err := os.ReadFile(filepath.Join(cctest.Root(), page))
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?ms)(?:`([^`\n]+)`:\n\n)?^```(\\w+)\n(.*?)^```").FindAllStringSubmatch(string(text), -1)
	if len(blocks) == 0 {
		t.Fatalf("%s has no commands", page)
	}
	var output string
	for _, block := range blocks {
		switch file, language, content := block[1], block[2], block[3]; language {
		case "sh":
			output = ""
			for line := range strings.Lines(content) {
				output += runLine(t, dir, preamble, line)
			}
		case "text":
			for line := range strings.Lines(content) {
				if !outputPattern(line).MatchString(output) {
					t.Errorf("%s shows %q, but the output is:\n%s", page, line, output)
				}
			}
		default:
			cctest.WriteFile(t, dir, file, content)
		}
	}
}

func runLine(t *testing.T, dir, preamble, line string) string {
	cmd := exec.Command("bash", "-o", "pipefail", "-c", preamble+"\n"+line)
	cmd.Dir = dir
	output, _ := cmd.CombinedOutput()
	want := "0"
	if said := regexp.MustCompile(`#.*exits with (\d)`).FindStringSubmatch(line); said != nil {
		want = said[1]
	}
	if got := strconv.Itoa(cmd.ProcessState.ExitCode()); got != want {
		t.Fatalf("%s: exit status %s, want %s\n%s", strings.TrimSpace(line), got, want, output)
	}
	return string(output)
}

func outputPattern(line string) *regexp.Regexp {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), `\.\.\.`, ".*")
	pattern = regexp.MustCompile(`\b[0-9a-f]*\d[0-9a-f]*\b`).ReplaceAllString(pattern, "[0-9a-f]+")
	return regexp.MustCompile(strings.ReplaceAll(pattern, " ", `\s+`))
}
