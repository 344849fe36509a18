package builder

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

// docker builds an OSS-Fuzz project with OSS-Fuzz's helper.py. It gives the helper a copy of the
// project whose Dockerfile ends by copying our $SRC in, so that no file of ours is mounted.
type docker struct{ ossFuzz }

// dockerSources is the name of our $SRC in Docker's context.
const dockerSources = "branchflip-src"

func (p *docker) gather(j *job) error {
	switch variant := j.output.Variant; {
	case variant == CmpLog || variant == Replayer:
		return fmt.Errorf("OSS-Fuzz has no %s build: %w", variant, errors.ErrUnsupported)
	case j.options.Contained && !j.options.NoSandbox:
		return errors.New("helper.py runs a privileged container, which does not contain a model's code: build without it, or pass --no-sandbox")
	case filepath.Base(j.recipe.Helper) != "helper.py" || !store.Exists(j.recipe.Helper):
		return fmt.Errorf("%s is not OSS-Fuzz's helper: name infra/helper.py in a checkout of OSS-Fuzz", j.recipe.Helper)
	}
	if err := p.read(j); err != nil {
		return err
	}
	return p.addInputs(j, p.mainClone())
}

func (p *docker) build(ctx context.Context, j *job) ([]string, error) {
	_, dockerErr := toolchain.Find("docker", "docker.io")
	python, pythonErr := toolchain.Find("python3", "python3")
	if err := cmp.Or(dockerErr, pythonErr); err != nil {
		return nil, err
	}
	project := filepath.Join(j.output.Work, strings.ToLower(p.name)) // it names the image
	if err := p.writeContext(j, project); err != nil {
		return nil, err
	}
	helper := resolved(".", j.recipe.Helper)
	checkout, _ := filepath.Abs(filepath.Dir(filepath.Dir(helper)))
	unlock, err := store.Lock(ctx, checkout) // all builds of a project share its build/out/NAME
	if err != nil {
		return nil, err
	}
	defer unlock()
	c := instrumentation(j.recipe, j.output.Variant)
	argv := []string{python, filepath.Join(checkout, "infra", "helper.py"), "build_fuzzers", "--external", "--clean", "--sanitizer", c.Sanitizer, "--engine", c.Engine}
	for _, name := range slices.Sorted(maps.Keys(j.recipe.Env)) {
		argv = append(argv, "-e", name+"="+j.recipe.Env[name])
	}
	if err := j.run(ctx, checkout, nil, append(argv, project)...); err != nil {
		return nil, err
	}
	if err := CopyTree(j.output.Out, filepath.Join(checkout, "build", "out", filepath.Base(project)), nil); err != nil {
		return nil, err
	}
	if j.output.Variant == Coverage {
		j.output.Prefix = j.output.Out
	}
	return findFuzzers(false, j.output.Out), nil
}

func (p *docker) writeContext(j *job, project string) error {
	if err := errors.Join(CopyTree(project, p.context, j.recipe.Ignore), CopyTree(filepath.Join(project, dockerSources), j.output.Src, nil)); err != nil {
		return err
	}
	own := p.ownDir(j)
	text, err := os.ReadFile(filepath.Join(own, "Dockerfile"))
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if place, _ := store.Below(j.output.Src, j.output.Source); j.recipe.Source != "" && place != "." {
		remove, _ := json.Marshal([]string{"rm", "-rf", filepath.Join(containerSrc, place)})
		text = fmt.Appendf(text, "RUN %s\n", remove)
	}
	settings, err := os.ReadFile(filepath.Join(own, "project.yaml"))
	if err != nil {
		settings = []byte("language: c++\n")
	}
	return errors.Join(
		store.WriteBytes(filepath.Join(project, clusterFuzzLite, "Dockerfile"), fmt.Appendf(text, "COPY %s/ $SRC/\n", dockerSources)),
		store.WriteBytes(filepath.Join(project, clusterFuzzLite, "project.yaml"), settings))
}
