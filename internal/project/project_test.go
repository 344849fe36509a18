package project

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"branchflip/internal/cctest"
	"branchflip/internal/config"
)

const sample = `x-common: &common
  timeout: 1.5
targets:
  One:
    <<: *common
    PROGRAM: bin/one
    Args: [--table, table.txt, -n, 3, "@@"]
    ld_preload: null
    corpus: ~/seeds
    src_files: [$SRC/a, b]
    env: {Mode: "$$fast"}
models:
  - {name: m, base_url: "http://127.0.0.1:8000/v1", temperature: 0}
`

func TestLoad(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "é b")
	t.Setenv("HOME", "/home/me")
	t.Setenv("SRC", "/src")
	table := cctest.WriteFile(t, dir, "table.txt", "")
	f, err := Load(cctest.WriteFile(t, dir, config.FileName, "\ufeff"+strings.ReplaceAll(sample, "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	got, err := f.Target("")
	want := Target{
		Name: "One", Target: config.Target{
			Program: filepath.Join(dir, "bin/one"), Args: []string{"--table", table, "-n", "3", "@@"}, Corpus: []string{"/home/me/seeds"},
			SrcFiles: []string{"/src/a", filepath.Join(dir, "b")}, Env: map[string]string{"Mode": "$fast"}, Timeout: 1500 * time.Millisecond,
		},
		Dir: dir, StateDir: filepath.Join(dir, ".branchflip"), Seeds: []string{"/home/me/seeds"}, Generated: filepath.Join(dir, ".branchflip/corpus/One"),
	}
	if err != nil || !reflect.DeepEqual(got, want) || *f.Models[0].Temperature != 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"targets:\n  a:\n    porgram: x":                 `c.yaml:3:5: unknown key "porgram"; did you mean "program"?`,
		"targets:\n  a:\n    timeout: soon":              `c.yaml:3:14: "soon" is not a duration`,
		"targets:\n  a:\n    program: x\n    Program: y": "c.yaml:4:5: the key \"program\" is given twice",
		"targets:\n  a:\n    program: [x]":               "c.yaml:3:14: expected a single value",
		"targets: [":                                     "c.yaml:1:",
		"targets:\n  a:\n    program: $UNSET_VARIABLE":   "uses $UNSET_VARIABLE, which is not set",
		"targets:\n  a: {corpus: x}":                     "needs the key program",
		"targets: {a: {program: x}, b: {program: y}}":    "choose one of a, b with --target",
		"":                                  "has no targets",
		"version: 2\nnovelty: 1":            "format version 2",
		"\xff\xfet\x00":                     "not UTF-8",
		"targets: &a {x: {<<: *a}}\n":       "unknown key",
		"models: {extra_body: &a [*a]}":     "expected keys",
		strings.Repeat("#", 1<<20+1):        "limit of 1 MiB",
		strings.Repeat("[", 10_000):         "c.yaml:1:65: this exceeds the limit of 64 levels",
		strings.Repeat("- ", 10_000):        "limit of 64 levels",
		strings.Repeat("a: b\n", 1001):      "c.yaml:1001:1: this exceeds the limit of 1000 keys",
		strings.Repeat("k", 1025) + ": [a]": "limit of 1024 bytes",
	} {
		f, err := Load(cctest.WriteFile(t, t.TempDir(), "c.yaml", text))
		if err == nil {
			_, err = f.Target("")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestShippedConfigsLoad(t *testing.T) {
	t.Setenv("QUICKJS_BUILD", "/build")
	t.Setenv("QUICKJS_CORPUS", "/corpus")
	paths, _ := filepath.Glob("../../configs/*.yaml")
	for _, path := range paths {
		f, err := Load(path)
		if err == nil {
			_, err = f.Target(strings.TrimSuffix(filepath.Base(path), ".yaml"))
		}
		if err != nil {
			t.Error(err)
		}
	}
	if len(paths) < 4 {
		t.Errorf("found only %q", paths)
	}
}

func TestBundleVariableInAConfigWithARelativePath(t *testing.T) {
	dir := t.TempDir()
	cctest.WriteFile(t, dir, "dataset/"+config.FileName, "models: [{name: m, api_key_file: $BRANCHFLIP_BUNDLE/key}]")
	t.Chdir(dir)
	got, _, err := Select("dataset/"+config.FileName, nil).Model("m")
	if want := filepath.Join(dir, "dataset", "key"); err != nil || got.APIKeyFile != want {
		t.Errorf("got %q, %v; want %q", got.APIKeyFile, err, want)
	}
}
