package main

import (
	"os"
	"path/filepath"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
)

// originalOf returns a function that maps the paths in a target's builds to the user's files.
func originalOf(target config.Target) func(path string) string {
	var outputs []*builder.Output
	for variant := range target.Binaries {
		if output := builder.Last(target.BuildDir, variant); output != nil {
			outputs = append(outputs, output)
		}
	}
	return func(path string) string {
		for _, output := range outputs {
			copied := filepath.Join(output.Prefix, path)
			for _, dirs := range [][2]string{{output.Source, target.Build.Source}, {output.Src, target.Build.Project}, {output.Src, output.Src}} {
				below, inside := strings.CutPrefix(copied, dirs[0]+"/")
				if _, err := os.Stat(filepath.Join(dirs[1], below)); err == nil && inside && dirs[1] != "" {
					return filepath.Join(dirs[1], below)
				}
			}
		}
		return path
	}
}
