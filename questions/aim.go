package questions

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/store"
	"branchflip/llvmcov"
)

// An Aim narrows the questions to some code. Where no seed reaches that code, they are about
// the nearest outcomes on the way to it. A question is the same with and without an aim.
type Aim struct {
	// Functions are names as the source spells them. The class or namespace may be left out.
	Functions []string
	// Lines must each be in some function. Changes need not, as long as anything is aimed at.
	Lines, Changes []Lines
	// Original, if set, returns the user's file for a path at build time, which may be that of a copy.
	Original func(built string) string
}

// ErrNothingChanged reports an Aim that has only Changes, of which none is in the target.
var ErrNothingChanged = errors.New("no changed line is in a function of the target, so there is nothing to aim at")

// Lines are some lines of a file, from First to Last. File is a path, or the end of one.
type Lines struct {
	File        string
	First, Last int
}

// A goal is a stretch of a function, by offsets in its file, that is aimed at.
type goal struct {
	*function
	from, to int
}

// Aim replaces the option Aim. With nil, all code is asked about again.
func (t *Tracker) Aim(aim *Aim) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.b.goals, err = t.b.tree.goals(aim)
	return err
}

// goals returns nil only if there is no aim.
func (tree *sourceTree) goals(aim *Aim) (goals []goal, err error) {
	if aim == nil {
		return nil, nil
	}
	for _, name := range aim.Functions {
		named, err := tree.functionsNamed(name)
		if err != nil {
			return nil, err
		}
		goals = append(goals, named...)
	}
	files := map[string][]*function{}
	for i, lines := range slices.Concat(aim.Lines, aim.Changes) {
		inFile, known := files[lines.File]
		if !known {
			if inFile, err = tree.functionsIn(lines.File, aim.Original); err != nil {
				return nil, err
			}
			files[lines.File] = inFile
		}
		before := len(goals)
		for _, f := range inFile {
			from, to := f.source.offset(llvmcov.Position{Line: lines.First}), f.source.lineEnd(lines.Last)
			if from < f.hi && f.head < to {
				goals = append(goals, goal{f, max(from, f.lo), max(min(to, f.hi), f.lo+1)})
			}
		}
		if required := i < len(aim.Lines); required && len(inFile) == 0 {
			return nil, fmt.Errorf("the target has no code from %s: name a source file as branchflip cover lists it", lines.File)
		} else if required && len(goals) == before {
			return nil, fmt.Errorf("%s:%d is in no function of the target: name a line in a function's body", lines.File, lines.First)
		}
	}
	if len(goals) == 0 {
		return nil, ErrNothingChanged
	}
	return goals, nil
}

func (tree *sourceTree) functionsNamed(name string) (goals []goal, err error) {
	var others []string
	for _, mapped := range tree.program.Functions {
		if !NamesFunction(name, mapped) {
			others = append(others, mapped.DisplayName())
		} else if f := tree.function(mapped); f != nil {
			goals = append(goals, goal{f, f.lo, f.hi})
		} else {
			err = fmt.Errorf("the source of %s, %s, is missing or has changed since the build", name, tree.file(mapped.Files[0]).path)
		}
	}
	if len(goals) > 0 {
		return goals, nil
	} else if err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("the target has no function %q; the nearest name is %q", name, config.Nearest(name, others))
}

// functionsIn returns the functions of the files that a path names.
func (tree *sourceTree) functionsIn(path string, original func(string) string) (functions []*function, err error) {
	named := map[string]bool{}
	for _, mapped := range tree.program.Functions {
		built := mapped.Files[mapped.Body().File]
		if _, known := named[built]; !known {
			if named[built], err = tree.file(built).isNamed(path, built, original); err != nil {
				return nil, err
			}
		}
		if named[built] {
			if f := tree.function(mapped); f != nil {
				functions = append(functions, f)
			}
		}
	}
	return functions, nil
}

// isNamed fails for a copy of a file that has been edited since, because lines would be counted wrongly.
func (f *file) isNamed(path, built string, original func(string) string) (bool, error) {
	own := f.path
	if original != nil && original(built) != built {
		own = original(built)
	}
	if !NamesFile(path, own) && !NamesFile(path, f.path) && !NamesFile(path, built) {
		return false, nil
	}
	if text, err := os.ReadFile(own); err == nil && !bytes.Equal(text, f.text) {
		return true, fmt.Errorf("%s has changed since the program was built: run branchflip build", own)
	}
	return true, nil
}

// NamesFunction reports whether a name in an Aim means a function.
func NamesFunction(name string, f *llvmcov.Function) bool {
	return strings.HasSuffix("::"+f.DisplayName(), "::"+name) || strings.HasSuffix(f.DisplayName(), "."+name) || f.Symbol() == name
}

// NamesFile reports whether a user's name for a file leads to it, or is the end of its path.
func NamesFile(name, path string) bool {
	return strings.HasSuffix("/"+path, "/"+filepath.Clean(name)) || store.SameFile(name, path)
}
