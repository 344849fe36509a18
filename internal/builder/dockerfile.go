package builder

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"branchflip/internal/store"
)

// dockerfile is what a project's Dockerfile says about the build. Its paths are the container's.
type dockerfile struct {
	workdir  string
	env      map[string]string
	copies   []copyStep
	clones   []clone
	packages []string // installed with apt
	steps    []fileStep
	skipped  []string // the other steps, which are not carried out
}

type copyStep struct {
	patterns []string
	to       string
	intoDir  bool
}

// fileStep is a command that only arranges files below $SRC, $WORK and $OUT.
type fileStep struct {
	dir  string
	argv []string
}

type clone struct{ url, to string }

const containerSrc = "/src"

// maxWord bounds an instruction, since the shell's parser recurses, and a word, since variables can double each other.
const maxWord = 64 << 10

var (
	commentLine  = regexp.MustCompile(`(?m)^[ \t]*#.*\n?`)
	continuation = regexp.MustCompile(`\\[ \t]*\n(\s*\n)?`)
	// operator is one of the shell's in its second group. The first passes over what is quoted.
	operator = regexp.MustCompile(`("(?:[^"\\]|\\.)*"|'[^']*'|\\.|\$\{[^}]*\})|([;&|<>()])`)
)

func parseDockerfile(text string) dockerfile {
	d := dockerfile{workdir: containerSrc, env: map[string]string{}}
	for line := range strings.Lines(continuation.ReplaceAllString(commentLine.ReplaceAllString(text, ""), " ")) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		rest := strings.TrimSpace(strings.TrimSpace(line)[len(fields[0]):])
		if len(rest) > maxWord || d.addInstruction(strings.ToUpper(fields[0]), rest) != nil {
			d.skip(fields[0], rest)
		}
	}
	return d
}

func (d *dockerfile) skip(instruction, rest string) {
	d.skipped = append(d.skipped, instruction+" "+strings.Join(strings.Fields(rest), " "))
}

func (d *dockerfile) addInstruction(instruction, rest string) error {
	if instruction == "RUN" {
		return d.addRun(rest)
	} else if !slices.Contains([]string{"WORKDIR", "ENV", "ARG", "COPY", "ADD"}, instruction) {
		return nil
	}
	var words []string
	// Docker reads these as the shell reads words, except that it has no operators.
	for word, err := range shellParser().WordsSeq(strings.NewReader(operator.ReplaceAllString(shellForm(rest), "$1'$2'"))) {
		if err != nil {
			return err
		}
		words = append(words, d.expand(word))
	}
	switch instruction {
	case "WORKDIR":
		d.workdir = joined(d.workdir, strings.Join(words, " "))
	case "ENV", "ARG":
		d.setVariables(words)
	default:
		if !d.addCopy(words) {
			d.skip(instruction, rest)
		}
	}
	return nil
}

func joined(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func shellParser() *syntax.Parser { return syntax.NewParser(syntax.Variant(syntax.LangPOSIX)) }

// shellForm returns arguments in the shell's form, also if they are a JSON list.
func shellForm(text string) string {
	var words []string
	if json.Unmarshal([]byte(text), &words) != nil {
		return text
	}
	for i, word := range words {
		words[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(word) + `"`
	}
	return strings.Join(words, " ")
}

// expand returns a word without its quotes. A variable that is not known stays in it, for the build's
// environment to fill in, and a word that would run a command stays as it is written.
func (d *dockerfile) expand(word *syntax.Word) string {
	var env []string
	for node := range syntax.Preorder(word) {
		if use, ok := node.(*syntax.ParamExp); ok && use.Param != nil {
			name := use.Param.Value
			value := cmp.Or(d.env[name], map[string]string{"SRC": containerSrc, "WORK": "/work", "OUT": "/out"}[name])
			if use.Exp == nil { // it has no default
				value = cmp.Or(value, "${"+name+"}")
			}
			env = append(env, name+"="+value)
		}
	}
	text, err := expand.Literal(&expand.Config{Env: expand.ListEnviron(env...)}, word)
	if err != nil {
		text = sourceText(word)
	}
	return text[:min(len(text), maxWord)]
}

func sourceText(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter(syntax.SingleLine(true)).Print(&text, node) // a builder takes all
	return text.String()
}

func (d *dockerfile) setVariables(words []string) {
	if len(words) > 1 && !strings.Contains(words[0], "=") {
		words = []string{words[0] + "=" + strings.Join(words[1:], " ")}
	}
	for _, w := range words {
		if name, value, ok := strings.Cut(w, "="); ok {
			d.env[name] = value
		}
	}
}

// addCopy reports whether a COPY or an ADD is one that we can follow.
func (d *dockerfile) addCopy(words []string) bool {
	if slices.ContainsFunc(words, func(w string) bool { return strings.HasPrefix(w, "--from=") || strings.Contains(w, "://") }) {
		return false
	}
	if words = slices.DeleteFunc(words, func(w string) bool { return strings.HasPrefix(w, "--") }); len(words) < 2 {
		return false
	}
	to := words[len(words)-1]
	step := copyStep{words[:len(words)-1], joined(d.workdir, to), len(words) > 2 || strings.HasSuffix(to, "/") || filepath.Base(to) == "."}
	_, inside := store.Below(containerSrc, step.to)
	if inside {
		d.copies = append(d.copies, step)
	}
	return inside
}

func (d *dockerfile) addRun(rest string) error {
	script, err := shellParser().Parse(strings.NewReader(shellForm(rest)), "")
	if err == nil {
		d.addCommands(d.workdir, script.Stmts...)
	}
	return err
}

// addCommands follows commands that start in a directory, and returns the one that they end in.
func (d *dockerfile) addCommands(dir string, commands ...*syntax.Stmt) string {
	for _, command := range commands {
		var words []string
		switch c := command.Cmd.(type) {
		case *syntax.BinaryCmd:
			if c.Op != syntax.Pipe {
				dir = d.addCommands(dir, c.X, c.Y)
				continue
			}
		case *syntax.Subshell:
			d.addCommands(dir, c.Stmts...)
			continue
		case *syntax.CallExpr:
			for _, word := range c.Args {
				words = append(words, d.expand(word))
			}
		}
		switch {
		case len(words) == 0:
			d.skip("RUN", sourceText(command))
		case words[0] == "cd" && len(words) == 2:
			dir = joined(dir, words[1])
		case words[0] == "apt-get" || words[0] == "apt":
			if at := slices.Index(words, "install"); at > 0 {
				d.packages = append(d.packages, operands(words[at+1:], "-t", "-o")...)
			}
		case words[0] == "git" && slices.Contains(words, "clone"):
			places := operands(words[slices.Index(words, "clone")+1:], "--depth", "-b", "--branch", "-j", "--jobs", "-c", "-o", "--origin", "--filter")
			if len(places) > 0 {
				places = append(places, repositoryName(places[0]))
				d.clones = append(d.clones, clone{places[0], joined(dir, places[1])})
			}
		case len(command.Redirs) == 0 && arrangesFiles(dir, words):
			d.steps = append(d.steps, fileStep{dir, words})
		default:
			d.skip("RUN", sourceText(command))
		}
	}
	return dir
}

func arrangesFiles(dir string, words []string) bool {
	return slices.Contains([]string{"cp", "mv", "mkdir", "ln", "chmod", "touch", "zip"}, words[0]) && isBuildPath(dir) &&
		!slices.ContainsFunc(words[1:], func(w string) bool {
			return strings.ContainsAny(w, "$`|<>(){}~\\") || !isBuildPath(joined(dir, w)) || strings.HasPrefix(w, "-") && strings.Contains(w, "/")
		})
}

// isBuildPath reports whether a clean path in the container is one that we have a place for.
func isBuildPath(path string) bool {
	return slices.Contains([]string{"src", "work", "out"}, strings.Split(path, "/")[1])
}

// operands returns the arguments that are neither options nor the values of some options.
func operands(args []string, withValue ...string) (found []string) {
	for i := 0; i < len(args); i++ {
		if slices.Contains(withValue, args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			found = append(found, args[i])
		}
	}
	return found
}

func repositoryName(url string) string { return strings.TrimSuffix(filepath.Base(url), ".git") }
