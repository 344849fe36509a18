package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/jvm"
	"branchflip/internal/store"
)

// ErrNeedsFullBuild means that a build's compiler calls do not show how to rebuild a harness alone.
var ErrNeedsFullBuild = errors.New("the harness cannot be rebuilt apart from the library")

// call is one recorded call of the compiler.
type call struct {
	program, dir string
	args         []string
}

// Rebuild builds a fuzzer of an earlier build again with other code in place of its harness, by
// repeating the recorded calls that compiled and linked it. It only reads the earlier build, so
// many can run at once. The result has that one fuzzer, the earlier Src and Source, and a new
// Work, Out and Log in options.Dir; the fuzzer's Harness is in Work. It is not cached.
func Rebuild(ctx context.Context, base *Output, name string, code []byte, options Options) (*Output, error) {
	fuzzer, found := base.Fuzzer(name)
	if !found {
		return nil, fmt.Errorf("the %s build has no fuzzer %s", base.Variant, name)
	}
	if options.Contained = options.Contained || base.Contained; fuzzer.Runtime == jvm.Name {
		return rebuildJava(ctx, base, fuzzer, code, options)
	}
	home := filepath.Dir(base.Out)
	last, err := readRecord(home)
	if err != nil || last == nil || last.Compiler.Path == "" {
		return nil, cmp.Or(err, ErrNeedsFullBuild)
	}
	j, err := newJob(Recipe{System: last.System, Env: last.Silenced}, base.Variant, options)
	if err != nil {
		return nil, err
	} else if j.dir == home {
		return nil, fmt.Errorf("%s holds the earlier build: rebuild in another directory", options.Dir)
	}
	original := compiledHarness(fuzzer.Path)
	fuzzer.Path, fuzzer.Harness = filepath.Join(j.output.Out, name), filepath.Join(j.output.Work, filepath.Base(original))
	steps := replacing(recordedCalls(home, last.Alias), original, fuzzer)
	if steps == nil {
		return nil, ErrNeedsFullBuild
	}

	j.compiler, j.read = last.Compiler, []string{home}
	end, err := j.beginRebuild(ctx, fuzzer.Harness, code)
	if err != nil {
		return nil, err
	}
	defer end()
	for _, step := range steps {
		err := j.run(ctx, step.dir, nil, append([]string{filepath.Join(j.dir, toolsDir, "bin", step.program)}, step.args...)...)
		if failure := new(Error); errors.As(err, &failure) {
			shown := strings.TrimPrefix(original, home)
			failure.Errors = strings.NewReplacer(strings.TrimPrefix(fuzzer.Harness, j.dir), shown, home+"/", "/").Replace(failure.Errors)
		}
		if err != nil {
			return nil, err
		}
	}
	if !isInside(j.output.Out, fuzzer.Path) {
		return nil, j.noFuzzer()
	}
	j.output.Src, j.output.Source, j.output.Fuzzers = base.Src, base.Source, []Fuzzer{fuzzer}
	return &j.output, nil
}

// beginRebuild takes the job's directory, prepares it, and writes the new harness there.
func (j *job) beginRebuild(ctx context.Context, harness string, code []byte) (end func(), err error) {
	unlock, err := store.Lock(ctx, j.options.Dir)
	if err != nil {
		return nil, err
	}
	if err := j.prepare(false); err != nil {
		unlock()
		return nil, err
	}
	end = func() { j.close(); unlock() }
	if err := os.WriteFile(harness, code, 0o666); err != nil {
		end()
		return nil, err
	}
	return end, nil
}

// recordedCalls returns the calls of the compiler in a build's directory, newest first. The alias may be empty.
func recordedCalls(home, alias string) (calls []call) {
	dir := filepath.Join(home, callsDir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range slices.Backward(entries) {
		words := strings.Split(strings.ReplaceAll(string(readInside(dir, filepath.Join(dir, entry.Name()))), cmp.Or(alias, home), home), "\x00")
		if len(words) > 3 && (words[0] == "clang" || words[0] == "clang++") {
			calls = append(calls, call{words[0], words[1], words[2 : len(words)-1]})
		}
	}
	return calls
}

func (c call) compiles() bool { return slices.Contains(c.args, "-c") }

// input returns the index of the argument that names a file to read, or -1.
func (c call) input(path string) int {
	for i, arg := range c.args {
		if filepath.Base(arg) == filepath.Base(path) && (i == 0 || c.args[i-1] != "-o" && c.args[i-1] != "-MT") && resolved(c.dir, arg) == path {
			return i
		}
	}
	return -1
}

// output returns the file that a call writes, if it is named.
func (c call) output() string {
	if at := slices.Index(c.args, "-o"); at >= 0 && at+1 < len(c.args) {
		return resolved(c.dir, c.args[at+1])
	}
	return ""
}

// with returns the call with another file in place of an input, and writing nothing but another output.
func (c call) with(input int, file, output string) call {
	all := slices.Clone(c.args)
	all[input], c.args = file, nil
	for i := 0; i < len(all); i++ {
		switch arg := all[i]; {
		case slices.Contains([]string{"-o", "-MF", "-MT", "-MQ", "-MJ"}, arg):
			i++
		case arg == "-Xlinker" && i+1 < len(all) && strings.HasPrefix(all[i+1], "--dependency-file"):
			i++
		case arg != "-MD" && arg != "-MMD" && arg != "-MP" && !strings.HasPrefix(arg, "-Wp,-M") && !strings.HasPrefix(arg, "-Wl,--dependency-file"):
			c.args = append(c.args, arg)
		}
	}
	c.args = append(c.args, "-o", output)
	return c
}

var buildProduct = regexp.MustCompile(`^[^-].*\.(o|a|so|c|cc|cpp|cxx)$`)

// repeatable reports whether the build left in place what a call reads, apart from some files that will be made.
func (c call) repeatable(made ...string) bool {
	return store.Exists(c.dir) && !slices.ContainsFunc(c.args, func(arg string) bool {
		return buildProduct.MatchString(arg) && !slices.Contains(made, arg) && !store.Exists(resolved(c.dir, arg))
	})
}

// replacing returns the calls that build a fuzzer from its new harness in place of the original, or nil.
func replacing(calls []call, original string, fuzzer Fuzzer) []call {
	object := filepath.Join(filepath.Dir(fuzzer.Harness), "harness.o")
	ways := map[string][]call{} // by the program that was linked
	offer := func(link call, steps ...call) {
		// The new file finds what lay beside the original.
		steps[0].args = append([]string{"-iquote", filepath.Dir(original)}, steps[0].args...)
		if ways[link.output()] == nil {
			ways[link.output()] = steps
		}
	}
	for i, c := range calls {
		source := c.input(original)
		if source >= 0 && !c.compiles() && c.output() != "" {
			offer(c, c.with(source, fuzzer.Harness, fuzzer.Path))
		} else if source >= 0 && c.compiles() {
			made := cmp.Or(c.output(), resolved(c.dir, strings.TrimSuffix(filepath.Base(original), filepath.Ext(original))+".o"))
			for _, link := range calls[:i] {
				if at := link.input(made); at >= 0 && !link.compiles() && link.output() != "" {
					offer(link, c.with(source, fuzzer.Harness, object), link.with(at, object, fuzzer.Path))
				}
			}
		}
	}
	for _, program := range slices.Sorted(maps.Keys(ways)) {
		// A script may rename the program, but if it links several from one harness the names must tell.
		if steps := ways[program]; filepath.Base(program) == fuzzer.Name || len(ways) == 1 {
			for _, step := range steps {
				if !step.repeatable(fuzzer.Harness, object) {
					return nil
				}
			}
			return steps
		}
	}
	return nil
}
