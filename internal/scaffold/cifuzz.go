package scaffold

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

const (
	cifuzzFile = "cifuzz.yaml"
	// linkHere stands for a build command that is not known.
	linkHere = "# Link each harness here; `branchflip create NAME` prints the line.\n"
)

// cifuzzSettings are those that have a place in our config.
type cifuzzSettings struct {
	BuildSystem    string   `yaml:"build_system"`
	BuildCommand   string   `yaml:"build_command"`
	SeedCorpusDirs []string `yaml:"seed_corpus_dirs"`
	CorpusDirs     []string `yaml:"corpus_dirs"`
	Dict           string   `yaml:"dict"`
	EngineArgs     []string `yaml:"engine_args"`
	FuzzTestArgs   []string `yaml:"fuzz_test_args"`
}

func readCifuzz(path string) (settings cifuzzSettings, notes []string, err error) {
	data, err := store.Read(path, 1, "cifuzz's config")
	if err != nil {
		return settings, nil, err
	}
	var all map[string]any
	if err := config.Decode(data, path, &all); err != nil {
		return settings, nil, err
	}
	known := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		name, value := strings.ReplaceAll(strings.ToLower(key), "-", "_"), all[key]
		advice := ""
		switch name {
		case "build_system", "build_command", "seed_corpus_dirs", "corpus_dirs", "dict", "engine_args", "fuzz_test_args":
			known[name] = value
			continue
		case "timeout":
			if _, hasUnit := value.(string); !hasUnit {
				value = fmt.Sprint(value, "s")
			}
			advice = fmt.Sprintf("; pass --time %v to run", value)
		case "build_jobs":
			advice = fmt.Sprintf("; pass --jobs %v to build", value)
		case "use_sandbox":
			advice = "; runs are contained unless you pass --no-sandbox"
		case "print_json":
			advice = "; pass --json"
		case "clean_command":
			advice = "; every build starts from a new copy"
		}
		notes = append(notes, strings.Join(strings.Fields("cifuzz's "+key+" is no setting here"+advice), " "))
	}
	if data, err = json.Marshal(known); err == nil && config.Decode(data, path, &settings) != nil {
		err = fmt.Errorf("%s has a list or keys where cifuzz takes text: correct it, or move it away to start without it", path)
	}
	return settings, notes, err
}

// fromCifuzz takes over the settings of a project that uses cifuzz, and the corpora that it has grown.
func fromCifuzz(dir string) (plan, error) {
	settings, notes, err := readCifuzz(filepath.Join(dir, cifuzzFile))
	if err != nil {
		return plan{}, err
	}
	p := detect(dir, "")
	switch system := strings.ToLower(settings.BuildSystem); {
	case system == "cmake" || system == "" && has(dir, "CMakeLists.txt"):
		p.Build = &builder.Recipe{}
	case settings.BuildCommand != "":
		p.Build = &builder.Recipe{Command: settings.BuildCommand}
	case p.Build != nil:
		p.Build, notes = &builder.Recipe{Command: linkHere}, append(notes, cifuzzFile+" has no build command, so fill in the key command")
	}
	p.Kind, p.Notes = "cifuzz", notes
	if p.Build == nil {
		return p, nil
	}
	p.Next = "fuzz one of your tests with `branchflip run NAME`"
	defaults := config.Target{
		Corpus: project.Literal(slices.Concat(settings.SeedCorpusDirs, settings.CorpusDirs)...), Dict: project.Literal(settings.Dict)[0], FuzzArgs: project.Literal(settings.EngineArgs...),
	}
	if len(settings.FuzzTestArgs) > 0 {
		p.Notes = append(p.Notes, "cifuzz's fuzz-test-args is no setting here; add those that start with -- to fuzz_args")
	}
	if !reflect.DeepEqual(defaults, config.Target{}) {
		p.Defaults = &defaults
	}
	grown, _ := os.ReadDir(filepath.Join(dir, ".cifuzz-corpus"))
	p.Targets = map[string]config.Target{}
	for _, entry := range grown {
		if entry.IsDir() {
			p.Targets[entry.Name()] = config.Target{Corpus: slices.Concat(defaults.Corpus, project.Literal(filepath.Join(".cifuzz-corpus", entry.Name())))}
		}
	}
	return p, nil
}
