package harness

// A library's build makes no harness but builder.Blank. Every other is one file that is linked against it.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/ctext"
	"branchflip/internal/harness/lookup"
	"branchflip/internal/project"
)

// OpenSources returns the sources of a build, and knows a library's public headers.
func OpenSources(ctx context.Context, built *builder.Output) (*lookup.Tree, error) {
	if built.Library == nil {
		return lookup.Open(ctx, built.Src)
	}
	return lookup.Open(ctx, built.Src, built.Library.Headers...)
}

// addSamples gives a library's new harnesses the corpus that all its targets have by default.
func (p *Project) addSamples(file *project.Project) error {
	for _, path := range file.Defaults.Corpus {
		path, err := file.ResolvePath(path)
		if err != nil {
			return err
		}
		p.Seeds[builder.Blank] = append(p.Seeds[builder.Blank], path)
	}
	return nil
}

// findLinked lists a library's blank harness, which shows all its lines, and those that people wrote for it.
func (g *Gate) findLinked(ctx context.Context) error {
	g.existing = []existing{{Fuzzer: g.coverage.Fuzzers[0], built: g.coverage}}
	for _, target := range g.project.Linked {
		f, err := g.buildTarget(ctx, target)
		if err == nil {
			f.fuzzing, err = g.build(ctx, *target.Build, builder.LibFuzzer, builder.Options{Dir: target.BuildDir})
		}
		if err == nil {
			f.seeds, err = readSeeds(true, target.Corpus...)
		}
		if errors.As(err, new(*builder.Error)) {
			g.options.Notify.Notef("warning: the harness %s does not build, so it is left out of the baseline; `branchflip build %[1]s` shows why", target.Name)
			continue
		} else if err != nil {
			return err
		}
		g.existing = append(g.existing, f)
	}
	return nil
}

// findLinkable takes each new file of a tree that defines an entry point for a harness.
func (b *treeBuild) findLinkable(t Tree) error {
	wanted := filepath.Ext(b.Base().Fuzzers[0].Harness)
	for _, file := range slices.Sorted(maps.Keys(b.files)) {
		if !sourceFile.MatchString(file) || !ctext.DefinesEntryPoint(b.files[file]) {
			continue
		}
		c := Candidate{Code: b.files[file], Replaces: builder.Blank, file: file}
		if c.Dir = filepath.Join(t.Dir, plainName(c.name())); filepath.Ext(file) != wanted {
			return reject(BuildFailed, "A harness for this library has to be a %s file, and %s is none.", wanted, file)
		} else if slices.ContainsFunc(b.linkable, func(other Candidate) bool { return other.Dir == c.Dir }) {
			return reject(BuildFailed, "Two harnesses are named %s. Rename or remove one.", c.name())
		}
		for seed, data := range b.files {
			if filepath.Dir(seed) == strings.TrimSuffix(file, wanted)+"_seed_corpus" {
				c.seeds = append(c.seeds, data)
			}
		}
		b.linkable = append(b.linkable, c)
	}
	if b.linkable == nil {
		return reject(NoBinary, "No new file defines %s. Put each harness in a %s file of its own.", entryPoint, wanted)
	}
	return nil
}

// linkAll returns the names of a tree's harnesses, if they all link.
func (b *treeBuild) linkAll(ctx context.Context) (names []string, _ error) {
	for _, c := range b.linkable {
		one := &candidateBuild{Gate: b.Gate, Candidate: c, verdict: b.whole, scratch: b.scratch}
		if _, err := one.variant(ctx, b.fuzzing); err != nil {
			return nil, err
		}
		names = append(names, c.name())
	}
	return names, nil
}

// linkedTarget returns the target of a library's harness that is adopted into a directory.
func (v *Verdict) linkedTarget(file *project.Project, configPath, home string) (config.Target, error) {
	if file.Build == nil || file.Build.Kind() != config.Library {
		return config.Target{}, fmt.Errorf("%s was written for the library in %s, and %s builds none: name that library's config with --config", v.Dir, v.Origin.Source, configPath)
	}
	return config.Target{Harness: filepath.Join(home, filepath.Base(home)+filepath.Ext(v.Source)), Untrusted: true}, nil
}

// unpack gives a library's harness, which has been copied to a directory, a name of its own.
func (v *Verdict) unpack(dir, name string) error {
	return errors.Join(os.Rename(filepath.Join(dir, filesDir, v.Source), filepath.Join(dir, name)), os.RemoveAll(filepath.Join(dir, filesDir)))
}
