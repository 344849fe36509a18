package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/harness"
	"branchflip/internal/project"
	"branchflip/internal/toolchain"
)

// The tools that every agent has.
const (
	BuildTool = "build"
	CheckTool = "check"
)

const buildScript = ProjectDir + "/build.sh"

// A judge takes states of the working copy to the gate. It is not safe for concurrent use.
type judge struct {
	gate      *harness.Gate
	workspace *workspace
	dir       string // the run's
	staging   string // the copy that the gate is shown
	notify    project.Notifier
	// stopAgent ends the run. An agent would take a failure of ours for one of its work, and undo that.
	stopAgent func(cause error)

	count int       // of directories in dir/checks
	last  Judgement // so that a state is not fuzzed twice in a row
	// best outlives the state that earned it, as an agent may be stopped in the middle of an edit.
	best Judgement
}

func (j *judge) tools() []Tool {
	return []Tool{
		newTool(BuildTool, "Builds the project with your changes, and shows the new fuzzers or the errors.", j.build),
		newTool(CheckTool, "Builds and fuzzes the new harnesses, measures their coverage, and says which are accepted, and why not.",
			func(ctx context.Context, _ struct{}) (string, error) {
				judgement, err := j.current(ctx)
				if err != nil {
					return "", j.fail(ctx, err)
				} else if !judgement.clean() {
					return "", errors.New(judgement.report())
				}
				return judgement.report(), nil
			}),
	}
}

// fail stops the agent with a tool's error, unless the tool itself was stopped.
func (j *judge) fail(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		j.stopAgent(err)
	}
	return err
}

// pending returns the changes, or what keeps them from the gate.
func (j *judge) pending() ([]Change, error) {
	changes, err := j.workspace.changes()
	if err == nil && len(changes) == 0 {
		err = errors.New("no file of the project has changed")
	}
	return changes, err
}

func (j *judge) build(ctx context.Context, _ struct{}) (string, error) {
	changes, err := j.pending()
	if harness.IsMachineFault(err) {
		return "", j.fail(ctx, err)
	} else if err != nil {
		return "", err
	}
	j.notify.Notef("Building the agent's changes")
	tree, err := j.stage(changes)
	if err != nil {
		return "", j.fail(ctx, err)
	}
	names, rejection, err := j.gate.BuildTree(ctx, tree)
	if err != nil {
		return "", j.fail(ctx, err)
	} else if rejection != nil {
		return "", errors.New(describe(*rejection))
	}
	return "It builds. The new fuzzers are: " + strings.Join(names, ", ") + "\n", nil
}

// current judges the working copy as it is.
func (j *judge) current(ctx context.Context) (Judgement, error) {
	changes, err := j.pending()
	if harness.IsMachineFault(err) {
		return Judgement{}, err
	} else if err != nil {
		return Judgement{Refused: err.Error()}, nil
	}
	for _, known := range []Judgement{j.last, j.best} {
		if slices.EqualFunc(changes, known.Changes, sameChange) {
			return known, nil
		}
	}
	judgement, err := j.check(ctx, changes)
	if err != nil {
		return judgement, err
	}
	if j.last = judgement; slices.Compare(judgement.sortKey(), j.best.sortKey()) >= 0 {
		j.best = judgement
	}
	return judgement, nil
}

func sameChange(a, b Change) bool {
	return a.Path == b.Path && a.Kind == b.Kind && a.mode == b.mode && bytes.Equal(a.content, b.content)
}

func (j *judge) check(ctx context.Context, changes []Change) (Judgement, error) {
	j.notify.Notef("Checking the agent's harnesses")
	tree, err := j.stage(changes)
	if err != nil {
		return Judgement{}, err
	}
	verdicts, err := j.gate.CheckTree(ctx, tree)
	judgement := Judgement{Changes: changes}
	for _, verdict := range verdicts {
		evidence, _ := filepath.Rel(j.dir, verdict.Dir) // both are absolute
		judgement.Verdicts = append(judgement.Verdicts, Verdict{*verdict, evidence})
		j.notify.Notef("  %s", Summary(*verdict))
	}
	return judgement, err
}

func (j *judge) stage(changes []Change) (harness.Tree, error) {
	j.count++
	tree := harness.Tree{Dir: filepath.Join(j.dir, "checks", fmt.Sprintf("%02d", j.count))}
	for part, path := range map[string]*string{ProjectDir: &tree.Project, SourceDir: &tree.Source} {
		if touches(changes, part) {
			*path = filepath.Join(j.staging, part)
		}
	}
	if err := os.RemoveAll(j.staging); err != nil {
		return tree, err
	}
	return tree, j.workspace.export(j.staging, changes, false)
}

// clean reports that there are harnesses, and that all are accepted.
func (j Judgement) clean() bool {
	return len(j.Verdicts) > 0 && len(j.Harnesses(true)) == len(j.Verdicts)
}

// sortKey orders judgements: by the new lines of the accepted harnesses together, by their
// number where coverage is not known, and then by how few were rejected.
func (j Judgement) sortKey() []int {
	var lines []harness.FileLines
	for _, verdict := range j.Verdicts {
		if verdict.Accepted {
			lines = append(lines, verdict.NewLines...)
		}
	}
	return []int{harness.CountLines(lines), len(j.Harnesses(true)), -len(j.Harnesses(false))}
}

// result returns the best state, or nil if it has no accepted harness. Where rejected
// ones are beside them, it has the build script remove those, and asks the gate again.
func (j *judge) result(ctx context.Context) (*Result, error) {
	if len(j.best.Harnesses(true)) == 0 {
		return nil, nil
	}
	result := &Result{Judgement: j.best, SourceChanged: touches(j.best.Changes, SourceDir)}
	rejected := j.best.Harnesses(false)
	i := slices.IndexFunc(j.best.Changes, func(c Change) bool { return c.Path == buildScript })
	if len(rejected) == 0 || i < 0 {
		return result, nil
	}
	changes := slices.Clone(j.best.Changes)
	changes[i].content = slices.Concat(changes[i].content, removal(rejected))
	judgement, err := j.check(ctx, changes)
	if err == nil && judgement.clean() {
		result.Judgement, result.Dropped = judgement, rejected
	}
	return result, err
}

// removal returns lines for a build script that take fuzzers out of $OUT.
func removal(names []string) []byte {
	text := "\n# These harnesses did not pass branchflip's checks.\n"
	for _, name := range names {
		text += `rm -f "$OUT"/` + toolchain.Quote(name) + "\n"
	}
	return []byte(text)
}
