package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/harness/gen"
	"branchflip/internal/model/modeltest"
)

// A genLibrary has the pieces of the harnesses that a scripted model sends for one library.
type genLibrary struct {
	name, harness, symbol, signature string
	// The harness is head and one of the bodies. In it, text is the input with a zero byte.
	head                            string
	good, misspelt, other, constant string
	// covered is a function that the existing harness runs, and same calls it as that does.
	// Without them, the cases that do not depend on the language are left out.
	covered, same string
	// background is in the first prompt, and declaration in the one that follows the misspelt body.
	background  []string
	declaration string
	// refinement is in the prompt that follows the good body. It is nil if only inputs are lacking.
	refinement []string
}

var genLibraries = []genLibrary{
	{
		name: "cjson", harness: "parse_fuzzer.c", symbol: "cJSON_Minify", signature: "void cJSON_Minify(char *)",
		head:     "#include \"cJSON.h\"\n",
		good:     "cJSON_Minify(text);",
		misspelt: "cJSON_Hooks hooks = text;",
		other:    "cJSON *json = cJSON_Parse(text);\nfree(cJSON_Print(json));\ncJSON_Delete(json);",
		constant: "char fixed[] = \"[1, 2]\";\ncJSON_Minify(fixed);",
		covered:  "cJSON_ParseWithLength", same: "if (size < 3) cJSON_Delete(cJSON_ParseWithLength((const char *)data, size));",
		background:  []string{"cannot point to a read-only address area", "skip_oneline_comment(&json);", "/tests/"},
		declaration: "*free_fn)",
	},
	{
		name: "tinyxml2", harness: "parse_fuzzer.cpp", symbol: "_ZNK8tinyxml211XMLDocument5PrintEPNS_10XMLPrinterE",
		signature:   "void tinyxml2::XMLDocument::Print(XMLPrinter *)",
		head:        "#include \"tinyxml2.h\"\nusing namespace tinyxml2;\nextern \"C\"\n",
		good:        "XMLDocument d;\nXMLPrinter p;\nd.Parse(text);\nd.Print(&p);",
		misspelt:    "XMLDocument d;\nXMLPrinter p;\np.CloseAll();",
		other:       "XMLDocument d, copy;\nd.Parse(text);\nd.DeepCopy(&copy);",
		constant:    "XMLDocument d;\nXMLPrinter p;\nd.Parse(\"<a b='c'>d</a>\");\nd.Print(&p);",
		background:  []string{"Print the Document.", "void XMLDocument::Print(", "class XMLPrinter", "xmltest.cpp"},
		declaration: "void CloseElement(",
		refinement:  []string{"No input can take it to", "No harness runs these functions"},
	},
}

func (l genLibrary) reply(body string) modeltest.Response {
	return modeltest.Text("```\n#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n" + l.head +
		"int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {\nchar *text = strndup((const char *)data, size);\n" +
		body + "\nfree(text);\nreturn 0;\n}\n```\n")
}

// TestHarnessGenOnRealLibraries builds and fuzzes for real. Only the model is scripted.
func TestHarnessGenOnRealLibraries(t *testing.T) {
	cctest.Newest().Tool(t, "clang")
	for _, l := range genLibraries {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			l.test(t)
		})
	}
}

func (l genLibrary) test(t *testing.T) {
	example, source := cctest.OSSFuzzProject(t, l.name)
	dir := t.TempDir()
	project := filepath.Join(dir, l.name)
	script, err := os.ReadFile(filepath.Join(example, "build.sh"))
	dockerfile, _ := os.ReadFile(filepath.Join(example, "Dockerfile"))
	if err := errors.Join(err, os.CopyFS(project, os.DirFS(example))); err != nil {
		t.Fatal(err)
	}
	// Optimising the libraries would take half of this test's time.
	script = bytes.Replace(script, []byte("\n\n"), []byte("\nCFLAGS+=' -O0' CXXFLAGS+=' -O0'\n"), 1)
	cctest.WriteFile(t, project, "build.sh", string(script))
	// A reply takes the place of one harness, so there has to be another for it to delete.
	second := "second_fuzzer" + filepath.Ext(l.harness)
	cctest.WriteFile(t, project, second, l.head+"int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) { return 0; }\n")
	cctest.WriteFile(t, project, "Dockerfile", fmt.Sprintf("%sCOPY %s $SRC/\n", dockerfile, second))
	deleting := l.reply(l.good)
	deleting.Text += fmt.Sprintf("<build_script>\nrm $SRC/%s\n%s</build_script>", second, script)
	var neverBuilds []modeltest.Response
	for i := range 7 {
		neverBuilds = append(neverBuilds, l.reply(fmt.Sprintf("undeclared%d = 0;", i)))
	}

	type replies = []modeltest.Response
	type scenario struct {
		name    string
		replies replies
		flags   string
		reasons []string // of each attempt
		prompts [][]string
	}
	repaired := scenario{"repaired at the third attempt", replies{l.reply(l.misspelt), l.reply(l.good + ")"), l.reply(l.good)}, "--refinements 1",
		[]string{"build_failed", "build_failed", ""}, [][]string{l.background, {"error:", "from the errors", l.declaration}, nil, l.refinement}}
	if l.refinement != nil {
		repaired.reasons = append(repaired.reasons, "")
	}
	scenarios := []scenario{
		repaired,
		{"never calls the function", replies{l.reply(l.other)}, "--max-repairs 1", []string{"function_not_run", "function_not_run"}, [][]string{nil, {"function_not_run"}}},
		{"calls it with a constant", replies{l.reply(l.constant)}, "--max-repairs 0", []string{"input_ignored"}, nil},
	}
	if l.covered != "" {
		scenarios = append(scenarios, []scenario{
			{"never builds", neverBuilds, "", strings.Fields(strings.Repeat("build_failed ", 6)), [][]string{nil, {"undeclared identifier 'undeclared0'"}}},
			{"crashes in itself", replies{l.reply(l.good + "\nif (size > 4 && data[0] % 4 == 1) ((volatile char *)text)[strlen(text) + 1] = 1;")}, "--max-repairs 1",
				[]string{"crash_in_harness", "crash_in_harness"}, [][]string{nil, {"heap-buffer-overflow"}}},
			{"adds nothing", replies{l.reply(l.same)}, "--max-repairs 0", []string{"no_new_coverage"}, nil},
			{"deletes an existing harness", replies{deleting}, "--max-repairs 0", []string{"original_changed"}, nil},
		}...)
	}
	for _, test := range scenarios {
		t.Run(test.name, func(t *testing.T) {
			function := fmt.Sprintf("{name: %s, signature: %q}", l.symbol, l.signature)
			if test.name == "adds nothing" {
				function = "{name: " + l.covered + "}"
			}
			cctest.WriteFile(t, dir, "b.yaml", fmt.Sprintf("project: %s\ntarget_path: /src/%s\nfunctions: [%s]\n", l.name, l.harness, function))
			server := modeltest.NewServer(t, test.replies...)
			cmd := exec.CommandContext(t.Context(), "branchflip", append([]string{"harness", "gen", "-y", "b.yaml", "--project", project, "--source", source,
				"--model", "scripted", "--base-url", server.URL, "-n", "1", "--runs", "2000", "--run-timeout", "10m", "--refinements", "0", "--json", "-w", test.name,
			}, strings.Fields(test.flags)...)...)
			cmd.Dir = dir
			var results []gen.Result
			if err := json.Unmarshal(cctest.Run(t, cmd), &results); err != nil {
				t.Fatal(err)
			}
			checkGenResult(t, results[0], filepath.Join(dir, test.name), test.reasons)
			for i, request := range server.Requests()[:min(len(test.prompts), len(server.Requests()))] {
				for _, want := range test.prompts[i] {
					if !strings.Contains(request.Prompt(), want) {
						t.Errorf("prompt %d lacks %q:\n%s", i+1, want, request.Prompt())
					}
				}
			}
		})
	}
}

func checkGenResult(t *testing.T, result gen.Result, dir string, reasons []string) {
	attempts := result.Samples[0].Attempts
	if len(attempts) != len(reasons) {
		t.Fatalf("got %+v, want %d attempts", attempts, len(reasons))
	}
	for i, a := range attempts {
		if a.Reason != reasons[i] || a.Accepted != (a.Reason == "") || a.Accepted != (a.Detail == "") {
			t.Errorf("attempt %d: got %+v, want the reason %q", i+1, a, reasons[i])
		}
		if len(a.Logs) == 0 {
			t.Errorf("attempt %d kept no log", i+1)
		}
		for _, name := range append(a.Logs, a.Prompt, a.Reply, a.Harness) {
			if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
				t.Error(err)
			}
		}
	}
	m, last := result.Metrics, reasons[len(reasons)-1]
	if last == "" && (m.Accepted != 1 || m.BuildSuccessRate != 1 || m.MaxNewLines < 20 || m.MaxLineCoverageDiff <= 0 || m.MaxCoverage < m.MaxLineCoverageDiff) ||
		last != "" && (m.Accepted != 0 || m.BestSample != "") || last == "build_failed" && m.BuildSuccessRate != 0 ||
		(last == "crash_in_harness") != (m.CrashRate == 1) || m.FoundBugs != 0 {
		t.Errorf("the metrics are %+v", m)
	}
}
