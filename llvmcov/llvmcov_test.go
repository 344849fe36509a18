package llvmcov

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
)

// sample returns a coverage binary and a raw profile of it.
func sample(t testing.TB) (path string, program, profile []byte) {
	path = cctest.Newest().Compile(t, "testdata/shapes.c")
	raw := filepath.Join(t.TempDir(), "raw")
	cmd := exec.Command(path)
	cmd.Env, cmd.Stdin = []string{"LLVM_PROFILE_FILE=" + raw}, strings.NewReader("abc 1")
	cctest.Run(t, cmd)
	program, _ = os.ReadFile(path)
	profile, _ = os.ReadFile(raw)
	return path, program, profile
}

func TestOpenRefusesBadFiles(t *testing.T) {
	_, program, _ := sample(t)
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		t.Fatal(err)
	}
	future := bytes.Clone(program)
	binary.LittleEndian.PutUint32(future[file.Section("__llvm_covmap").Offset+12:], 41)
	plain, _ := os.ReadFile("/bin/true")
	for want, data := range map[string][]byte{
		"-fprofile-instr-generate -fcoverage-mapping": plain,
		"not an ELF file":                              []byte("#!/bin/sh\n"),
		"truncated or damaged":                         program[:len(program)/2],
		"coverage mapping version 42 is not supported": future,
	} {
		path := cctest.WriteFile(t, t.TempDir(), "program", string(data))
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the path and %q", err, want)
		}
	}
}

func TestAddProfileRefusesBadProfiles(t *testing.T) {
	path, _, profile := sample(t)
	p, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	counters := make([]uint64, p.NumCounters)
	for size := range len(profile) - 8 { // the last bytes are padding
		if p.AddProfile(counters, profile[:size]) == nil {
			t.Fatalf("a profile cut to %d of %d bytes was accepted", size, len(profile))
		}
	}
	future := bytes.Clone(profile)
	future[8] = 99
	if version := new(VersionError); !errors.As(p.AddProfile(counters, future), &version) || version.Found != 99 {
		t.Errorf("version 99 was not refused by name: %v", version)
	}
	other, err := Open(cctest.Newest().Compile(t, "testdata/library.c", "-shared", "-fPIC"))
	if err != nil {
		t.Fatal(err)
	}
	if err := other.AddProfile(make([]uint64, other.NumCounters), profile); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("got %v for another program's profile", err)
	}
	if slices.Max(counters) != 0 {
		t.Error("a refused profile changed the counters")
	}
}

func TestFingerprintIgnoresTheBuildDirectory(t *testing.T) {
	text, _ := os.ReadFile("testdata/library.c")
	fingerprint := func(text string) uint64 {
		p, err := Open(cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "library.c", text), "-shared", "-fPIC"))
		if err != nil {
			t.Fatal(err)
		}
		return p.Lookup("library_score")[0].Fingerprint
	}
	first := fingerprint(string(text))
	if fingerprint(string(text)) != first || fingerprint(strings.Replace(string(text), "== 'a'", "== 'a' && c", 1)) == first {
		t.Error("the fingerprint must follow the mapping and nothing else")
	}
}

func TestStaticFunctionsOfOneNameAreMarked(t *testing.T) {
	dir := t.TempDir()
	const helper = "static int helper(int x) { return x ? 1 : 2; }\n"
	a := cctest.WriteFile(t, dir, "a/util.c", helper+"int b(void); int main(void) { return helper(0) + b(); }")
	b := cctest.WriteFile(t, dir, "b/util.c", helper+"int b(void) { return helper(1); }")
	p, err := Open(cctest.Newest().Compile(t, a, b))
	if err != nil {
		t.Fatal(err)
	}
	if !p.Lookup("util.c:helper")[0].Merged || p.Lookup("main")[0].Merged {
		t.Error("only util.c:helper mixes the counts of two functions")
	}
}

func FuzzModule(f *testing.F) {
	_, program, _ := sample(f)
	s, err := readSections(bytes.NewReader(program))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(s.names, s.covmap, s.covfun, s.data)
	f.Fuzz(func(t *testing.T, names, covmap, covfun, data []byte) {
		p := &Program{byName: map[string][]*Function{}, slots: map[profileKey][]slot{}}
		mapped, err := p.addModule("fuzz", &sections{names, covmap, covfun, data, s.dataAddr, s.counterAddr, s.counterSize, 0})
		if err != nil {
			return
		}
		p.join(mapped)
		counters := slices.Repeat([]uint64{1}, p.NumCounters)
		p.Fold(counters)
		for _, fn := range p.Functions {
			tallies := fn.Settle(counters, []Cut{{Times: 1, Maybe: true}, {At: fn.Body().Start, Times: 1, Resume: true}})
			for i, tally := range tallies {
				if tally.True.Min > tally.True.Max || tally.False.Min > tally.False.Max {
					t.Fatalf("the bounds %v are crossed", tally)
				}
				fn.Guards(i, tallies)
				fn.Seen(fn.Branches[i].Span)
			}
		}
	})
}

func FuzzProfile(f *testing.F) {
	path, _, profile := sample(f)
	p, err := Open(path)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(profile)
	f.Add(slices.Concat(profile, profile))
	f.Fuzz(func(t *testing.T, data []byte) {
		counters := make([]uint64, p.NumCounters)
		if p.AddProfile(counters, data) != nil && slices.Max(counters) != 0 {
			t.Fatal("a refused profile changed the counters")
		}
	})
}
