package scaffold

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/store"
)

// ecosystems are the kinds of project in languages other than C and C++.
var ecosystems = []ecosystem{
	cargo,
	dotNet,
	java,
}

// ecosystem is what init and create know of a kind of project.
type ecosystem struct {
	// detect returns the plan for the sources in a directory, if they are of this kind.
	detect  func(dir string) (plan, bool)
	systems []config.System
	// language is for Harness.Language, and extension ends a harness's file.
	language, extension string
	// create writes a harness, whose Path may be empty, for a resolved recipe. The harness is the first of its files.
	create func(h Harness, recipe builder.Recipe) (Result, error)
}

func findEcosystem(matches func(ecosystem) bool) (ecosystem, bool) {
	if i := slices.IndexFunc(ecosystems, matches); i >= 0 {
		return ecosystems[i], true
	}
	return ecosystem{}, false
}

// detectEcosystem returns the plan of the first ecosystem that knows a directory.
func detectEcosystem(dir string) (p plan, found bool) {
	for _, e := range ecosystems {
		if p, found = e.detect(dir); found {
			break
		}
	}
	return p, found
}

// languageOf returns the language of a harness's file by its extension, or "".
func languageOf(extension string) string {
	e, _ := findEcosystem(func(e ecosystem) bool { return strings.EqualFold(e.extension, extension) })
	return cmp.Or(e.language, languages[strings.ToLower(extension)])
}

// languageNames returns the choices for Harness.Language, and the extensions of their files.
func languageNames() (names, extensions []string) {
	names, extensions = []string{"c", "cpp"}, []string{".c", ".cpp", ".cc", ".cxx"}
	for _, e := range ecosystems {
		names, extensions = append(names, e.language), append(extensions, e.extension)
	}
	return names, extensions
}

// checkPlace says why a new harness cannot be written at its Path, and returns that as it is below the sources.
func (h Harness) checkPlace(home string) (string, error) {
	file, inside := store.Below(home, h.Path)
	if !inside {
		return "", fmt.Errorf("%s is outside %s, so the build would not see it: choose a path in there", h.Path, home)
	}
	if _, err := os.Lstat(h.Path); err == nil {
		return "", fmt.Errorf("%s exists already, and is left as it is: choose another name, such as %s_fuzzer", h.Path, h.Name)
	}
	return file, nil
}
