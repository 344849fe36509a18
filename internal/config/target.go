package config

import "time"

// Target is a program with its corpus and its sources.
type Target struct {
	Program        string            `yaml:"program,omitempty"`
	Args           []string          `yaml:"args,omitempty"`
	Objects        []string          `yaml:"objects,omitempty"`
	Preload        []string          `yaml:"ld_preload,omitempty"`
	Env            map[string]string `yaml:"env,omitempty"`
	ReadPaths      []string          `yaml:"read_paths,omitempty"`
	FilePathPrefix string            `yaml:"file_path_prefix,omitempty"`
	SrcFiles       []string          `yaml:"src_files,omitempty"`
	Corpus         []string          `yaml:"corpus,omitempty"`
	Timeout        time.Duration     `yaml:"timeout,omitempty"`
	MemoryMB       int               `yaml:"memory_mb,omitempty"`
	MaxInput       int               `yaml:"max_input,omitempty"`
	Deterministic  bool              `yaml:"deterministic,omitempty"`
	Executor       string            `yaml:"executor,omitempty"`
	Untrusted      bool              `yaml:"untrusted,omitempty"`

	// Runtime names the virtual machine that runs the target, if it is not native code.
	Runtime   string   `yaml:"runtime,omitempty"`
	Classpath []string `yaml:"classpath,omitempty"`
	// Class is the harness among the classes of the Program or the Classpath.
	Class string `yaml:"class,omitempty"`

	// Launcher is a libFuzzer-compatible command, which runs in the config's directory.
	// It stands in for a built harness, and gives no branch data.
	Launcher []string `yaml:"launcher,omitempty"`
	Dict     string   `yaml:"dict,omitempty"`
	// FuzzArgs are libFuzzer flags. Once resolved, those of a built fuzzer's options file come first.
	FuzzArgs []string `yaml:"fuzz_args,omitempty"`

	// Build overrides the file's build section. Once resolved it is the whole
	// recipe, or nil for a target with a Program or a Launcher.
	Build *Recipe `yaml:"build,omitempty"`
	// Harness is a C or C++ file to link against the library that the build section makes.
	Harness string `yaml:"harness,omitempty"`
	// Fuzzer is the name of the built executable, by default the target's.
	Fuzzer string `yaml:"fuzzer,omitempty"`
}

// Runnable reports that the target names code whose branches can be observed.
func (t Target) Runnable() bool { return t.Program != "" || len(t.Classpath) > 0 }
