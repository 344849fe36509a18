package harness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/parallel"
)

// Tree is a changed copy of the project, with new harnesses beside the old. Of the
// original files, only those of the build system may have been edited.
type Tree struct {
	// Project and Source stand for the recipe's. One that is empty is unchanged.
	Project, Source string
	// Dir gets a subdirectory for each verdict.
	Dir string
}

// wholeTree names the directory of a verdict on a whole tree. No fuzzer's directory has a dot in its name.
const wholeTree = "whole.tree"

// treeBuild builds a tree.
type treeBuild struct {
	*Gate
	recipe  builder.Recipe
	scratch string
	whole   *Verdict
	// files are those that differ in the source tree, by their paths below $SRC.
	files          map[string][]byte
	projectChanged bool
	built          *builder.Output
	added          []builder.Fuzzer
	linkable       []Candidate // in place of those two, for a library
}

// BuildTree only builds a tree, and returns the names of its new fuzzers or else a rejection.
func (g *Gate) BuildTree(ctx context.Context, t Tree) (names []string, rejection *Verdict, err error) {
	rejection, err = g.withTree(ctx, t, func(b *treeBuild) (err error) {
		if names = builder.Names(b.added); b.linkable != nil {
			names, err = b.linkAll(ctx)
		}
		return err
	})
	return names, rejection, err
}

// CheckTree returns a verdict for each new fuzzer of a tree, or one for a tree that fails as a whole.
func (g *Gate) CheckTree(ctx context.Context, t Tree) (verdicts []*Verdict, err error) {
	whole, err := g.withTree(ctx, t, func(b *treeBuild) (err error) {
		if b.linkable != nil {
			verdicts, err = parallel.Map(ctx, g.options.Jobs, b.linkable, nil, g.Check)
			return err
		}
		var coverage *builder.Output
		if g.coverage != nil {
			if coverage, err = b.variant(ctx, g.coverage); err != nil {
				return err
			}
		}
		verdicts, err = parallel.Map(ctx, g.options.Jobs, b.added, nil, func(ctx context.Context, f builder.Fuzzer) (*Verdict, error) {
			return b.judge(ctx, f, coverage, filepath.Join(t.Dir, plainName(f.Name)))
		})
		return err
	})
	if whole != nil {
		verdicts = []*Verdict{whole}
	}
	return verdicts, err
}

// withTree builds a tree and uses the build. It returns a verdict only if either rejects the tree.
func (g *Gate) withTree(ctx context.Context, t Tree, use func(*treeBuild) error) (*Verdict, error) {
	scratch, remove, err := g.scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	b := &treeBuild{Gate: g, recipe: g.project.Recipe, scratch: scratch, files: map[string][]byte{}}
	if b.whole, err = g.newVerdict(filepath.Join(t.Dir, wholeTree), ""); err != nil {
		return nil, err
	}
	if err = b.compare(t); err == nil && g.fuzzing.Library != nil {
		err = b.findLinkable(t)
	} else if err == nil {
		err = b.buildNew(ctx)
	}
	if err == nil {
		err = use(b)
	}
	if err == nil {
		return nil, os.RemoveAll(b.whole.Dir)
	} else if err := b.whole.conclude(err); err != nil {
		return nil, err
	}
	return b.whole, nil
}

// compare takes a private copy of the tree, which the agent may still be writing to, and holds it against the original.
func (b *treeBuild) compare(t Tree) error {
	for _, part := range []struct {
		name, changed string
		dir           *string
	}{{"project", t.Project, &b.recipe.Project}, {"source", t.Source, &b.recipe.Source}} {
		if part.changed == "" || *part.dir == "" {
			continue
		}
		// The builder names a project after its directory.
		before, after := filepath.Join(b.scratch, "original-"+part.name), filepath.Join(b.scratch, part.name, filepath.Base(*part.dir))
		if err := errors.Join(builder.CopyTree(before, *part.dir, b.recipe.Ignore), builder.CopyTree(after, part.changed, b.recipe.Ignore)); err != nil {
			return err
		}
		changes, err := changedFiles(before, after)
		if err != nil {
			return err
		}
		if *part.dir = after; part.name == "project" {
			b.projectChanged = len(changes) > 0
			continue
		}
		for name, data := range changes {
			b.files[filepath.Join(below(b.Base().Src, b.Base().Source), name)] = data
		}
	}
	return nil
}

var buildFile = regexp.MustCompile(`(?i)^(Dockerfile|project\.yaml|(GNU)?Makefile(\..*)?|CMakeLists\.txt|meson\.build|meson_options\.txt|BUILD(\.(bazel|gn|py))?|configure\.ac|pom\.xml|.*\.(gradle(\.kts)?|sh|mk|cmake|am|bzl))$`)

// changedFiles returns the added files and the edited build files, and rejects any other change.
func changedFiles(before, after string) (map[string][]byte, error) {
	changes := map[string][]byte{}
	err := eachFile(before, func(name string) error {
		want, got, err := contentsOf(before, after, name)
		if err != nil {
			return err
		}
		if _, err := os.Lstat(filepath.Join(after, name)); err != nil {
			return reject(OriginalChanged, "The original file %s is gone. Put it back: new harnesses go beside the old ones.", name)
		}
		if bytes.Equal(got, want) {
			return nil
		} else if !buildFile.MatchString(filepath.Base(name)) {
			return reject(OriginalChanged, "The original file %s was edited. Put it back: of the original files, only build files may change.", name)
		}
		changes[name] = got
		return nil
	})
	return changes, cmp.Or(err, eachFile(after, func(name string) error {
		if _, err := os.Lstat(filepath.Join(before, name)); err == nil {
			return nil
		}
		data, err := contentOf(after, name)
		if data != nil {
			changes[name] = data
		}
		return err
	}))
}

// eachFile visits all but directories, by their relative paths.
func eachFile(dir string, visit func(name string) error) error {
	return filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		return visit(below(dir, path))
	})
}

func (b *treeBuild) variant(ctx context.Context, base *builder.Output) (*builder.Output, error) {
	built, err := b.build(ctx, b.recipe, base.Variant, builder.Options{Dir: filepath.Join(b.scratch, "build"), Contained: true})
	if err != nil {
		if err := b.checkBuildFailure(ctx, base.Variant, err); err != nil {
			return nil, err
		}
		if !errors.As(err, new(*builder.Error)) { // the original recipe is sound, so it is the changed one that is not
			b.whole.BuildErrors = strings.ReplaceAll(err.Error(), b.scratch+"/", "")
			return nil, reject(BuildFailed, "The build could not start.")
		}
	}
	if err := b.whole.noteBuild(string(base.Variant), built, err); err != nil {
		return nil, err
	}
	return built, b.intactAfter(base, built, "")
}

func (b *treeBuild) buildNew(ctx context.Context) (err error) {
	if b.built, err = b.variant(ctx, b.fuzzing); err != nil {
		return err
	}
	for _, f := range b.built.Fuzzers {
		if _, old := b.fuzzing.Fuzzer(f.Name); !old {
			b.added = append(b.added, f)
		}
	}
	if len(b.added) == 0 {
		return reject(NoBinary, "The build left no new fuzzer in $OUT, only %s. Have the build compile and link each new harness, "+
			"and have the Dockerfile, if there is one, COPY its source.", strings.Join(builder.Names(b.built.Fuzzers), ", "))
	}
	return nil
}

var sourceFile = regexp.MustCompile(`(?i)\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inc|inl|java)$`)

// intactAfter rejects a build that has lost an existing fuzzer, or has left an original source file
// otherwise than the original build did. The file that a candidate stands in for is exempt.
func (g *Gate) intactAfter(base, built *builder.Output, exempt string) error {
	originals := map[string]bool{}
	for _, old := range base.Fuzzers {
		f, found := built.Fuzzer(old.Name)
		harness := below(base.Src, old.Harness)
		if !found {
			return reject(OriginalChanged, "The build no longer makes the existing fuzzer %s. Keep it as it was.", old.Name)
		} else if compiled := below(built.Src, f.Harness); harness != "" && harness != exempt && compiled != harness {
			return reject(OriginalChanged, "The existing fuzzer %s is no longer built from %s. Keep it as it was.", old.Name, harness)
		}
		originals[harness] = true
	}
	if base.Src == "" || built.Src == "" {
		return nil
	}
	if source := g.project.Recipe.Source; source != "" && base.Source != "" {
		// What the build generates may differ from one run to the next.
		err := eachFile(base.Source, func(name string) error {
			if _, err := os.Lstat(filepath.Join(source, name)); err == nil && sourceFile.MatchString(name) {
				originals[below(base.Src, filepath.Join(base.Source, name))] = true
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(originals)) {
		switch want, got, err := contentsOf(base.Src, built.Src, name); {
		case err != nil:
			return err
		case want == nil || name == exempt:
		case got == nil:
			return reject(OriginalChanged, "The build removes the original file %s. Leave it in place.", name)
		case !bytes.Equal(got, want):
			return reject(OriginalChanged, "The build changes the original file %s. Leave it as it is.", name)
		}
	}
	return nil
}

func (b *treeBuild) judge(ctx context.Context, f builder.Fuzzer, coverage *builder.Output, dir string) (*Verdict, error) {
	v, err := b.newVerdict(dir, f.Name)
	if err != nil {
		return nil, err
	}
	v.Built, v.Source = true, below(b.built.Src, f.Harness)
	for _, name := range b.whole.Logs {
		if err := v.keepLog(name, filepath.Join(b.whole.Dir, name)); err != nil {
			return nil, err
		}
	}
	if b.built.Src == "" {
		v.unchecked(CheckIntact, "the sources could not be seen after the build, so they were compared only before it")
	}
	// Its options could switch the sanitizer's checks off, or cut the run short.
	f.Env, f.Args = nil, slices.DeleteFunc(slices.Clone(f.Args), func(arg string) bool { return !strings.HasPrefix(arg, "-max_len=") })
	t := &trial{
		Gate: b.Gate, verdict: v, built: b.built, fuzzer: f, scratch: b.scratch,
		buildCoverage: func() (*builder.Output, error) { return coverage, nil },
	}
	if t.code, err = contentOf(b.built.Src, v.Source); err != nil {
		return nil, err
	} else if t.code == nil && b.built.Src != "" {
		v.unchecked(CheckIntact, "the fuzzer does not name its source, so that was not searched for tampering")
	}
	if t.seeds, err = readSeeds(false, f.Seeds...); err != nil && !IsMachineFault(err) {
		return v, v.conclude(reject(BuildFailed, "The build left seeds that cannot be read: %s", t.shown(err.Error())))
	} else if err != nil {
		return nil, err
	}
	if err = t.run(ctx); err == nil {
		err = cmp.Or(t.storeBug(ctx), v.keepFiles(b.files))
	}
	if err == nil && b.projectChanged {
		err = builder.CopyTree(filepath.Join(dir, projectDir, filepath.Base(b.recipe.Project)), b.recipe.Project, nil)
	}
	return v, v.conclude(err)
}
