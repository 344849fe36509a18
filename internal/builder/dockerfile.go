package builder

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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

var (
	commentLine  = regexp.MustCompile(`(?m)^[ \t]*#.*\n?`)
	continuation = regexp.MustCompile(`\\[ \t]*\n(\s*\n)?`)
	commandBreak = regexp.MustCompile(`&&|\|\||;`)
	word         = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
	quoted       = regexp.MustCompile(`"[^"]*"|'[^']*'`)
)

func parseDockerfile(text string) dockerfile {
	d := dockerfile{workdir: containerSrc, env: map[string]string{}}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for line := range strings.Lines(continuation.ReplaceAllString(commentLine.ReplaceAllString(text, ""), " ")) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		rest := strings.TrimSpace(strings.TrimSpace(line)[len(fields[0]):])
		switch strings.ToUpper(fields[0]) {
		case "WORKDIR":
			d.workdir = joined(d.workdir, strings.Join(d.words(rest), " "))
		case "ENV", "ARG":
			d.setVariables(d.words(rest))
		case "COPY", "ADD":
			d.addCopy(fields[0], rest)
		case "RUN":
			d.addRun(rest)
		}
	}
	return d
}

func joined(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// words splits arguments, in the shell's form or as a JSON list, and expands their variables.
func (d *dockerfile) words(text string) (words []string) {
	if json.Unmarshal([]byte(text), &words) != nil {
		words = word.FindAllString(text, -1)
	}
	for i, w := range words {
		w = os.Expand(quoted.ReplaceAllStringFunc(w, func(q string) string { return q[1 : len(q)-1] }), func(name string) string {
			name, fallback, _ := strings.Cut(name, ":-")
			return cmp.Or(d.env[name], map[string]string{"SRC": containerSrc, "WORK": "/work", "OUT": "/out"}[name], fallback, "${"+name+"}")
		})
		words[i] = w[:min(len(w), 64<<10)] // variables that double each other
	}
	return words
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

func (d *dockerfile) addCopy(instruction, rest string) {
	words := slices.DeleteFunc(d.words(rest), func(w string) bool { return strings.HasPrefix(w, "--") })
	if len(words) < 2 {
		return
	}
	to := words[len(words)-1]
	step := copyStep{words[:len(words)-1], joined(d.workdir, to), len(words) > 2 || strings.HasSuffix(to, "/") || filepath.Base(to) == "."}
	if _, inside := below(containerSrc, step.to); !inside || strings.Contains(rest, "--from=") || strings.Contains(rest, "://") {
		d.skipped = append(d.skipped, instruction+" "+strings.Join(strings.Fields(rest), " "))
		return
	}
	d.copies = append(d.copies, step)
}

func (d *dockerfile) addRun(rest string) {
	dir := d.workdir
	for _, command := range commandBreak.Split(rest, -1) {
		words := slices.DeleteFunc(d.words(command), func(w string) bool { return strings.HasPrefix(w, "DEBIAN_FRONTEND=") })
		switch {
		case len(words) == 0:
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
		case arrangesFiles(dir, words):
			d.steps = append(d.steps, fileStep{dir, words})
		default:
			d.skipped = append(d.skipped, "RUN "+strings.Join(strings.Fields(command), " "))
		}
	}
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
