package datasets

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/sandbox"
	"branchflip/internal/store"
	"branchflip/runner"
)

// bundleMark stands for the bundle's directory in an argument or a variable. No real one holds a NUL.
const bundleMark = "\x00"

var (
	unsafeInName = regexp.MustCompile(`[^\w.-]+`)
	lddLine      = regexp.MustCompile(`(?m)^\t([^\s/]+) => (?:(/.*) \(0x[0-9a-f]+\)|not found)$`)
	// The parts of the C library work only with the loader of their own machine.
	partOfLibc = regexp.MustCompile(`^(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|resolv|util|anl))\.so\.\d+$`)
)

func packedDir(index int, name string) string {
	return fmt.Sprintf("targets/%d-%.64s", index+1, unsafeInName.ReplaceAllString(name, "_"))
}

// packer copies one target into a dataset.
type packer struct {
	stage *stage
	dir   string
	// data maps the files and directories that arguments and variables name to their copies.
	data map[string]string
	// leftOut are the paths that another machine must have too.
	leftOut []string
}

// pack returns the target with paths that are relative to the dataset. It changes c's lists.
func (p *packer) pack(ctx context.Context, c runner.Config) (runner.Config, error) {
	if c.Runtime != "" {
		return p.packHosted(ctx, c)
	}
	searched := filepath.SplitList(c.Env["LD_LIBRARY_PATH"])
	libraries, err := neededLibraries(ctx, c)
	if err != nil {
		return c, err
	}
	// The runner looks for libraries in lib beside the program.
	lib := p.dir + "/lib"
	for _, list := range [][]string{c.Objects, c.Preload} {
		for i, path := range list {
			name := loadedName(libraries, path)
			if other, taken := libraries[name]; taken && !store.SameFile(other, path) {
				return c, fmt.Errorf("the libraries %s and %s have the same name: rename one", other, path)
			}
			libraries[name], list[i] = path, lib+"/"+name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(libraries)) {
		if err := p.stage.copy(lib+"/"+name, libraries[name]); err != nil {
			return c, err
		}
	}
	program := p.dir + "/" + filepath.Base(c.Program)
	if err := p.stage.copy(program, c.Program); err != nil {
		return c, err
	}
	c.Program = program
	delete(c.Env, "LD_LIBRARY_PATH")
	if err := p.packData(&c, searched); err != nil {
		return c, err
	}
	if len(libraries) > 0 {
		c.ReadPaths = append(c.ReadPaths, lib)
	}
	return c, nil
}

// packHosted leaves out the virtual machine, which the dataset's user installs.
func (p *packer) packHosted(ctx context.Context, c runner.Config) (runner.Config, error) {
	companions, err := c.Companions(ctx)
	if err != nil {
		return c, err
	}
	copies := map[string]string{}
	if c.Program != "" {
		for _, path := range append(companions, c.Program) {
			copies[p.dir+"/"+filepath.Base(path)] = path
		}
		c.Program = p.dir + "/" + filepath.Base(c.Program)
	}
	for i, path := range c.Classpath {
		c.Classpath[i] = fmt.Sprintf("%s/classpath/%d/%s", p.dir, i+1, filepath.Base(path))
		copies[c.Classpath[i]] = path
	}
	for _, to := range slices.Sorted(maps.Keys(copies)) {
		if err := p.copyTree(to, copies[to]); err != nil {
			return c, err
		}
	}
	// An empty directory has left no copy.
	c.Classpath = slices.DeleteFunc(c.Classpath, func(path string) bool { return !store.Exists(filepath.Join(p.stage.dir, path)) })
	return c, p.packData(&c, nil)
}

// packData copies what the arguments and variables name. A readable path that
// none names is built into the program, so a copy elsewhere would not help.
func (p *packer) packData(c *runner.Config, libraryDirs []string) (err error) {
	p.data = map[string]string{}
	for i, arg := range c.Args {
		start := strings.IndexByte(arg, '=') + 1
		readable := c.ReadPaths
		if store.IsFile(arg[start:]) {
			readable = append(slices.Clone(readable), arg[start:])
		}
		path, err := p.relocate(arg[start:], readable)
		if err != nil {
			return err
		}
		c.Args[i] = arg[:start] + path
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if c.Env[name], err = p.relocate(c.Env[name], c.ReadPaths); err != nil {
			return err
		}
	}
	var readable []string
	for _, path := range c.ReadPaths {
		if copied := p.data[path]; copied != "" {
			readable = append(readable, copied)
		} else if !slices.ContainsFunc(libraryDirs, func(dir string) bool { return store.SameFile(dir, path) }) {
			readable, p.leftOut = append(readable, path), append(p.leftOut, path)
		}
	}
	c.ReadPaths = readable
	return nil
}

// relocate returns where a value points in the bundle, if it is a path at or below a readable one.
func (p *packer) relocate(value string, readable []string) (string, error) {
	for _, root := range readable {
		rest, ok := strings.CutPrefix(value, root)
		if !ok || !filepath.IsAbs(value) || rest != "" && rest[0] != '/' {
			continue
		}
		if p.data[root] == "" {
			p.data[root] = fmt.Sprintf("%s/data/%d/%s", p.dir, len(p.data)+1, filepath.Base(root))
			if err := p.copyTree(p.data[root], root); err != nil {
				return "", err
			}
		}
		return bundleMark + "/" + p.data[root] + rest, nil
	}
	return value, nil
}

func (p *packer) copyTree(to, root string) error {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case store.SameFile(path, p.stage.dir) || store.SameFile(path, p.stage.destination):
			return fmt.Errorf("the dataset would lie inside %s, which it packs: export it elsewhere", root)
		case entry.IsDir():
			return nil
		}
		return p.stage.copy(to+strings.TrimPrefix(path, root), path)
	})
}

// neededLibraries asks the loader, which alone knows all its search rules. The keys are the names it looks for.
func neededLibraries(ctx context.Context, c runner.Config) (map[string]string, error) {
	var dirs []string
	for _, object := range c.Objects {
		dirs = append(dirs, filepath.Dir(object))
	}
	home := filepath.Dir(c.Program)
	dirs = slices.Concat(dirs, filepath.SplitList(c.Env["LD_LIBRARY_PATH"]), []string{home, filepath.Join(home, "lib")})
	libraries := map[string]string{}
	for _, path := range slices.Concat([]string{c.Program}, c.Preload) {
		ldd := exec.Command("ldd", path)
		ldd.Env = []string{"LC_ALL=C", "LD_LIBRARY_PATH=" + strings.Join(dirs, ":")}
		var output strings.Builder
		ldd.Stdout, ldd.Stderr = &output, &output
		// ldd is a script, whose shell would load a library from those directories too.
		err := sandbox.Run(ctx, ldd, sandbox.Limits{Read: slices.Concat(dirs, c.ReadPaths, []string{path}), NoSandbox: !c.Untrusted || c.NoSandbox})
		out := output.String()
		if err != nil && !strings.Contains(out, "not a dynamic executable") {
			return nil, fmt.Errorf("listing the libraries of %s with ldd: %w %s", path, err, out)
		}
		for _, m := range lddLine.FindAllStringSubmatch(out, -1) {
			if m[2] == "" {
				return nil, fmt.Errorf("%s needs %s, which was not found: put its directory in LD_LIBRARY_PATH under env", path, m[1])
			} else if !partOfLibc.MatchString(m[1]) {
				libraries[m[1]] = m[2]
			}
		}
	}
	return libraries, nil
}

// loadedName returns the name by which a library is loaded, which may be that of a link to it.
func loadedName(libraries map[string]string, path string) string {
	for _, name := range slices.Sorted(maps.Keys(libraries)) {
		if store.SameFile(libraries[name], path) {
			return name
		}
	}
	return filepath.Base(path)
}
