package harness

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/config"
	"branchflip/internal/project"
)

// testAdopt adopts a tree's harness into a new config, and builds it once the tree is gone.
// Its build leaves a link out among the seeds, so it must have none.
func testAdopt(t *testing.T, v *Verdict) {
	winners := must(Winners(filepath.Dir(v.Dir)))
	if len(winners) != 1 || winners[0].Harness != v.Harness {
		t.Fatalf("%+v", winners)
	}
	path := filepath.Join(t.TempDir(), config.FileName)
	if first, again := must(Adopt(winners[0], path, "")), must(Adopt(winners[0], path, "")); first.Known || !again.Known || first.Inputs == 0 {
		t.Errorf("%+v, then %+v", first, again)
	}
	if err := os.RemoveAll(filepath.Dir(filepath.Dir(v.Dir))); err != nil {
		t.Fatal(err)
	}
	recipe, dir, err := must(project.Load(path)).Recipe(v.Harness)
	built := must(builder.Build(t.Context(), *must(recipe, err), builder.Coverage, builder.Options{Dir: dir}))
	if f, found := built.Fuzzer(v.Harness); !found || len(f.Seeds) > 0 || !built.Contained || recipe.Overlay["words/own.c"] == "" {
		t.Errorf("%+v from %+v", built, recipe)
	}
}

func TestWinnersAndRefusals(t *testing.T) {
	dir := t.TempDir()
	store := func(name string, lines int, outcome error) *Verdict {
		v := &Verdict{Version: Version, Harness: "old", Replaces: true, Function: "n::f", NewLineCount: lines, Dir: filepath.Join(dir, name), Origin: Origin{Name: "p", Project: dir}}
		if err := v.keepFiles(map[string][]byte{"old.c": []byte(name)}); err != nil {
			t.Fatal(err)
		}
		return must(v, errors.Join(writeCorpus(filepath.Join(v.Dir, CorpusDir), [][]byte{{1}}), v.conclude(outcome)))
	}
	rejected := store("a/1", 90, reject(InputIgnored, "Constant."))
	worse, best := store("a/2", 5, nil), store("a/3", 9, nil)
	store("a/4", 7, nil)
	store("round-1/files/fuzz-proj", 99, nil)
	if winners := must(Winners(dir)); len(winners) != 1 || winners[0].Dir != best.Dir {
		t.Errorf("%+v", winners)
	}
	path := filepath.Join(t.TempDir(), config.FileName)
	must(Adopt(best, path, ""))
	overload := store("b/1", 1, nil)
	overload.Subject = "void n::f(int)"
	if must(overload, overload.conclude(nil)); len(must(Winners(dir))) != 2 {
		t.Error("the harness of an overload is passed over")
	}
	if first, again := must(Adopt(overload, path, "")), must(Adopt(overload, path, "")); first.Target != "fuzz_n_f_2" || !again.Known {
		t.Errorf("%+v, then %+v", first, again)
	}
	cctest.WriteFile(t, filepath.Join(dir, "a/4"), VerdictFile, `{"version": 2, "harness": []}`)
	for want, err := range map[string]error{
		"rejected as input_ignored: Constant.": second(Winners(rejected.Dir)),
		"has no verdict.json":                  second(Winners(t.TempDir())),
		"format version 2":                     second(Winners(dir)),
		"already has a target fuzz_n_f":        second(Adopt(worse, path, "")),
		"cannot name":                          second(Adopt(worse, path, "../up")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if kept := must(os.ReadFile(filepath.Join(filepath.Dir(path), "harnesses/fuzz_n_f/files/old.c"))); string(kept) != "a/3" {
		t.Errorf("the adopted harness is now %s", kept)
	}
}

func second[T any](_ T, err error) error { return err }
