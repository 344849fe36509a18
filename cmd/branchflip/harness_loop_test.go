package main

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/model/modeltest"
)

const printHarness = "```c\n" + `#include <stdint.h>
#include "cJSON.h"
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cJSON *json = cJSON_ParseWithLength((const char *)data, size);
  if (json) cJSON_free(cJSON_Print(json));
  cJSON_Delete(json);
  return 0;
}
` + "```\n"

// TestFromBenchToAFL builds and fuzzes for real. Only the model is scripted.
func TestFromBenchToAFL(t *testing.T) {
	t.Parallel()
	cctest.Tool(t, "afl-fuzz")
	project, source := cctest.OSSFuzzProject(t, "cjson")
	g := &gate{T: t, dir: t.TempDir()}
	run := func(args ...string) string {
		t.Helper()
		cmd := exec.Command("branchflip", args...)
		cmd.Dir = g.dir
		return string(cctest.Run(t, cmd))
	}
	cctest.WriteFile(t, g.dir, "branchflip.yaml", "# mine\nbuild:\n  project: "+project+"\n  source: "+source+"\n")
	limits := []string{"--runs", "2000", "--run-timeout", "10m"}

	// The existing harness links no part of cJSON_Utils.c, and static functions are not to be had.
	ranking := run(append([]string{"harness", "bench", "-o", "all.yaml"}, limits...)...)
	if !strings.Contains(ranking, "cJSONUtils_ApplyPatches") || strings.Contains(ranking, "print_value") || strings.Contains(ranking, "cJSON_Delete(") {
		t.Errorf("the ranking:\n%s", ranking)
	}
	file, err := benchmark.Load(g.path("all.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	file.Functions = slices.DeleteFunc(file.Functions, func(f benchmark.Function) bool { return f.Name != "cJSON_Print" })
	var one bytes.Buffer
	if err := file.Write(&one); err != nil || len(file.Functions) != 1 {
		t.Fatalf("%v: cJSON_Print is not in the ranking:\n%s", err, ranking)
	}
	cctest.WriteFile(t, g.dir, "one.yaml", one.String())

	server := modeltest.NewServer(t, modeltest.Text(printHarness))
	run(append([]string{"harness", "gen", "-y", "one.yaml", "--model", "m", "--base-url", server.URL, "-n", "1", "--refinements", "0", "-w", "results"}, limits...)...)
	const target = "fuzz_cJSON_Print"
	if out := run("harness", "adopt", "results"); !strings.HasPrefix(out, target+": ") || !g.anyHolds("branchflip.yaml", "# mine\n") {
		t.Fatal(out)
	}
	if err := os.RemoveAll(g.path("results")); err != nil {
		t.Fatal(err)
	}

	if after := run(append([]string{"harness", "bench"}, limits...)...); !strings.Contains(after, "cJSON_Minify") || strings.Contains(after, `"cJSON_Print"`) {
		t.Errorf("the adopted harness does not count:\n%s", after)
	}

	const unreachable = `"function":"print_`
	run("build", "parse_fuzzer", "--variant", "coverage")
	if before := run("questions", "--target", "parse_fuzzer", "--all"); before == "" || strings.Contains(before, unreachable) {
		t.Error("the old harness should have questions, but none about printing")
	}
	if !strings.Contains(run("questions", "--target", target), unreachable) {
		t.Error("the new harness has no question about printing")
	}
	if run("dataset", "export", "--target", target, "-o", "dataset"); len(g.glob("dataset/train.parquet")) == 0 {
		t.Error("no dataset")
	}

	run("build", target, "--variant", "afl")
	r := g.fuzz("out", "--config", "branchflip.yaml", "--target", target, "--engine", "afl")
	r.until("out/results", "an input of AFL++'s own", func(campaign.Stats) bool { return len(g.glob("out/default/queue/*src:*")) > 0 })
	r.stop()

	if err := os.MkdirAll(g.path("checkout/benchmarks"), 0o777); err != nil {
		t.Fatal(err)
	}
	run("fuzzbench", "add", "checkout", "--target", target)
	build := exec.Command("bash", "-c", `mkdir "$OUT" "$WORK" && bash -ex "$SRC/build.sh" && "$OUT/parse_fuzzer" -runs=0 -print_coverage=1 "$OUT/seeds" 2>&1`)
	clang := cctest.Newest().Tool(t, "clang")
	build.Env = append(os.Environ(), "SRC="+g.path("checkout/benchmarks/cjson_fuzz_cjson_print/src"), "OUT="+g.path("bench-out"), "WORK="+g.path("bench-work"),
		"CC="+clang, "CXX="+clang+" --driver-mode=g++", "CFLAGS=-g -fsanitize=fuzzer-no-link", "CXXFLAGS=", "LIB_FUZZING_ENGINE=-fsanitize=fuzzer")
	covered := slices.Collect(strings.Lines(string(cctest.Run(t, build))))
	if !slices.ContainsFunc(covered, func(l string) bool {
		return strings.HasPrefix(l, "COVERED_FUNC") && strings.Contains(l, " print_value ")
	}) {
		t.Error("the benchmark's seeds do not run print_value")
	}
}
