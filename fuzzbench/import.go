package fuzzbench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

// The default limits of Import.
//
// Deprecated: They are for the command's help. Leave a limit zero to get its default.
const (
	DefaultMaxMB    = 32 << 10
	DefaultMaxFiles = 1_000_000
)

// ImportOptions adjust Import. Every field may be left empty.
type ImportOptions struct {
	// Name is the target's. The default is the benchmark in the archive's name.
	Name string
	// Dir must be absent or empty. The default is Name, in the working directory.
	Dir string
	// Program is the fuzz target's path in the archive. By default it is the only
	// coverage binary at the top, or the one that Name mentions.
	Program string
	// MaxMB and MaxFiles bound the unpacked size, in MiB, and the number of entries.
	MaxMB, MaxFiles int
}

// Build is an imported coverage build. Paths other than Config are relative to
// the config's directory.
type Build struct {
	Name    string `json:"name"`
	Config  string `json:"config"`
	Program string `json:"program"`
	// Objects are the program's instrumented libraries, and Libraries the others
	// that came with it.
	Objects   []string `json:"objects"`
	Libraries []string `json:"libraries"`
	// Sources are the files and directories to ask about.
	Sources []string `json:"src_files"`
	Corpus  []string `json:"corpus"`
	// FoundSources of the MappedSources files in the coverage mapping are present.
	MappedSources int      `json:"mapped_sources"`
	FoundSources  int      `json:"found_sources"`
	Warnings      []string `json:"warnings,omitempty"`
}

// Import unpacks a coverage-build-BENCHMARK.tar.gz and writes a config beside its
// contents. It runs nothing from the archive and writes nothing outside the new
// directory, which appears whole or not at all.
func Import(ctx context.Context, archive string, options ImportOptions) (*Build, error) {
	source, err := os.Open(archive)
	if err != nil {
		return nil, fmt.Errorf("archive %s: %w; look in the experiment's coverage-binaries/", archive, errors.Unwrap(err))
	}
	defer func() { _ = source.Close() }()
	build := &Build{Name: cmp.Or(options.Name, benchmarkName(archive)), Objects: []string{}, Libraries: []string{}}
	dir := cmp.Or(options.Dir, filepath.Base(build.Name))
	build.Config = filepath.Join(dir, config.FileName)
	if used, err := store.HasEntries(dir); used || err != nil {
		return nil, fmt.Errorf("%s exists and is not an empty directory: remove it, or choose another with -o", dir)
	}
	err = store.CreateDir(dir, func(staged string) error {
		if err := build.fill(ctx, staged, source, options); err != nil {
			return fmt.Errorf("%s: %w", archive, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return build, nil
}

func benchmarkName(archive string) string {
	name := strings.TrimPrefix(filepath.Base(archive), "coverage-build-")
	for _, suffix := range []string{".gz", ".tgz", ".tar"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return cmp.Or(name, "target")
}

func (b *Build) fill(ctx context.Context, dir string, source *os.File, options ImportOptions) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	u := &unpacker{
		root:     root,
		maxBytes: int64(min(cmp.Or(options.MaxMB, DefaultMaxMB), 1<<40)) << 20,
		maxFiles: cmp.Or(options.MaxFiles, DefaultMaxFiles),
	}
	if err := u.unpack(ctx, source); err != nil {
		return err
	}
	if u.skipped > 0 {
		b.warnf("entries left out (devices, links that lead outside, files named %s): %d", config.FileName, u.skipped)
	}
	t := tree{root, u.names}
	if b.Program, err = t.findProgram(options.Program, b.Name); err != nil {
		return err
	}
	for _, find := range []func(*Build) error{t.findLibraries, t.findSources, t.findCorpus} {
		if err := find(b); err != nil {
			return err
		}
	}
	text, err := b.configText()
	if err != nil {
		return err
	}
	return root.WriteFile(config.FileName, []byte(text), 0o666)
}

func (b *Build) warnf(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

// configText renders the config. Names from the archive must stay text in it.
func (b *Build) configText() (text string, err error) {
	quote := func(name string) string {
		if !utf8.ValidString(name) {
			err = fmt.Errorf("the name %q is not UTF-8, so a config cannot hold it", name)
		}
		return strconv.Quote(name)
	}
	paths := func(names ...string) string {
		var quoted []string
		for _, name := range names {
			quoted = append(quoted, quote("./"+strings.ReplaceAll(name, "$", "$$")))
		}
		return strings.Join(quoted, ", ")
	}
	text = fmt.Sprintf(`# A FuzzBench coverage build, from branchflip fuzzbench import.
version: 1
targets:
  %s:
    program: %s
    objects: [%s]
    read_paths: [%s]
    file_path_prefix: ./  # the coverage mapping names /src/... and /work/...
    src_files: [%s]
    corpus: [%s]
    timeout: 2s
    deterministic: true  # fixes the clock and randomness
`, quote(b.Name), paths(b.Program), paths(b.Objects...), paths(b.Libraries...), paths(b.Sources...), paths(b.Corpus...))
	return text, err
}
