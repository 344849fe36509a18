package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"branchflip/internal/jvm"
	"branchflip/internal/store"
)

// clusterFuzzLite is the name of a project directory that lies inside its sources.
const clusterFuzzLite = ".clusterfuzzlite"

// ossFuzz runs a project's build.sh here, in a $SRC that is laid out as its Dockerfile says.
type ossFuzz struct {
	dockerfile
	name     string
	context  string // the directory that COPY reads
	language string
	mainRepo string
}

func (p *ossFuzz) gather(j *job) error {
	if err := p.read(j); err != nil {
		return err
	}
	main := p.mainClone()
	if j.recipe.Source == "" && main.url != "" && j.recipe.Sources[strings.TrimPrefix(main.to, containerSrc+"/")] == "" {
		return fmt.Errorf("the project %s needs its sources: run `git clone %s`, and name that directory with --source or the build's key source", p.name, main.url)
	}
	if err := p.addInputs(j, main); err != nil {
		return err
	}
	p.noteGaps(j, main)
	return nil
}

// ownDir returns the directory with the Dockerfile.
func (p *ossFuzz) ownDir(j *job) string {
	if inner := filepath.Join(j.recipe.Project, clusterFuzzLite); store.Exists(filepath.Join(inner, "Dockerfile")) {
		return inner
	}
	return j.recipe.Project
}

// read reads the Dockerfile and project.yaml.
func (p *ossFuzz) read(j *job) error {
	dir := resolved("", p.ownDir(j))
	if p.context = dir; filepath.Base(dir) == clusterFuzzLite {
		p.context = filepath.Dir(dir)
	}
	bound := "/"
	if j.options.Contained {
		bound = p.context
	}
	text, settings := readInside(bound, filepath.Join(dir, "Dockerfile")), readInside(bound, filepath.Join(dir, "project.yaml"))
	if text == nil {
		return fmt.Errorf("%s has no Dockerfile: name an OSS-Fuzz project directory, such as oss-fuzz/projects/NAME", j.recipe.Project)
	}
	var project struct {
		Language   string
		MainRepo   string `yaml:"main_repo"`
		Sanitizers []any
	}
	if len(settings) > 64<<10 {
		return fmt.Errorf("%s is larger than the limit of 64 KiB", filepath.Join(dir, "project.yaml"))
	}
	if err := yaml.UnmarshalWithOptions([]byte(store.Text(settings)), &project, yaml.AllowDuplicateMapKey()); err != nil {
		return fmt.Errorf("%s: %s", filepath.Join(dir, "project.yaml"), yaml.FormatError(err, false, false))
	}
	p.dockerfile, p.name, p.mainRepo = parseDockerfile(store.Text(text)), filepath.Base(p.context), project.MainRepo
	if p.language = cmp.Or(strings.ToLower(project.Language), "c++"); p.language != "c" && p.language != "c++" && p.language != jvm.Name {
		return fmt.Errorf("the project %s is written in %s, and only those in C, C++ and Java are built: build it yourself, and give its target the key launcher or program", p.name, p.language)
	}
	if j.recipe.Sanitizers == nil {
		for _, item := range project.Sanitizers {
			if name, ok := item.(string); ok && (name == "address" || name == "undefined") { // a map is an experimental one
				j.recipe.Sanitizers = append(j.recipe.Sanitizers, name)
			}
		}
	}
	j.extraInputs, j.jazzer = string(text)+string(settings), p.language == jvm.Name
	return nil
}

// mainClone returns the clone that Recipe.Source stands for. Without any, it has only a place.
func (p *ossFuzz) mainClone() clone {
	holdsWorkdir := func(c clone) bool { return strings.HasPrefix(p.workdir+"/", c.to+"/") }
	for _, isMain := range []func(clone) bool{
		func(c clone) bool { return strings.EqualFold(repositoryName(c.url), repositoryName(p.mainRepo)) },
		func(c clone) bool { return filepath.Base(c.to) == p.name },
		holdsWorkdir,
		func(clone) bool { return true },
	} {
		if at := slices.IndexFunc(p.clones, isMain); at >= 0 {
			return p.clones[at]
		}
	}
	if relative, inside := store.Below(containerSrc, p.workdir); inside && relative != "." {
		return clone{to: filepath.Join(containerSrc, strings.Split(relative, "/")[0])}
	}
	return clone{to: filepath.Join(containerSrc, p.name)}
}

// addInputs adds what stands for the downloads, and then what the Dockerfile copies.
func (p *ossFuzz) addInputs(j *job, main clone) error {
	place, inside := store.Below(containerSrc, main.to)
	if !inside {
		return fmt.Errorf("the Dockerfile of %s clones its sources to %s, outside $SRC: clone them below it", p.name, main.to)
	}
	j.output.Source = filepath.Join(j.output.Src, place)
	if j.recipe.Source != "" {
		if err := j.tree.add(j.recipe.Source, place); err != nil {
			return err
		}
	}
	if err := j.tree.addAll(j.recipe.Sources); err != nil {
		return err
	}
	for _, step := range p.copies {
		if err := p.copy(j, step); err != nil {
			return err
		}
	}
	return nil
}

// copy follows Docker: a directory's content goes to the destination, and a file into it if it is a directory.
func (p *ossFuzz) copy(j *job, step copyStep) error {
	to, _ := store.Below(containerSrc, step.to)
	if slices.Equal(step.patterns, []string{"."}) && j.recipe.Source != "" && filepath.Join(j.output.Src, to) == j.output.Source {
		return nil // the source stands for it
	}
	for _, pattern := range step.patterns {
		matches, _ := fs.Glob(os.DirFS(p.context), cmp.Or(filepath.Clean("/" + pattern)[1:], "."))
		if len(matches) == 0 && !strings.ContainsAny(pattern, "*?[") && j.options.Overlay[filepath.Join(to, filepath.Base(pattern))] == nil {
			return fmt.Errorf("the Dockerfile of %s copies %s, which is not in %s: add it, or correct the COPY line", p.name, pattern, p.context)
		}
		for _, match := range matches {
			from, place := filepath.Join(p.context, match), to
			if !isInside(p.context, from) {
				return fmt.Errorf("the Dockerfile of %s copies %s, which leads out of %s: put the file itself there", p.name, match, p.context)
			}
			if info, err := os.Stat(from); err == nil && !info.IsDir() && (step.intoDir || to == "." || j.tree.entries[to].mode.IsDir()) {
				place = filepath.Join(to, filepath.Base(match))
			}
			if err := j.tree.add(from, place); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteGaps tells what the container would have had and this build has not.
func (p *ossFuzz) noteGaps(j *job, main clone) {
	for _, c := range p.clones {
		if place, _ := store.Below(containerSrc, c.to); c != main && j.tree.entries[place].mode == 0 {
			j.notef("the Dockerfile also clones %s; if the build needs it, pass --source %s=DIR or add it to the build's key sources", c.url, place)
		}
	}
	for _, step := range p.skipped {
		j.notef("not carried out without Docker: %.200s", step)
	}
	if len(p.packages) > 0 {
		j.hint = "The Dockerfile installs these packages, which this machine may need too: " + strings.Join(p.packages, " ")
	}
}

var containerPath = regexp.MustCompile(`(^|[\s:=]|-[IL])/(src|work|out)\b`)

func (p *ossFuzz) build(ctx context.Context, j *job) ([]string, error) {
	local := func(text string) string {
		return containerPath.ReplaceAllString(text, "${1}"+strings.ReplaceAll(j.alias, "$", "$$")+"/${2}")
	}
	workdir := filepath.Join(j.dir, p.workdir)
	if !isBuildPath(p.workdir) {
		return nil, fmt.Errorf("the WORKDIR of %s, %s, is outside $SRC: build it in Docker, with --helper", p.name, p.workdir)
	}
	if err := os.MkdirAll(workdir, 0o777); err != nil {
		return nil, err
	}
	env, base := []string{"FUZZING_LANGUAGE=" + p.language, "PROJECT_NAME=" + p.name}, map[string]string{}
	for _, entry := range j.environment() {
		name, value, _ := strings.Cut(entry, "=")
		base[name] = value
	}
	for name, value := range p.env {
		value = os.Expand(local(value), func(name string) string { return base[name] })
		if (name == "CFLAGS" || name == "CXXFLAGS") && !strings.Contains(value, base[name]) {
			value += " " + base["SANITIZER_FLAGS"] + " " + base["COVERAGE_FLAGS"] // as OSS-Fuzz adds them to the image's
		}
		if j.recipe.Env[name] == "" {
			env = append(env, name+"="+value)
		}
	}
	if j.jazzer {
		image, err := j.jazzerImage(ctx)
		if env = append(env, image...); err != nil {
			return nil, err
		}
	}
	if err := p.arrangeFiles(ctx, j); err != nil {
		return nil, err
	}
	script := filepath.Join(j.output.Src, "build.sh")
	if !store.Exists(script) {
		return nil, fmt.Errorf("the Dockerfile in %s puts no build.sh into $SRC: add the line \"COPY build.sh $SRC/\"", j.recipe.Project)
	}
	if err := j.run(ctx, workdir, env, "bash", "-eux", j.aliased(script)); err != nil {
		return nil, err
	}
	return findFuzzers(false, j.output.Out), nil
}

// arrangeFiles carries out the Dockerfile's file steps. One may fail for want of a download that the build can do without.
func (p *ossFuzz) arrangeFiles(ctx context.Context, j *job) error {
	for _, step := range p.steps {
		dir := filepath.Join(j.dir, step.dir)
		argv := []string{"bash", "-c", "IFS=; exec $@", "RUN"} // which expands patterns, and splits no word
		for _, word := range step.argv {
			if filepath.IsAbs(word) {
				word = j.alias + word
			}
			argv = append(argv, word)
		}
		if err := j.run(ctx, dir, nil, argv...); errors.As(err, new(*Error)) || err != nil && !store.Exists(dir) {
			j.notef("this step of the Dockerfile failed: RUN %.200s", strings.Join(step.argv, " "))
		} else if err != nil {
			return err
		}
	}
	return nil
}
