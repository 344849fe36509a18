package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/harness"
	"branchflip/internal/model/modeltest"
)

const printFuzzer = `#include <stdint.h>
#include <stdlib.h>
#include "cJSON.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cJSON *json = cJSON_ParseWithLength((const char *)data, size);
  free(cJSON_Print(json));
  cJSON_Delete(json);
  return 0;
}
`

var quickGate = harness.Options{Runs: 2000}

func TestBuiltinAgentOnCJSON(t *testing.T) {
	dir, source := cctest.OSSFuzzProject(t, "cjson")
	server := modeltest.NewServer(t,
		call("write_file", object{"path": "fuzz-proj/print_fuzzer.c", "content": printFuzzer}),
		call("delete_file", object{"path": "fuzz-proj/parse_fuzzer.c"}),
		call(BuildTool, object{}),
		call("write_file", object{"path": "fuzz-proj/parse_fuzzer.c", "content": content(dir, "parse_fuzzer.c")}),
		call("edit_file", object{"path": "fuzz-proj/Dockerfile", "old_text": "build.sh", "new_text": "build.sh print_fuzzer.c"}),
		call(CheckTool, object{}),
		// It runs out of turns after breaking what was accepted.
		call("edit_file", object{"path": "target-source/cJSON.h", "old_text": "#define cJSON__h", "new_text": ""}))
	project := harness.Project{Name: "cjson", Recipe: builder.Recipe{Project: dir, Source: source}, StateDir: t.TempDir()}
	project.Recipe.Env = map[string]string{"CFLAGS": "-O0"} // which is quicker to build
	out := t.TempDir()
	record, err := Run(t.Context(), builtinAgent(t, server, 7), project, Options{Dir: out, Gate: quickGate})
	must(t, err)

	requests := server.Requests()
	for i, want := range map[int]string{0: "cJSON_Print", 3: "rejected (original_changed)", 6: "print_fuzzer: accepted"} {
		if !strings.Contains(requests[i].Prompt(), want) {
			t.Errorf("request %d lacks %q:\n%s", i, want, requests[i].Prompt())
		}
	}
	if r := record.Rounds; len(r) != 1 || r[0].Ending != AtLimit || r[0].Verdicts[0].Reason != harness.OriginalChanged {
		t.Errorf("rounds: %+v", r)
	}
	stored, err := Load(out)
	must(t, err, record.Shortfall())
	result := stored.Result
	if got := listed(result.Changes); got != "edited fuzz-proj/Dockerfile; added fuzz-proj/print_fuzzer.c; " || result.SourceChanged || !stored.Finished {
		t.Errorf("stored %s in %+v", got, stored)
	}
	if v := result.Verdicts[0]; v.NewLineCount < 20 || len(v.Unchecked) > 0 || content(out, v.Evidence, harness.VerdictFile) == "(missing)" {
		t.Errorf("verdict: %+v", v)
	}
	if content(out, ResultDir, ProjectDir, "print_fuzzer.c") != printFuzzer || content(out, ResultDir, SourceDir, "cJSON.h") != "(missing)" {
		t.Error("the result is not the accepted state")
	}
	if lines := strings.Split(content(out, stored.Rounds[0].Dir, TranscriptFile), "\n"); len(lines) != 15 || !strings.HasSuffix(lines[5], `"failed":true}`) {
		t.Errorf("transcript: %q", lines)
	}
}

func TestProjectWithItsOwnBuild(t *testing.T) {
	source := filepath.Join(t.TempDir(), "pairs")
	must(t, os.CopyFS(source, os.DirFS("testdata/source")))
	cctest.WriteFile(t, source, "count_fuzzer.c", content("testdata/pairs/count_fuzzer.c"))
	project := harness.Project{Name: "pairs", StateDir: filepath.Join(source, ".branchflip"), Recipe: builder.Recipe{
		Source: source, Command: `for f in *_fuzzer.c; do $CC $CFLAGS $LIB_FUZZING_ENGINE pairs.c $f -o "$OUT/${f%.c}" || exit; done`,
	}}
	chosen, err := Choice{Command: `grep -q 'which you cannot change' && cd target-source && sed s/_count/_sum/ count_fuzzer.c >sum_fuzzer.c`}.Open(t.Context())
	must(t, err)
	out := filepath.Join(source, "run")
	record, err := Run(t.Context(), chosen, project, Options{Dir: out, Gate: quickGate})
	must(t, err)
	if record.Result == nil || !slices.Equal(record.Result.Harnesses(true), []string{"sum_fuzzer"}) || !record.Result.SourceChanged {
		t.Fatalf("got %+v", record)
	}
	files, _ := filepath.Glob(filepath.Join(out, ResultDir, "*", "*"))
	if len(files) != 4 || content(source, "sum_fuzzer.c") != "(missing)" {
		t.Errorf("the result has %q, or the original has changed", files)
	}
}

func TestNewerRecordIsRefused(t *testing.T) {
	dir := t.TempDir()
	cctest.WriteFile(t, dir, RecordFile, `{"version": 2}`)
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "has format version 2") {
		t.Errorf("got %v", err)
	}
}
