package project

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/store"
)

// OriginalPath returns a function that maps the paths in a target's builds to the user's files.
func (t Target) OriginalPath() func(path string) string {
	var outputs []*builder.Output
	for variant := range t.Binaries {
		if output := builder.Last(t.BuildDir, variant); output != nil {
			outputs = append(outputs, output)
		}
	}
	return func(path string) string {
		for _, output := range outputs {
			copied := filepath.Join(output.Prefix, path)
			for _, dirs := range [][2]string{{output.Source, t.Build.Source}, {output.Src, t.Build.Project}, {output.Src, output.Src}} {
				below, inside := strings.CutPrefix(copied, dirs[0]+"/")
				if inside && dirs[1] != "" && store.Exists(filepath.Join(dirs[1], below)) {
					return filepath.Join(dirs[1], below)
				}
			}
		}
		return path
	}
}

// SourceDirs returns the directories that hold a target's sources: its builds' copies, and the user's own.
func (t Target) SourceDirs() (dirs []string) {
	for _, variant := range slices.Sorted(maps.Keys(t.Binaries)) {
		if output := builder.Last(t.BuildDir, variant); output != nil {
			dirs = append(dirs, output.Src)
		}
	}
	if t.Build != nil {
		dirs = append(dirs, t.Build.Source, t.Build.Project)
	}
	return slices.DeleteFunc(slices.Concat(dirs, t.SrcFiles, []string{t.FilePathPrefix, t.Dir}), func(dir string) bool { return !store.IsDir(dir) })
}

// InUsersTree makes locate name the user's file in place of a build's copy, unless it has been edited since.
func (t Target) InUsersTree(locate func(built string) (string, bool)) func(string) (string, bool) {
	original := t.OriginalPath()
	return func(built string) (string, bool) {
		path, selected := locate(built)
		if own := original(built); selected && own != built && store.SameContents(own, path) {
			path = own
		}
		return path, selected
	}
}
