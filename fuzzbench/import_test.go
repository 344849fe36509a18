package fuzzbench

import (
	"path/filepath"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/internal/project"
)

func TestMentioned(t *testing.T) {
	programs := []string{"eval", "fuzz_compile", "fuzz_eval", "quickjs", "xml"}
	for benchmark, want := range map[string]string{
		"quickjs_fuzz_eval": "fuzz_eval", "quickjs_xml": "xml", "libxml2_xml_e85b9b": "xml", "libxml2_xpath": "",
	} {
		if got := mentioned(programs, benchmark); got != want {
			t.Errorf("%s: got %q, want %q", benchmark, got, want)
		}
	}
}

func TestNamesStayTextInTheConfig(t *testing.T) {
	for _, name := range []string{"$HOME", "${X}$$", "~", "é a", `a"b\c`, "a\nmodels: []", "#a: [b, *c]", "\x01\x7f\u2028", "null"} {
		text, err := (&Build{Name: name, Program: name, Corpus: []string{name}}).configText()
		if err != nil {
			t.Fatal(err)
		}
		dir := t.TempDir()
		file, err := project.Load(cctest.WriteFile(t, dir, config.FileName, text))
		if err != nil {
			t.Fatalf("%q: %v", name, err)
		}
		target, err := file.Target(name)
		if want := filepath.Join(dir, name); err != nil || target.Program != want || target.Corpus[0] != want {
			t.Errorf("%q became %+v, %v", name, target, err)
		}
	}
	if _, err := (&Build{Name: "a", Program: "\xff"}).configText(); err == nil {
		t.Error("accepted a name that is not UTF-8")
	}
}
