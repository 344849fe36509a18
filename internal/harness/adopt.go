package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

// adoptedDir is the directory, beside the config, of the adopted harnesses.
const adoptedDir = "harnesses"

// An Adoption makes targets of accepted harnesses.
type Adoption struct {
	// Config is by default the nearest one, or a new one in the working directory. Run fills it in.
	Config             string
	Name               string // of the target, if there is one harness; may be empty
	NoBuild, NoSandbox bool
	// Distinct passes over a harness that found no bug, and whose new lines better ones have too.
	Distinct bool
	// Once passes over a harness that was adopted in this way before, so that one that a user has deleted stays away.
	Once   bool
	Notify project.Notifier
}

// Run adopts the Winners of a directory, and builds them for coverage. With an error, it returns those adopted so far.
func (a *Adoption) Run(ctx context.Context, dir string) (all []*Adopted, _ error) {
	winners, err := Winners(dir)
	if err != nil {
		return nil, err
	} else if a.Name != "" && len(winners) > 1 {
		return nil, project.Usagef("--name is for one harness, and %s has %d: name the directory of one, such as %s", dir, len(winners), winners[0].Dir)
	}
	if a.Distinct {
		winners = distinct(winners)
	}
	a.Config = cmp.Or(a.Config, config.Find(), config.FileName)
	for _, v := range winners {
		mark := filepath.Join(v.Dir, adoptedMark)
		if a.Once && store.Exists(mark) {
			continue
		}
		adopted, err := Adopt(v, a.Config, a.Name)
		if err == nil && a.Once {
			err = store.WriteBytes(mark, nil)
		}
		if err != nil {
			return all, err
		}
		all = append(all, adopted)
		for _, u := range v.Unchecked {
			a.Notify.Notef("warning: %s was not checked for %s: %s", u.Check, adopted.Target, u.Why)
		}
	}
	selection := project.Selection{Configs: []string{a.Config}, NoSandbox: a.NoSandbox, Notify: a.Notify}
	for _, adopted := range all {
		if err == nil && !a.NoBuild {
			_, err = selection.BuildTarget(ctx, adopted.Target, builder.Coverage)
		}
	}
	return all, err
}

func distinct(winners []*Verdict) []*Verdict {
	slices.SortStableFunc(winners, func(a, b *Verdict) int { return b.NewLineCount - a.NewLineCount })
	covered := lineSet{}
	return slices.DeleteFunc(winners, func(v *Verdict) bool {
		known := len(covered)
		maps.Copy(covered, linesIn(v.NewLines))
		return len(covered) == known && v.NewLineCount > 0 && v.Crash == nil
	})
}

// ErrNoWinner matches the error for a directory without an accepted harness.
var ErrNoWinner = errors.New("the gate accepted no harness")

// Winners returns the accepted harnesses in or below a directory. Of several for one function it
// takes one that found a bug, or else the one with the most new lines; of an agent's, the last.
func Winners(dir string) (winners []*Verdict, err error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("%s: %w; name the directory that `harness gen` or `harness agent` wrote", dir, errors.Unwrap(err))
	}
	var last *Verdict
	err = filepath.WalkDir(dir+string(filepath.Separator), func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return err
		}
		if slices.Contains(notOurs, d.Name()) {
			return fs.SkipDir
		}
		v, err := LoadVerdict(filepath.Clean(path))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		last = v
		at := slices.IndexFunc(winners, v.hasSamePurpose)
		if v.Accepted && at < 0 {
			winners = append(winners, v)
		} else if v.Accepted && v.beats(winners[at]) {
			winners[at] = v
		}
		return fs.SkipDir // the rest of it is a model's work
	})
	switch {
	case err != nil || len(winners) > 0:
		return winners, err
	case last == nil:
		return nil, fmt.Errorf("%s has no %s in or below it, so %w there: name the directory that `harness gen` or `harness agent` wrote", dir, VerdictFile, ErrNoWinner)
	}
	return nil, fmt.Errorf("%w in %s. The last was rejected as %s: %s", ErrNoWinner, dir, last.Reason, last.Message)
}

// notOurs are the directories that an agent wrote to, so a verdict in them is not the gate's.
var notOurs = []string{"harness-proj", "fuzz-proj", "target-source"}

// hasSamePurpose reports whether two harnesses were written for the same purpose.
func (v *Verdict) hasSamePurpose(other *Verdict) bool {
	return v.TargetName() == other.TargetName() && v.Subject == other.Subject && v.Origin.Name == other.Origin.Name
}

// freeName is TargetName, with a number if a harness for an overload or another test has been adopted as that.
func (v *Verdict) freeName(dir string) string {
	name := v.TargetName()
	for n := 2; ; n++ {
		if other, err := LoadVerdict(filepath.Join(dir, name)); err != nil || v.hasSamePurpose(other) {
			return name
		}
		name = fmt.Sprint(v.TargetName(), "_", n)
	}
}

func (v *Verdict) beats(earlier *Verdict) bool {
	if !v.Replaces {
		return true
	} else if (v.Crash == nil) != (earlier.Crash == nil) {
		return v.Crash != nil
	}
	return v.NewLineCount > earlier.NewLineCount
}

// Adopted is a harness that has become a target.
type Adopted struct {
	Target   string `json:"target"`
	Dir      string `json:"dir"`  // holds its files and its corpus
	From     string `json:"from"` // its verdict's directory
	NewLines int    `json:"new_lines"`
	Inputs   int    `json:"inputs"`
	// Known reports that it had been adopted before.
	Known bool `json:"known"`
}

// Adopt copies an accepted harness and its corpus to harnesses/NAME beside a config, which it creates if there
// is none, and adds a target that builds it, contained. The name may be empty. No file is overwritten.
func Adopt(v *Verdict, configPath, name string) (*Adopted, error) {
	dir := filepath.Join(filepath.Dir(configPath), adoptedDir)
	if name == "" {
		name = v.freeName(dir)
	} else if name != plainName(name) {
		return nil, fmt.Errorf("%q cannot name a target's directory: use letters, digits, _ and -", name)
	}
	file := &project.Project{File: &config.File{}}
	if _, err := os.Stat(configPath); err == nil {
		if file, err = project.Load(configPath); err != nil {
			return nil, err
		}
	}
	home := filepath.Join(dir, name)
	inputs, _ := os.ReadDir(filepath.Join(v.Dir, CorpusDir))
	adopted := &Adopted{Target: name, Dir: home, From: v.Dir, NewLines: v.NewLineCount, Inputs: len(inputs)}
	_, listed := file.Targets[name]
	_, statErr := os.Lstat(home)
	copied := statErr == nil && store.SameContents(filepath.Join(home, VerdictFile), filepath.Join(v.Dir, VerdictFile))
	if adopted.Known = listed && copied; adopted.Known {
		return adopted, nil
	} else if slices.Contains(file.TargetNames(), name) {
		return nil, fmt.Errorf("%s already has a target %s: choose another name with --name", configPath, name)
	} else if statErr == nil && !copied {
		return nil, fmt.Errorf("%s holds another harness: move it away, or choose another name with --name", home)
	}
	target, err := v.target(file, configPath, home)
	if err == nil && !copied {
		err = store.CreateDir(home, func(dir string) error {
			if err := v.copyTo(dir); err != nil || target.Harness == "" {
				return err
			}
			return v.unpack(dir, filepath.Base(target.Harness))
		})
	}
	if err != nil {
		return nil, err
	}
	target.Corpus = []string{filepath.Join(home, CorpusDir)}
	return adopted, project.AddTarget(configPath, name, target)
}

// target returns how a harness that is adopted into a directory is built.
func (v *Verdict) target(file *project.Project, configPath, home string) (target config.Target, err error) {
	if v.Origin.Library {
		return v.linkedTarget(file, configPath, home)
	} else if filepath.Base(home) != v.Harness {
		target.Fuzzer = v.Harness
	}
	target.Build, err = v.recipe(file, configPath, home)
	return target, err
}

// recipe returns what an adopted harness's target adds to a config's build section.
func (v *Verdict) recipe(file *project.Project, configPath, home string) (*builder.Recipe, error) {
	recipe, origin := &builder.Recipe{Contained: true}, v.Origin
	var shared *builder.Recipe
	if file.Build != nil {
		var err error
		if shared, _, err = file.Recipe(v.Harness); err != nil {
			return nil, err
		}
	}
	// The experiment may have run in another checkout of the same project.
	same := shared != nil && (origin.Project == "") == (shared.Project == "") && (shared.Project == "" || shared.Name() == origin.Name)
	switch {
	case same:
	case origin.Project == "":
		return nil, fmt.Errorf("%s was written for the project in %s, and %s does not build that: name that project's config with --config", v.Dir, origin.Source, configPath)
	default:
		recipe.Project, recipe.Source, recipe.Sources = origin.Project, origin.Source, origin.Sources
	}
	if store.Exists(filepath.Join(v.Dir, projectDir)) {
		recipe.Project = filepath.Join(home, projectDir, filepath.Base(origin.Project))
	}
	err := eachFile(filepath.Join(v.Dir, filesDir), func(name string) error {
		if recipe.Overlay == nil {
			recipe.Overlay = map[string]string{}
		}
		recipe.Overlay[name] = filepath.Join(home, filesDir, name)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) && recipe.Project != "" && !v.Replaces {
		return recipe, nil // all is in the project directory
	}
	return recipe, err
}

// copyTo fills the directory of an adopted harness.
func (v *Verdict) copyTo(home string) error {
	for _, name := range []string{CorpusDir, filesDir, projectDir} {
		if !store.Exists(filepath.Join(v.Dir, name)) && name != CorpusDir {
			continue
		}
		if err := builder.CopyTree(filepath.Join(home, name), filepath.Join(v.Dir, name), nil); err != nil {
			return err
		}
	}
	verdict, err := os.ReadFile(filepath.Join(v.Dir, VerdictFile))
	// The config may lie in the sources, whose other builds must not get these files.
	return errors.Join(err, os.WriteFile(filepath.Join(home, VerdictFile), verdict, 0o666), os.WriteFile(filepath.Join(home, builder.IgnoreFile), nil, 0o666))
}
