package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"branchflip/internal/cctest"
)

// A header's reader, in which a pull request puts more code at MORE.
const headerSource = `#include <stdlib.h>
static volatile int sink;
static unsigned hash(const char *s, unsigned long n) { unsigned h = 7; while (n--) h = h * 31 + *s++; return h; }
int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {
  if (size > 0 && data[0] == '#') sink = 1;
  if (size > 1 && data[1] == '!') sink = 2;
  /* MORE */
  return hash(data, size) & 0;
}
`

// The workflow's steps are run as GitHub would, but for the installation, which make test-install covers.
func TestPullRequestWorkflow(t *testing.T) {
	t.Parallel()
	origin, cache := t.TempDir(), t.TempDir()
	commit := func(name, text string) {
		cctest.WriteFile(t, origin, name, text)
		runLine(t, origin, "", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -qm change")
	}
	commit("branchflip.yaml", "build:\n  sanitizers: [none]\n  command: $CC $CFLAGS header.c $LIB_FUZZING_ENGINE -o header\n")
	commit("header_inputs/plain", "hello")
	commit("header.c", headerSource)

	commit("README", "No code changes.")
	first := runWorkflow(t, origin, cache, "1s")
	cached, _ := filepath.Glob(filepath.Join(cache, "header", "*"))
	if first.failed != "" || !strings.Contains(first.log, "so all of it is fuzzed") || !strings.Contains(first.sarif, `"results": []`) || len(cached) == 0 {
		t.Fatalf("without a bug, %q failed and %d inputs were cached:\n%s\n%s", first.failed, len(cached), first.log, first.sarif)
	}

	// The hash hides the word from the fuzzer, so only an answer about the changed line finds it.
	commit("header.c", strings.Replace(headerSource, "/* MORE */", `if (hash(data, size) == hash("open_sesame_now", 15)) abort();`, 1))
	second := runWorkflow(t, origin, cache, "5m")
	if second.failed != "Fuzz the changed lines: exit status 3" || !strings.Contains(second.sarif, `"uri": "header.c"`) ||
		!strings.Contains(second.sarif, `"startLine": 7`) || len(second.uploaded) != 1 {
		t.Fatalf("with a bug, %q failed and %q were uploaded:\n%s\n%s", second.failed, second.uploaded, second.log, second.sarif)
	}
}

type workflowRun struct {
	failed, log, sarif string
	uploaded           []string // the inputs of findings
}

func runWorkflow(t *testing.T, origin, cache, fuzzTime string) (run workflowRun) {
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				Name, Uses, If, Run string
				With                map[string]string
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(cctest.Root(), "examples/github/fuzz.yml"))
	dir, temp := t.TempDir(), t.TempDir()
	if err != nil {
		t.Fatal(err)
	} else if err := yaml.Unmarshal([]byte(strings.ReplaceAll(string(text), "${{ runner.temp }}", temp)), &workflow); err != nil {
		t.Fatal(err)
	}
	shell := func(script string) *exec.Cmd {
		cmd := exec.Command("bash", "-e", "-c", script)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "TARGET=header", "FUZZ_TIME="+fuzzTime, "RUNNER_TEMP="+temp, "ORIGIN="+origin, "CACHE="+cache)
		return cmd
	}
	var cachedPath string
	for _, step := range workflow.Jobs["fuzz"].Steps {
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case step.Name == "Install branchflip" || step.If == "" && run.failed != "" || step.If == "${{ failure() }}" && run.failed == "":
		case action == "actions/checkout":
			cctest.Run(t, shell(`git clone -q --depth `+step.With["fetch-depth"]+` "file://$ORIGIN" .`))
		case action == "actions/cache":
			cachedPath = step.With["path"]
			cctest.Run(t, shell(`mkdir -p `+cachedPath+` && cp -r "$CACHE/." `+cachedPath))
		case action == "github/codeql-action/upload-sarif":
			run.sarif = string(cctest.Run(t, exec.Command("cat", step.With["sarif_file"])))
		case action == "actions/upload-artifact":
			run.uploaded, _ = filepath.Glob(filepath.Join(dir, step.With["path"], "*", "input"))
		case step.Run != "":
			output, err := shell(step.Run).CombinedOutput()
			if run.log += string(output); err != nil {
				run.failed += step.Name + ": " + err.Error()
			}
		}
	}
	if run.failed == "" {
		cctest.Run(t, shell(`cp -r `+cachedPath+`/. "$CACHE"`))
	}
	return run
}
