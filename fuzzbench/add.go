package fuzzbench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/runner"
)

// baseImage is the one that FuzzBench's own benchmarks are built in.
const baseImage = "gcr.io/oss-fuzz-base/base-builder@sha256:87ca1e9e19235e731fac8de8d1892ebe8d55caf18e7aa131346fc582a2034fdd"

// AddOptions adjust Add.
type AddOptions struct {
	// Config is the path of a branchflip.yaml, and Target the name of one that it builds.
	Config, Target string
	// Name is the benchmark's. The default is PROJECT_TARGET in lower case.
	Name string
	// Force replaces a benchmark of that name.
	Force bool
}

// Added says what Add wrote.
type Added struct {
	Benchmark string `json:"benchmark"`
	Dir       string `json:"dir"`
	Seeds     int    `json:"seeds"`
}

var notInName = regexp.MustCompile(`[^a-z0-9._-]+`)

// Add makes a benchmark of a target, in a FuzzBench checkout. The benchmark holds a copy
// of the sources and of the corpus, so it downloads nothing but packages.
//
// Deprecated: It serves the command `branchflip fuzzbench add`. Run that.
func Add(checkout string, options AddOptions) (*Added, error) {
	file, err := project.Load(options.Config)
	if err != nil {
		return nil, err
	}
	target, err := file.Resolve(options.Target)
	if err != nil {
		return nil, err
	} else if target.Build == nil {
		return nil, fmt.Errorf("the target %s is not built by branchflip, and a benchmark needs its sources: give it a build section", target.Name)
	}
	benchmarks := filepath.Join(checkout, "benchmarks")
	if !store.IsDir(benchmarks) {
		return nil, fmt.Errorf("%s is not a FuzzBench checkout: name the directory that holds fuzzers/ and benchmarks/", checkout)
	}
	plain := func(name string) string {
		return strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "_"), "._-")
	}
	project := cmp.Or(plain(target.Build.Name()), "project")
	name := cmp.Or(options.Name, plain(project+"_"+target.Name))
	if name != plain(name) {
		return nil, fmt.Errorf("FuzzBench does not take %q as a name: use lower-case letters, digits and, between them, . _ -", name)
	}
	added := &Added{Benchmark: name, Dir: filepath.Join(benchmarks, name)}
	if info, err := os.Lstat(added.Dir); err == nil && !options.Force {
		return nil, fmt.Errorf("%s exists: choose another --name, or pass --force to replace it", added.Dir)
	} else if err == nil && info.Mode()&os.ModeSymlink != 0 { // what it leads to is not ours to replace
		if err := os.Remove(added.Dir); err != nil {
			return nil, err
		}
	}
	err = store.ReplaceDir(added.Dir, func(dir string) (err error) {
		if err = writeBenchmark(dir, project, target); err == nil {
			added.Seeds, err = writeSeeds(filepath.Join(dir, "src", extraDir, "seeds"), target.Corpus)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return added, nil
}

// extraDir, below $SRC, has what goes to $OUT as it is.
const extraDir = "branchflip-out"

func writeBenchmark(dir, project string, target project.Target) error {
	src := filepath.Join(dir, "src")
	packages, err := builder.Export(*target.Build, target.Fuzzer, src)
	if err != nil {
		return err
	}
	script, err := os.ReadFile(filepath.Join(src, "build.sh"))
	if err = cmp.Or(err, os.MkdirAll(filepath.Join(src, extraDir, "seeds"), 0o777)); err != nil {
		return err
	}
	first, rest, _ := strings.Cut(string(script), "\n")
	dockerfile := "FROM " + baseImage + "\n"
	if len(packages) > 0 {
		dockerfile += "RUN apt-get update && apt-get install -y " + strings.Join(packages, " ") + "\n"
	}
	files := fileSet{
		"Dockerfile":   []byte(dockerfile + "COPY src $SRC/\n"),
		"src/build.sh": []byte(first + "\nextra=$SRC/" + extraDir + "\n" + rest + "cp -r \"$extra\"/. \"$OUT\"\n"),
		"benchmark.yaml": fmt.Appendf(nil, "commit:\ncommit_date: %s 00:00:00+00:00\nfuzz_target: %q\nproject: %q\n",
			time.Now().UTC().Format(time.DateOnly), target.Fuzzer, project),
	}
	if target.Dict != "" {
		if files["src/"+extraDir+"/"+target.Fuzzer+".dict"], err = os.ReadFile(target.Dict); err != nil {
			return err
		}
	}
	for name, data := range files { // build.sh keeps its mode
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o666))
	}
	return err
}

// writeSeeds copies the inputs that FuzzBench would keep, and returns how many differ.
func writeSeeds(dir string, paths []string) (int, error) {
	if len(paths) == 0 {
		return 0, nil
	}
	corpus, err := questions.OpenCorpus(paths...)
	if err != nil {
		return 0, err
	}
	defer corpus.Close()
	for _, seed := range corpus.Seeds {
		if seed.Size > runner.DefaultMaxInput {
			continue
		}
		data, err := seed.Read(runner.DefaultMaxInput)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, store.InputName(data)), data, 0o666)
		}
		if err != nil {
			return 0, err
		}
	}
	written, err := os.ReadDir(dir)
	return len(written), err
}
