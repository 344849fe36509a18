package runner

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// address is a place in an instrumented module, at link time. The zero address
// stands for any place outside those modules.
type address struct {
	module *module
	pc     uint64
}

// addressSpace is where a process has loaded its files.
type addressSpace struct {
	files   map[string]uint64 // the start of each file with code, by path
	mapped  uint64            // bytes in all
	modules []loadedModule    // in the order of Target.modules
	shares  bool              // some of it is writable, and stays shared after a fork
}

type loadedModule struct {
	*module
	bias, lo, hi uint64
}

func (t *Target) readAddressSpace(pid int) (*addressSpace, error) {
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil || len(table) == 0 {
		return nil, errWorkerDied
	}
	space := parseMaps(table)
	for _, m := range t.modules {
		path, err := filepath.EvalSymlinks(m.Path)
		if err != nil {
			return nil, err
		}
		start, ok := space.files[path]
		if !ok {
			return nil, fmt.Errorf("%s did not load %s at start-up: check that it is the library in use (ldd); "+
				"list one that is opened later under ld_preload too", t.config.Program, m.Path)
		}
		if info, err := os.Stat(path); err != nil || m.file == nil || !os.SameFile(info, m.file) || !info.ModTime().Equal(m.file.ModTime()) {
			return nil, fmt.Errorf("%s was replaced while it was in use: start again", m.Path)
		}
		lo, hi := m.image.Extent()
		space.modules = append(space.modules, loadedModule{m, start - lo, start, start + hi - lo})
	}
	return space, nil
}

type mapping struct {
	lo, hi       uint64
	rights, path string
}

// parseMapping reads a line of the form "lo-hi rights offset device inode path".
// Package procfs would turn each run of spaces in a path into one.
func parseMapping(line []byte) (m mapping, ok bool) {
	fields := bytes.SplitN(bytes.TrimSuffix(line, []byte("\n")), []byte(" "), 6)
	from, to, isRange := bytes.Cut(fields[0], []byte("-"))
	if len(fields) < 5 || !isRange {
		return m, false
	}
	m.lo, _ = strconv.ParseUint(string(from), 16, 64)
	m.hi, _ = strconv.ParseUint(string(to), 16, 64)
	if m.rights = string(fields[1]); len(fields) > 5 {
		m.path = string(bytes.TrimLeft(fields[5], " "))
	}
	return m, true
}

var sharedMemoryName = regexp.MustCompile(`^(/dev/zero|/SYSV|/memfd:|\[anon_shmem:)`)

// isSharedMemory leaves out our own, and files, which are put back if they lie in the scratch directory.
func (m mapping) isSharedMemory() bool {
	return strings.HasSuffix(m.rights, "s") && strings.Contains(m.rights, "w") &&
		sharedMemoryName.MatchString(m.path) && !strings.HasPrefix(m.path, "/memfd:branchflip-")
}

func parseMaps(table []byte) *addressSpace {
	space := &addressSpace{files: map[string]uint64{}}
	starts := map[string]uint64{}
	for line := range bytes.Lines(table) {
		m, _ := parseMapping(line)
		space.shares = space.shares || m.isSharedMemory()
		if space.mapped += m.hi - m.lo; !filepath.IsAbs(m.path) {
			continue
		}
		if _, seen := starts[m.path]; !seen {
			starts[m.path] = m.lo
		}
		if strings.Contains(m.rights, "x") {
			space.files[m.path] = starts[m.path]
		}
	}
	return space
}

func (s *addressSpace) resolve(pc uint64) address {
	for _, m := range s.modules {
		if m.lo <= pc && pc < m.hi {
			return address{m.module, pc - m.bias}
		}
	}
	return address{}
}

func (s *addressSpace) bias(m *module) uint64 {
	for _, loaded := range s.modules {
		if loaded.module == m {
			return loaded.bias
		}
	}
	return 0
}
