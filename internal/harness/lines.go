package harness

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"branchflip/internal/builder"
	"branchflip/llvmcov"
	"branchflip/runner"
)

const entryPoint = "LLVMFuzzerTestOneInput"

// line is a line of the library. Its file is relative to $SRC, and so the same in every build.
type line struct {
	file   string
	number int
}

type lineSet map[line]bool

func (s lineSet) ranges() (files []FileLines) {
	for _, l := range slices.SortedFunc(maps.Keys(s), func(a, b line) int { return cmp.Or(cmp.Compare(a.file, b.file), a.number-b.number) }) {
		if len(files) == 0 || files[len(files)-1].File != l.file {
			files = append(files, FileLines{File: l.file})
		}
		f := &files[len(files)-1]
		if n := len(f.Ranges); n > 0 && f.Ranges[n-1][1] == l.number-1 {
			f.Ranges[n-1][1]++
		} else {
			f.Ranges = append(f.Ranges, [2]int{l.number, l.number})
		}
	}
	return files
}

// CountLines returns how many different lines there are.
func CountLines(files []FileLines) int { return len(linesIn(files)) }

func linesIn(files []FileLines) lineSet {
	const mostLines = 1 << 24
	s := lineSet{}
	for _, f := range files {
		for _, r := range f.Ranges {
			for n := max(r[0], 1); n <= min(r[1], mostLines); n++ {
				s[line{f.File, n}] = true
			}
		}
	}
	return s
}

// library has the functions of a coverage binary that are the project's own, with their files.
type library map[*llvmcov.Function]string

// fuzzingCode matches the files that only serve harnesses.
var fuzzingCode = regexp.MustCompile(`(?i)(^|[/_.-])fuzz(ing|ers?)?[/_.-]`)

// libraryOf takes a function for the library's only if its file is one of the unchanged project,
// byte for byte. So code that was copied into a harness or into a new file counts for nothing.
func (g *Gate) libraryOf(built *builder.Output, target *runner.Target) (_ library, err error) {
	known := map[string]string{}
	for _, entry := range entryPoints(target.Coverage()) {
		known[fileOf(entry)] = ""
	}
	lib, checksums := library{}, target.SourceChecksums()
	for _, f := range target.Coverage().Functions {
		path := fileOf(f)
		if _, seen := known[path]; !seen {
			if known[path], err = g.libraryFile(built, path, checksums); err != nil {
				return nil, err
			}
		}
		if known[path] != "" {
			lib[f] = known[path]
		}
	}
	return lib, nil
}

func entryPoints(program *llvmcov.Program) []*llvmcov.Function {
	return slices.DeleteFunc(slices.Clone(program.Functions), func(f *llvmcov.Function) bool {
		return f.Name != entryPoint && (f.Direct == nil || !f.Direct.Harness)
	})
}

func fileOf(f *llvmcov.Function) string { return filepath.Clean(f.Files[f.Body().File]) }

// libraryFile returns the name of a file in a mapping, or "" if it is not the library's.
func (g *Gate) libraryFile(built *builder.Output, mapped string, checksums map[string][16]byte) (string, error) {
	base, path := g.coverage, filepath.Join(built.Prefix, mapped)
	if IsJava(built) { // whose sources are looked for, and so have their present paths
		path = mapped
	}
	for _, place := range []struct{ dir, original, shown string }{
		{base.Src, base.Src, ""}, {base.Work, base.Work, "../work"}, {built.Src, base.Src, ""}, {built.Work, base.Work, "../work"},
	} {
		name := below(place.dir, path)
		if name == "" {
			continue
		}
		original := filepath.Join(place.original, name)
		if fuzzingCode.MatchString(cmp.Or(below(base.Source, original), name)) ||
			slices.ContainsFunc(base.Fuzzers, func(f builder.Fuzzer) bool { return f.Harness == original }) {
			return "", nil
		}
		if place.dir != place.original {
			want, got, err := contentsOf(place.original, place.dir, name)
			// The compiler's checksum shows a file that was edited and then put back.
			if sum, recorded := checksums[mapped]; err != nil || want == nil || !bytes.Equal(got, want) || recorded && sum != md5.Sum(want) {
				return "", err
			}
		}
		return filepath.Join(place.shown, name), nil
	}
	return "", nil
}

// lineCoverage has the lines of a library, those that may have run, and those that certainly did. The
// last two differ where it is not known just where an exit, a longjmp or a throw left a function.
type lineCoverage struct{ all, possible, certain lineSet }

// cover runs inputs, and returns the lines of the start-up and of the runs that keep accepts.
func (lib library) cover(ctx context.Context, target *runner.Target, inputs [][]byte, keep func([]byte, *runner.Result) bool) (lineCoverage, error) {
	c := lineCoverage{lineSet{}, lineSet{}, lineSet{}}
	add := func(f *llvmcov.Function, counters []uint64, cuts []llvmcov.Cut) {
		for number, ran := range f.Lines(counters, cuts) {
			l := line{lib[f], number}
			if c.all[l] = true; ran.Max > 0 {
				c.possible[l] = true
			}
			if ran.Min > 0 {
				c.certain[l] = true
			}
		}
	}
	// The counts of calls that returned are right as they are, so they are added up and read once.
	total := make([]uint64, target.Coverage().NumCounters)
	copy(total, target.Startup())
	err := runEach(ctx, target, inputs, func(input []byte, run *runner.Result) {
		if keep != nil && !keep(input, run) {
			return
		}
		for f := range lib {
			if cuts := run.Cuts(f); len(cuts) > 0 {
				add(f, run.Counters, cuts)
				continue
			}
			for i, n := range f.Counters(run.Counters) {
				f.Counters(total)[i] += n
			}
		}
	})
	for f := range lib {
		add(f, total, nil)
	}
	return c, err
}
