package project

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// ResolvePath expands a path in the config and makes it absolute.
func (p *Project) ResolvePath(path string) (string, error) {
	r := resolver{dir: filepath.Dir(p.Path())}
	if path = r.path(path); r.err != nil {
		return "", fmt.Errorf("%s %w", p.Path(), r.err)
	}
	return path, nil
}

// absoluteArgument makes an argument absolute if it names a file below a directory,
// because a target runs in a scratch directory of its own.
func absoluteArgument(arg, dir string) string {
	if path, err := filepath.Abs(filepath.Join(dir, arg)); err == nil && strings.ContainsAny(arg, "./") && !filepath.IsAbs(arg) && isFile(path) {
		return path
	}
	return arg
}

type resolver struct {
	dir string
	err error
}

func (r *resolver) expand(text string) string {
	if text == "~" || strings.HasPrefix(text, "~/") {
		text = "${HOME}" + text[1:]
	}
	return os.Expand(text, func(name string) string {
		value, set := os.LookupEnv(name)
		if name == "$" {
			return "$"
		} else if name == "BRANCHFLIP_BUNDLE" && !set { // how an exported dataset names its own directory
			return r.dir
		} else if !set && r.err == nil {
			r.err = fmt.Errorf("uses $%s, which is not set: set it, or write $$ for a dollar sign", name)
		}
		return value
	})
}

func (r *resolver) path(path string) string {
	if path = r.expand(path); path == "" || filepath.IsAbs(path) {
		return path
	}
	path, _ = filepath.Abs(filepath.Join(r.dir, path))
	return path
}

func (r *resolver) paths(paths []string) []string { return mapped(paths, r.path) }

func mapped(list []string, change func(string) string) (changed []string) {
	for _, item := range list {
		changed = append(changed, change(item))
	}
	return changed
}

func mappedValues(values map[string]string, change func(string) string) map[string]string {
	values = maps.Clone(values)
	for key, value := range values {
		values[key] = change(value)
	}
	return values
}

func subdirectories(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// ShortPath returns a path for people to read: one below the working directory is relative to it.
func ShortPath(path string) string {
	dir, _ := os.Getwd()
	if below, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(below) {
		return below
	}
	return path
}

// Counted returns a number with its noun, such as "2 seeds", for people to read.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
