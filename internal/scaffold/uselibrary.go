package scaffold

import (
	"reflect"
	"regexp"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
)

var fuzzersRule = regexp.MustCompile(`(?m)^[^#\t:=]*\bfuzzers\b[^:=\n]*:`)

// buildsHarnesses reports whether the sources in a directory have the rules that a plan of init's counts on.
func buildsHarnesses(dir string, recipe builder.Recipe) bool {
	if recipe.Kind() == config.CMake {
		return mentionsModule(dir)
	}
	return recipe.Command != makeCommand || fuzzersRule.MatchString(builder.Makefile(dir))
}

// UseLibrary lets a project that has no harness yet be built. If a config's build section is as init
// wrote it, and waits for rules that the project lacks, a library's recipe takes its place.
func UseLibrary(path string, notify project.Notifier) error {
	p, err := project.Load(path)
	if err != nil || p.Build == nil {
		return err
	}
	written := builder.Recipe{System: p.Build.Kind(), Source: p.Build.Source}
	if written.System == config.Command {
		written.Command = makeCommand
	} else if written.System != config.CMake {
		return nil
	}
	if !reflect.DeepEqual(written, config.Or(*p.Build, builder.Recipe{System: written.System})) {
		return nil
	}
	recipe, _, err := p.Recipe("")
	if err != nil || buildsHarnesses(recipe.Source, written) || len(ownHarnesses(recipe.Source, projectFiles(recipe.Source))) > 0 {
		return err
	}
	library := libraryPlan(recipe.Source).Build
	library.Source = written.Source
	notify.Notef("note: the project has no harness yet, so %s now builds its library, and new harnesses are linked against that", project.ShortPath(path))
	return config.SetBuild(path, *library)
}
