package builder

import (
	"path/filepath"
	"reflect"
	"testing"

	"branchflip/internal/cctest"
)

func TestExampleProject(t *testing.T) {
	project, source := cctest.OSSFuzzProject(t, "cjson")
	output := mustBuild(t, Recipe{Project: project, Source: source}, Coverage, Options{Dir: t.TempDir(), Contained: true})
	in := func(name string) string { return filepath.Join(output.Out, name) }
	want := Fuzzer{
		Name: "parse_fuzzer", Path: in("parse_fuzzer"), Harness: filepath.Join(output.Src, "parse_fuzzer.c"),
		Seeds: []string{in("parse_fuzzer_seed_corpus.zip")}, Dict: in("parse_fuzzer.dict"), Args: []string{"-max_len=4096"},
	}
	if !reflect.DeepEqual(output.Fuzzers, []Fuzzer{want}) || output.Source != filepath.Join(output.Src, "cjson") {
		t.Errorf("got %+v", output)
	}
	want.Harness = ""
	if got, err := Scan(output.Out); err != nil || !reflect.DeepEqual(got, []Fuzzer{want}) {
		t.Errorf("Scan gave %+v, %v", got, err)
	}
}
