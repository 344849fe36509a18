package findings

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"branchflip/runner"
)

// Program is a build of a target that can run inputs. A nil report means no failure.
type Program interface {
	// Reproduce runs one input by itself.
	Reproduce(ctx context.Context, input []byte) (*Report, error)
	// FirstFailure runs inputs until one fails, and is quicker. Its report may be shared.
	FirstFailure(ctx context.Context, inputs [][]byte) (int, *Report, error)
	// Denials runs one input by itself, and returns what the sandbox denied it.
	Denials(ctx context.Context, input []byte) (denied []string, passed bool, err error)
	// Command returns a shell command that runs the input file "@@".
	Command() string
}

// Coverage returns a coverage binary as a Program. It sees signals, but no sanitizer's bugs.
func Coverage(target *runner.Target) Program { return coverage{target} }

type coverage struct{ target *runner.Target }

func (c coverage) Reproduce(ctx context.Context, input []byte) (*Report, error) {
	run, err := c.target.Run(ctx, input)
	if err == nil && run.Outcome != runner.OK && c.target.KeepsState() { // an earlier input may be to blame
		run.Release()
		run, err = c.target.RunFresh(ctx, input)
	}
	if err != nil {
		return nil, err
	}
	defer run.Release()
	return FromRun(run), nil
}

func (c coverage) Denials(ctx context.Context, input []byte) ([]string, bool, error) {
	run, err := c.target.Run(ctx, input)
	if err != nil {
		return nil, false, err
	}
	defer run.Release()
	return run.Denied, run.Outcome == runner.OK, nil
}

func (c coverage) FirstFailure(ctx context.Context, inputs [][]byte) (int, *Report, error) {
	for i, input := range inputs {
		if report, err := c.Reproduce(ctx, input); report != nil || err != nil {
			return i, report, err
		}
	}
	return 0, nil, nil
}

func (c coverage) Command() string {
	config := c.target.Config()
	if config.Runtime != "" { // there is no program to start
		return "branchflip replay " + Quote(config.Name) + " @@"
	}
	argv := append([]string{config.Program}, config.Args...)
	named := strings.Contains(strings.Join(config.Args, " "), "@@")
	if !named && c.target.IsHarness() {
		argv, named = append(argv, "@@"), true
	}
	return CommandLine([]string{"LLVM_PROFILE_FILE=/dev/null"}, argv, !named)
}

// isTooLarge reports an input that one program cannot take, though another may.
func isTooLarge(err error) bool { return errors.Is(err, runner.ErrInputTooLarge) }

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote makes text one word for the shell. Unlike toolchain.Quote it leaves a flag such as
// -timeout=10 as it is, which is how stored findings have their commands.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// CommandLine returns a Program's Command: words that are ready for the shell, and then the arguments.
func CommandLine(words, argv []string, readsStdin bool) string {
	for _, arg := range argv {
		parts := strings.Split(arg, "@@") // which must stay outside quotes
		for i, part := range parts {
			if part != "" || len(parts) == 1 {
				parts[i] = Quote(part)
			}
		}
		words = append(words, strings.Join(parts, "@@"))
	}
	if readsStdin {
		words = append(words, "< @@")
	}
	return strings.Join(words, " ")
}
