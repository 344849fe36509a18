package triage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/findings"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

// Listing has some of a project's findings.
type Listing struct {
	Findings []*findings.Finding
	// Dir is where they are stored, and Repository the top of the checkout that their paths lie in.
	Dir, Repository string
}

// List returns the findings of a target, or one for each bug of all if that is "". With ids, it returns those whose ids start so.
func (s *Session) List(selection *project.Selection, target string, ids []string) (*Listing, error) {
	projects, err := selection.Projects()
	if err != nil {
		return nil, err
	}
	stateDir, names := project.StateDirName, []string(nil)
	if len(projects) > 0 {
		stateDir, names = projects[0].StateDir(), projects[0].TargetNames()
	}
	if _, err := os.Stat(s.Dir); err != nil && s.Dir != "" {
		return nil, fmt.Errorf("%w; correct --findings", err)
	}
	stored := s.Store(stateDir)
	list, err := stored.List(target)
	if err == nil && len(list) == 0 && target != "" && len(names) > 0 && !slices.Contains(names, target) {
		err = fmt.Errorf("there is no target %q, only %s", target, strings.Join(names, ", "))
	} else if err == nil && len(ids) > 0 {
		list, err = withIDs(list, ids)
	} else {
		list = findings.Bugs(list)
	}
	return &Listing{list, stored.Dir(), repositoryOf(filepath.Dir(stateDir))}, err
}

func withIDs(list []*findings.Finding, ids []string) (chosen []*findings.Finding, _ error) {
	for _, id := range ids {
		matches := slices.DeleteFunc(slices.Clone(list), func(f *findings.Finding) bool { return !strings.HasPrefix(f.ID, strings.ToLower(id)) })
		if len(matches) != 1 {
			return nil, fmt.Errorf("%d findings have an id that starts with %q: see `branchflip findings` for the ids, or choose a target with --target", len(matches), id)
		}
		others := slices.DeleteFunc(slices.Clone(list), func(f *findings.Finding) bool { return f == matches[0] || matches[0].Status == findings.Flaky })
		chosen = append(chosen, findings.Bugs(append(matches, others...))[0])
	}
	return chosen, nil
}

// repositoryOf returns the top of the git checkout that holds a directory, or else the directory.
func repositoryOf(dir string) string {
	dir, _ = filepath.Abs(dir)
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		if store.Exists(filepath.Join(top, ".git")) {
			return top
		}
	}
	return dir
}
