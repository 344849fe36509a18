package builder

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/store"
)

var (
	installLine = regexp.MustCompile(`(?im)^\t.*install.*`)
	fileWord    = regexp.MustCompile(`[\w.+-]+`)
)

// Makefile returns the text of the Makefile in a directory, or "".
func Makefile(dir string) string {
	dir = resolved(".", dir)
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if text, err := store.ReadBelow(dir, name, 16); err == nil {
			return store.Text(text)
		}
	}
	return ""
}

// installWords returns the words with which the Makefile in a directory installs. Its rule
// is read and not run, because a hand-written one need not heed $DESTDIR.
func installWords(dir string) []string {
	return fileWord.FindAllString(strings.Join(installLine.FindAllString(Makefile(dir), -1), "\n"), -1)
}

var archiveRule = regexp.MustCompile(`(?m)^([\w./+-]+\.a)\s*:[^=]`)

// MakeLibraries returns the static libraries that a Makefile has rules for, or of those the ones that it installs.
func MakeLibraries(dir string) (all []string) {
	var installed []string
	words := installWords(dir)
	for _, match := range archiveRule.FindAllStringSubmatch(Makefile(dir), -1) {
		if name := match[1]; !slices.Contains(all, name) && !Auxiliary.MatchString(name) {
			if all = append(all, name); slices.Contains(words, filepath.Base(name)) {
				installed = append(installed, name)
			}
		}
	}
	if installed != nil {
		return installed
	}
	return all
}
