// Package crs runs the harness agent inside oss-crs, as a CRS of the type harness-gen.
package crs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/clip"
	"branchflip/internal/harness"
	"branchflip/internal/harness/agent"
	"branchflip/internal/jvm"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

// projectMount is where oss-crs puts the project in each container of a CRS.
const projectMount = "/OSS_CRS_FUZZ_PROJ"

// Run has an agent write harnesses for the target of oss-crs, and submits them if the gate accepts
// them. It returns as [agent.Run] does, and the run's directory is among oss-crs's logs.
// Of the options, it sets Dir, Verbatim and Gate.Build. An empty workDir stands for a temporary one.
func Run(ctx context.Context, choice agent.Choice, options agent.Options, workDir string) (*agent.Record, error) {
	name := os.Getenv("OSS_CRS_TARGET")
	if _, err := exec.LookPath(program); err != nil || name == "" {
		return nil, errors.New("this is not a container of oss-crs, which has libCRS and sets OSS_CRS_TARGET: elsewhere, use `branchflip harness agent`")
	}
	if language := strings.ToLower(os.Getenv("FUZZING_LANGUAGE")); language != "" && language != "c" && language != "c++" && language != jvm.Name {
		return nil, fmt.Errorf("the project's language is %s, and only c, c++ and jvm are supported", language)
	}
	chosen, err := inFramework(choice, projectMount).Open(ctx)
	if err != nil {
		return nil, err
	}
	work, err := os.MkdirTemp(workDir, "branchflip-crs-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if work, err = filepath.Abs(work); err != nil {
		return nil, err
	}
	if options.Dir, err = logDir(ctx, work); err != nil {
		return nil, err
	}
	project := harness.Project{Name: name, StateDir: filepath.Join(work, "state"), Recipe: builder.Recipe{
		Project: filepath.Join(work, agent.ProjectDir), Source: filepath.Join(work, agent.SourceDir),
	}}
	for kind, into := range map[string]string{"fuzz-proj": project.Recipe.Project, "target-source": project.Recipe.Source} {
		if err := libCRS(ctx, "download-source", kind, into); err != nil {
			return nil, err
		}
	}
	options.Gate.Build = (&sidecar{original: project.Recipe, logs: filepath.Join(filepath.Dir(options.Dir), "builds")}).build
	// The framework takes only a git repository as a source tree.
	options.Verbatim, options.Notes = true, frameworkNotes+options.Notes
	record, err := agent.Run(ctx, chosen, project, options)
	if record != nil && record.Result != nil {
		// When oss-crs's own time limit stops the container, a few seconds remain for this.
		err = errors.Join(err, submit(context.WithoutCancel(ctx), record, options.Dir))
	}
	return record, err
}

const frameworkNotes = "Do not run libCRS: accepted harnesses are submitted for you. " +
	"A new file that a .gitignore matches does not reach the build.\n"

// inFramework points a choice at the framework's proxy, unless it names a server of its own.
func inFramework(choice agent.Choice, mount string) agent.Choice {
	m := &choice.Model
	if url := os.Getenv("OSS_CRS_LLM_API_URL"); url != "" && m.BaseURL == "" && len(m.BaseURLs) == 0 {
		m.BaseURL = strings.TrimSuffix(strings.TrimRight(url, "/"), "/v1") + "/v1"
		if m.APIKeyEnv == "" && m.APIKeyFile == "" {
			if m.APIKeyFile = os.Getenv("OSS_CRS_LLM_API_KEY_FILE"); m.APIKeyFile == "" {
				m.APIKeyEnv = "OSS_CRS_LLM_API_KEY"
			}
		}
	}
	// Variables alone can be left over in a user's shell, so they do not prove a throwaway container.
	if store.IsDir(mount) && os.Getenv("OSS_CRS_CURRENT_PHASE") == "run" {
		choice.SkipPermissions = true
	}
	// libCRS does not start without this, so an agent cannot submit by mistake.
	choice.Env = append(choice.Env, "OSS_CRS_RUN_ENV_TYPE=")
	return choice
}

// logDir returns a place for the run's directory that outlives the container.
func logDir(ctx context.Context, work string) (string, error) {
	link := filepath.Join(work, "branchflip")
	if err := libCRS(ctx, "register-log-dir", link); err != nil {
		return "", err
	}
	logs, err := filepath.EvalSymlinks(link)
	if err != nil {
		return "", err
	}
	for n := 1; ; n++ { // a run's ID can be used again
		dir := filepath.Join(logs, fmt.Sprint(n))
		if err := os.Mkdir(dir, 0o777); !errors.Is(err, os.ErrExist) {
			return filepath.Join(dir, "agent"), err
		}
	}
}

func submit(ctx context.Context, record *agent.Record, dir string) error {
	if rejected := record.Result.Harnesses(false); len(rejected) > 0 {
		return fmt.Errorf("nothing is submitted, because the project still builds the rejected %s", strings.Join(rejected, ", "))
	}
	result := filepath.Join(dir, agent.ResultDir)
	args := []string{"submit-harness", "--name=" + record.Project, "--fuzz-proj-dir", filepath.Join(result, agent.ProjectDir)}
	if record.Result.SourceChanged {
		args = append(args, "--target-source-dir", filepath.Join(result, agent.SourceDir))
	}
	if err := libCRS(ctx, args...); err != nil {
		return err
	}
	record.Result.Submitted = record.Project
	return record.Store(dir)
}

const program = "libCRS"

// libCRS runs the framework's tool, which has no need of keys.
func libCRS(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.WaitDelay = sandbox.KeylessEnviron(), time.Second
	output, err := cmd.CombinedOutput()
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	// Of a Python traceback, the last line says the most.
	return fmt.Errorf("%s %s failed: %s", program, args[0], cmp.Or(clip.LastLine(output, 1000), err.Error()))
}
