package crs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"branchflip/internal/builder"
	"branchflip/internal/harness/agent"
	"branchflip/internal/store"
)

// steps are the names in crs.yaml's target_build_phase.
var steps = map[builder.Variant]string{builder.LibFuzzer: "address", builder.Coverage: "coverage"}

// marker is added to the project for every build. The framework builds a changed project from
// its Dockerfile's own clone, and an unchanged one from other sources if it was given some.
// With the marker all builds take the first way, so that their line numbers can be compared.
const marker = "branchflip-rebuild.txt"

// A sidecar builds in oss-crs's own containers.
type sidecar struct {
	original builder.Recipe
	logs     string // gets a directory for each build

	mu    sync.Mutex
	count int
	// noCoverage is set if the project as it was given has no coverage build.
	noCoverage error
}

// build stands in for builder.Build.
func (s *sidecar) build(ctx context.Context, recipe builder.Recipe, variant builder.Variant, options builder.Options) (*builder.Output, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if steps[variant] == "" {
		return nil, fmt.Errorf("oss-crs has no %s build: %w", variant, errors.ErrUnsupported)
	} else if variant == builder.Coverage && s.noCoverage != nil {
		return nil, s.noCoverage
	}
	s.count++
	dir, response := filepath.Join(options.Dir, string(variant)), filepath.Join(s.logs, fmt.Sprintf("%02d-%s", s.count, steps[variant]))
	output := &builder.Output{Variant: variant, Out: filepath.Join(dir, "out"), Log: filepath.Join(response, "build.log")}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(response, 0o777)); err != nil {
		return nil, err
	}
	if options.Started != nil {
		options.Started(output.Log)
	}
	id, err := s.request(ctx, recipe, output, filepath.Join(dir, agent.ProjectDir))
	unchanged := recipe.Project == s.original.Project && recipe.Source == s.original.Source
	if errors.Is(err, errNeverRan) && s.changedDockerfile(recipe) {
		// The image may have failed to build. That is the Dockerfile's fault if the original's does build.
		control := &builder.Output{Variant: variant, Log: filepath.Join(response, "control", "build.log")}
		if _, err = s.request(ctx, s.original, control, filepath.Join(dir, "control")); err != nil {
			return nil, errors.New("oss-crs does not build the unchanged project either: " + err.Error()) // not a *builder.Error, which is a verdict
		}
		return nil, builder.Failure(variant, "its Dockerfile does not build", output.Log)
	}
	if errors.As(err, new(*builder.Error)) && variant == builder.Coverage && unchanged {
		s.noCoverage = fmt.Errorf("the project's coverage build fails in oss-crs: %w", errors.ErrUnsupported)
		return nil, s.noCoverage
	} else if err != nil {
		return nil, err
	}
	return output, download(ctx, id, output)
}

func (s *sidecar) changedDockerfile(recipe builder.Recipe) bool {
	original := filepath.Join(s.original.Project, "Dockerfile")
	return store.IsFile(original) && !store.SameContents(original, filepath.Join(recipe.Project, "Dockerfile")) // none is a change too
}

var errNeverRan = errors.New("oss-crs's builder did not get as far as the build script: see the log of its builder-sidecar")

// request has a recipe built, by way of a copy of its project, and returns the build's ID.
func (s *sidecar) request(ctx context.Context, recipe builder.Recipe, output *builder.Output, project string) (string, error) {
	if err := os.CopyFS(project, os.DirFS(recipe.Project)); err != nil {
		return "", err
	}
	if err := errors.Join(os.RemoveAll(filepath.Join(project, marker)), os.WriteFile(filepath.Join(project, marker), []byte("Not part of the project.\n"), 0o666)); err != nil {
		return "", err
	}
	response := filepath.Dir(output.Log)
	args := []string{"build-project", "--response-dir", response, "--builder-name", steps[output.Variant], "--fuzz-proj-dir", project}
	if recipe.Source != s.original.Source {
		args = append(args, "--target-source-dir", recipe.Source)
	}
	callErr := libCRS(ctx, args...)
	read := func(name string) string {
		data, _ := os.ReadFile(filepath.Join(response, name)) // which files there are tells what happened
		return string(data)
	}
	log, status := read("stdout.log")+read("stderr.log"), strings.TrimSpace(read("retcode"))
	if err := errors.Join(ctx.Err(), os.WriteFile(output.Log, []byte(log), 0o666)); err != nil {
		return "", err
	}
	switch id := strings.TrimSpace(read("rebuild_id")); {
	case status == "0" && id != "":
		return id, nil
	case status == "":
		return "", fmt.Errorf("oss-crs gave no answer about a build: %w", callErr)
	case strings.HasPrefix(log, "Builder unavailable"):
		return "", errors.New("oss-crs's builder cannot be reached, or took over an hour: see the log of its builder-sidecar")
	case status == "0":
		return "", errors.New("oss-crs reports a build as done, but gives no rebuild_id for it: see the log of its builder-sidecar")
	case read("exit_code") == "":
		return "", errNeverRan
	}
	return "", builder.Failure(output.Variant, "exit status "+status, output.Log)
}

// download fills in the output of a build that has succeeded.
func download(ctx context.Context, id string, output *builder.Output) (err error) {
	step := steps[output.Variant]
	if err := libCRS(ctx, "download-build-output", step+"/build", output.Out, "--rebuild-id", id); err != nil {
		return err
	}
	if output.Prefix = output.Out; output.Variant != builder.Coverage {
		output.Prefix = filepath.Dir(output.Out)
		if err := libCRS(ctx, "download-build-output", step+"/src", filepath.Join(output.Prefix, "src"), "--rebuild-id", id); err != nil {
			return err
		}
	}
	output.Src, output.Work = filepath.Join(output.Prefix, "src"), filepath.Join(output.Prefix, "work")
	output.Source = output.Src
	if repository := filepath.Clean(os.Getenv("OSS_CRS_REPO_PATH")); strings.HasPrefix(repository, "/src/") {
		output.Source = filepath.Join(output.Prefix, repository)
	}
	output.Fuzzers, err = builder.Scan(output.Out, output.Prefix)
	return err
}
