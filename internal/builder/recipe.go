package builder

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

// Recipe says how to build a project's fuzzers.
type Recipe = config.Recipe

// checked returns the recipe with its system set and its paths absolute, or says what it lacks.
func checked(r Recipe) (Recipe, error) {
	systems := append([]config.System{config.CMake, config.Command, config.Library, config.OSSFuzz}, slices.Sorted(maps.Keys(ecosystems))...)
	switch r.System = r.Kind(); {
	case !slices.Contains(systems, r.System):
		return r, fmt.Errorf("there is no build system %q: choose among %s", r.System, systems)
	case r.System == config.OSSFuzz && r.Project == "":
		return r, errors.New("an oss-fuzz build needs the key project, the directory with the Dockerfile and build.sh")
	case r.System != config.OSSFuzz && r.Helper != "":
		return r, errors.New("helper.py builds only OSS-Fuzz projects: add the key project, or remove the key helper")
	case r.System == config.Command && strings.TrimSpace(r.Command) == "":
		return r, errors.New("the build needs the key command, as in \"command: make fuzzers\"")
	case r.System == config.Library && strings.TrimSpace(r.Library) == "":
		return r, errors.New("the build needs the key library, as in \"library: make libparse.a\"")
	case r.System != config.OSSFuzz && r.Source == "":
		return r, errors.New("the build needs the key source, the directory of the sources")
	}
	for _, sanitizer := range r.Sanitizers {
		if !slices.Contains([]string{"address", "undefined", "none"}, strings.ToLower(sanitizer)) {
			return r, fmt.Errorf("the sanitizer %q is not supported: choose among address, undefined and none", sanitizer)
		}
	}
	for _, pattern := range r.Ignore {
		if _, err := filepath.Match(pattern, ""); err != nil {
			return r, fmt.Errorf("the ignore pattern %q is malformed: check its brackets", pattern)
		}
	}
	for key, dir := range map[string]*string{"source": &r.Source, "project": &r.Project} {
		if *dir == "" {
			continue
		}
		if !store.IsDir(*dir) {
			return r, fmt.Errorf("the build's %s, %s, is not a directory: correct the path", key, *dir)
		}
		*dir, _ = filepath.Abs(*dir)
	}
	return r, nil
}
