package auto

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"branchflip/internal/builder"
	"branchflip/internal/clip"
	"branchflip/internal/model"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

const mostRepairs, repairTokens, longestCommands = 3, 0.3, 16 << 10

const repairRules = `You repair the commands that build a C or C++ project's library for fuzzing.

- They run under bash -e in a fresh copy of the project, with no network, and can install no package.
- $CC and $CXX, and cc, gcc and clang too, are an instrumenting clang. Do not turn its sanitizers off.
- $WORK is an empty directory for the build. What is installed below $DESTDIR, which is set, counts as the public libraries
  and headers. If nothing is, every library or object file that the commands made counts.
- Build only the library, static if possible. Leave out tests, tools, documentation and optional parts that do not build.
- Do not edit the project's C or C++ files.

Reply with all the commands in one fenced block.`

// repair has the model write a library's commands anew, and saves the first that work.
// From then on the build is contained, as these are.
func (r *run) repair(ctx context.Context, lib library, failure *builder.Error) (string, error) {
	logs := filepath.Join(r.dir, "repairs")
	settings, allowed := r.allowance(logs, repairTokens)
	if !allowed {
		return "", fmt.Errorf("%w\nThe budget does not cover a repair: raise --token-budget", failure)
	}
	client, err := model.New(settings, model.Options{Spent: r.record.Spending[r.relative(logs)], Warn: func(message string) { r.Notify.Notef("warning: %s", message) }})
	if err != nil {
		return "", err
	}
	defer client.Close()
	messages := []model.Message{
		{Role: "system", Content: repairRules},
		{Role: "user", Content: describeProject(lib.recipe.Source) + "\nThese are the commands:\n" + clip.Fenced("sh", strings.TrimSpace(lib.recipe.Library)) + "\n" + describeFailure(failure)},
	}
	for range mostRepairs {
		r.Notify.Notef("Asking %s to repair the build, which failed with: %s", settings.Name, failure.Cause())
		reply, err := client.Complete(ctx, messages)
		if r.spend(logs, client.Spent()); err != nil {
			return "", fmt.Errorf("%w\nThe model could not be asked for a repair: %w", failure, err)
		}
		messages = append(messages, model.Message{Role: "assistant", Content: reply.Text})
		if err := errors.Join(store.WriteJSON(filepath.Join(logs, "conversation.json"), messages), r.save()); err != nil {
			return "", err
		}
		next := "That reply had no fenced block of commands, or one that was too long or had control characters."
		if commands := commandsIn(reply.Text); commands != "" {
			if err := r.try(ctx, lib, commands, true); err == nil {
				return fmt.Sprintf("%s repaired the build. Read its commands in %s.", settings.Name, project.ShortPath(r.config)), nil
			} else if !errors.As(err, &failure) {
				return "", err
			}
			next = describeFailure(failure)
		}
		messages = append(messages, model.Message{Role: "user", Content: next})
	}
	return "", fmt.Errorf("%w\n%d repairs did not help: mend the commands under the key library in %s", failure, mostRepairs, project.ShortPath(r.config))
}

func describeFailure(failure *builder.Error) string {
	return fmt.Sprintf("They failed (%s):\n%s\n", failure.Reason, clip.Fenced("", failure.Errors))
}

// describeProject lists a project's files, and shows the first of its build files.
func describeProject(dir string) string {
	var names []string
	for _, pattern := range []string{"[^.]*", "[^.]*/[^.]*"} {
		matches, _ := fs.Glob(os.DirFS(dir), pattern)
		names = append(names, matches...)
	}
	text := "The project has these files: " + clip.List(names, 150) + ".\n"
	for _, pattern := range []string{"CMakeLists.txt", "meson.build", "configure.ac", "*[Mm]akefile", "*/CMakeLists.txt", "README*"} {
		matches, _ := fs.Glob(os.DirFS(dir), pattern)
		if data, err := store.ReadBelow(dir, cmp.Or(matches...), 16); err == nil {
			return fmt.Sprintf("%s\nThis is %s:\n%s\n", text, matches[0], clip.Fenced("", clip.Ends(store.Text(data), 12<<10, "\n...\n")))
		}
	}
	return text
}

// commandsIn returns the last fenced block of a reply, or "" if that cannot stand in a config for people to read.
func commandsIn(reply string) string {
	pieces := clip.Blocks(store.Text([]byte(reply)))
	if len(pieces) < 3 || len(pieces)%2 == 0 { // there is no block, or the last was cut off
		return ""
	}
	commands := pieces[len(pieces)-2]
	if commands == "" || len(commands) > longestCommands || strings.ContainsFunc(commands, func(c rune) bool { return c != '\n' && c != '\t' && !unicode.IsPrint(c) }) {
		return ""
	}
	return commands + "\n"
}
