package project

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"branchflip/internal/toolchain"
	"branchflip/questions"
)

// Aim is the code that a user wants questions about. The zero value is all code.
type Aim struct {
	Functions []string `json:"functions,omitempty"`
	// At has places of the form FILE:LINE or FILE:FIRST-LAST.
	At []string `json:"at,omitempty"`
	// Diff is a git revision, from which the working tree is compared.
	Diff string `json:"diff,omitempty"`
}

// IsZero reports that nothing is aimed at.
func (a Aim) IsZero() bool { return len(a.Functions)+len(a.At) == 0 && a.Diff == "" }

var placePattern = regexp.MustCompile(`^(.+?):([1-9]\d{0,8})(?:-([1-9]\d{0,8})|:\d+)?$`)

// For returns the aim in a target's terms, or nil if it is zero.
func (a Aim) For(ctx context.Context, target Target) (aim *questions.Aim, err error) {
	if a.IsZero() {
		return nil, nil
	}
	aim = &questions.Aim{Functions: a.Functions, Original: target.OriginalPath()}
	for _, place := range a.At {
		m := placePattern.FindStringSubmatch(place)
		if m == nil {
			return nil, Usagef("%q is not a place: write FILE:LINE or FILE:FIRST-LAST", place)
		}
		first, _ := strconv.Atoi(m[2]) // the pattern has checked both
		last, _ := strconv.Atoi(cmp.Or(m[3], m[2]))
		aim.Lines = append(aim.Lines, questions.Lines{File: m[1], First: min(first, last), Last: max(first, last)})
	}
	if a.Diff != "" {
		dir := target.Dir
		if target.Build != nil {
			dir = cmp.Or(target.Build.Source, dir)
		}
		if aim.Changes, err = changedLines(ctx, dir, a.Diff); err != nil {
			return nil, fmt.Errorf("--diff %s: %w", a.Diff, err)
		}
	}
	return aim, nil
}

// changedLines compares the working tree of the repository around a directory with a revision.
// A file that git does not track yet is changed as a whole.
func changedLines(ctx context.Context, dir, revision string) (changes []questions.Lines, err error) {
	if strings.HasPrefix(revision, "-") {
		return nil, Usagef("--diff takes a revision, and %q is an option", revision)
	}
	root, err := git(ctx, dir, "rev-parse", "--show-toplevel")
	if root = strings.TrimSuffix(root, "\n"); err != nil {
		return nil, err
	}
	// The options overrule those of the user's that would change the format.
	patch, err := git(ctx, root, "diff", "--unified=0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff", "--no-textconv",
		"--submodule=diff", "--src-prefix=a/", "--dst-prefix=b/", "--end-of-options", revision, "--")
	if err != nil {
		return nil, err
	}
	files, _, err := gitdiff.Parse(strings.NewReader(patch))
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		for _, hunk := range file.TextFragments {
			if first := int(hunk.NewPosition); !file.IsDelete {
				last := first + int(hunk.NewLines) - 1
				if hunk.NewLines == 0 { // lines were removed after first
					last = first + 1
				}
				changes = append(changes, questions.Lines{File: filepath.Join(root, file.NewName), First: max(first, 1), Last: last})
			}
		}
	}
	untracked, err := git(ctx, root, "ls-files", "-z", "--others", "--exclude-standard", "--",
		"*.[ch]", "*.cc", "*.hh", "*.[ch]pp", "*.[ch]xx", "*.rs", "*.java", "*.cs")
	for name := range strings.FieldsFuncSeq(untracked, func(r rune) bool { return r == 0 }) {
		changes = append(changes, questions.Lines{File: filepath.Join(root, name), First: 1, Last: 1 << 30})
	}
	return changes, err
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	program, err := toolchain.Find("git", "git")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	output, err := cmd.Output()
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		where, _ := filepath.Abs(dir) // git has run there
		err = fmt.Errorf("git, in %s, says: %s", where, bytes.TrimSpace(exit.Stderr))
	}
	return string(output), err
}
