package main

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
)

// layers is the architecture: a package imports only from its own layer and from earlier ones.
// A package belongs to the layer of the nearest directory above it that is listed.
var layers = []struct{ name, packages string }{
	{"plumbing", "internal/store internal/shrink internal/parallel internal/sandbox internal/python internal/toolchain internal/config internal/clip internal/ctext internal/syntax internal/version examples"},
	{"observing", "llvmcov runner internal/hosted internal/dotnet internal/jvm"},
	{"judging", "internal/truth questions rewards datasets"},
	{"asking", "internal/model internal/builtin internal/attempt"},
	{"jobs", "internal/project internal/covreport internal/builder internal/scaffold internal/doctor internal/demo internal/scoring internal/evaluation " +
		"internal/findings internal/engines internal/triage internal/export internal/everyday internal/auto internal/corpus internal/campaign internal/harness fuzzbench"},
	{"faces", "internal/report internal/mcpserver cmd/branchflip"},
}

// apart lists the imports that the layers would allow, but that would tie together what has to stay separate.
var apart = map[string][]string{
	"internal/findings": {"rewards"},
	"llvmcov":           {"runner"},
}

func layerOf(pkg string) int {
	if pkg == "branchflip" {
		return len(layers) - 1
	}
	for dir := strings.TrimPrefix(pkg, "branchflip/"); dir != "."; dir = path.Dir(dir) {
		for i, layer := range layers {
			if slices.Contains(strings.Fields(layer.packages), dir) {
				return i
			}
		}
	}
	return -1
}

func listPackages(t *testing.T, args ...string) (lines [][]string) {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir = cctest.Root()
	for line := range strings.Lines(string(cctest.Run(t, cmd))) {
		if strings.HasPrefix(line, "branchflip") {
			lines = append(lines, strings.Fields(line))
		}
	}
	if len(lines) == 0 {
		t.Fatal("go list found no package")
	}
	return lines
}

func TestImportsFollowTheLayers(t *testing.T) {
	for _, line := range listPackages(t, "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".", "./cmd/branchflip") {
		pkg, own := line[0], layerOf(line[0])
		if own < 0 {
			t.Errorf("%s is in no layer", pkg)
			continue
		}
		for _, imported := range line[1:] {
			if other := layerOf(imported); other > own {
				t.Errorf("%s (%s) imports %s (%s)", pkg, layers[own].name, imported, layers[other].name)
			}
			if slices.Contains(apart[strings.TrimPrefix(pkg, "branchflip/")], strings.TrimPrefix(imported, "branchflip/")) {
				t.Errorf("%s must not import %s", pkg, imported)
			}
		}
	}
}

// The examples are the public packages' only external tests.
func TestExamplesUseOnlyPublicPackages(t *testing.T) {
	for _, line := range listPackages(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{join .XTestImports " "}}{{end}}`, "./...") {
		if i := slices.IndexFunc(line, func(pkg string) bool { return strings.Contains(pkg, "/internal/") }); i > 0 {
			t.Errorf("the examples of %s import %s, which their readers cannot", line[0], line[i])
		}
	}
}
