package gen

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"branchflip/internal/store"
)

//go:embed templates
var embedded embed.FS

const (
	maxTemplateMiB  = 1
	contextTemplate = "context.txt"
	notesTemplate   = "model_notes.txt"
	examplesDir     = "examples/"
)

// Templates are the texts that prompts are made of, by their paths in a template directory.
type Templates map[string]string

// required has the placeholder without which a template would ask for nothing.
var required = map[string]string{
	"problem.txt": "{PROBLEM_CONTENT}", "solution.txt": "{SOLUTION_CONTENT}", "test_to_harness_priming.txt": "{TEST_SOURCE_CODE}",
	"fixer_problem.txt": "{CODE_TO_BE_FIXED}", "feedback_problem.txt": "{CODE_TO_BE_FIXED}", "refine_problem.txt": "{CODE_TO_BE_FIXED}",
}

// LoadTemplates returns the built-in templates with those of a directory, if one is named, in
// their place. It also returns the directory's files that mean nothing to this model.
func LoadTemplates(dir, modelName string) (t Templates, unused []string, _ error) {
	t = Templates{}
	builtin, _ := fs.Sub(embedded, "templates")
	for _, name := range templateFiles(builtin) {
		text, _ := fs.ReadFile(builtin, name)
		t[name] = string(text)
	}
	if dir == "" {
		return t, nil, nil
	}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, nil, fmt.Errorf("the template directory: %w", err)
	}
	ownNotes := "model_notes/" + strings.ToLower(path.Base(modelName)) + ".txt"
	names := templateFiles(os.DirFS(dir))
	for _, name := range names {
		key := strings.ToLower(name)
		if key == ownNotes { // listed after the general notes, which it replaces
			key = notesTemplate
		}
		if _, known := t[key]; !known && exampleLanguage(key) == "" {
			unused = append(unused, name)
			continue
		}
		text, err := store.ReadText(path.Join(dir, name), maxTemplateMiB, "a template")
		if err != nil {
			return nil, nil, err
		} else if err := checkTemplate(key, text); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path.Join(dir, name), err)
		}
		t[key] = text
	}
	if len(unused) == len(names) {
		return nil, nil, fmt.Errorf("%s has no template: name files such as priming.txt and problem.txt, or start from --write-templates", dir)
	}
	return t, unused, nil
}

func templateFiles(dir fs.FS) []string {
	top, _ := fs.Glob(dir, "[^.]*.*")
	below, _ := fs.Glob(dir, "[^.]*/[^.]*.*")
	return append(top, below...)
}

func checkTemplate(name, text string) error {
	switch {
	case !utf8.ValidString(text):
		return errors.New("this is not UTF-8 text: save it in that encoding")
	case !strings.Contains(text, required[name]):
		return fmt.Errorf("the placeholder %s is missing: add it", required[name])
	case exampleLanguage(name) != "" && strings.TrimSpace(text) != "" && !strings.HasPrefix(text, "//"):
		return errors.New("an example's first line must be a // comment with the signature of its function")
	case name == contextTemplate:
		_, err := expandSections(text, (&background{}).values(nil))
		return err
	}
	return nil
}

// exampleLanguage returns the language of a template that is an example, and else "".
func exampleLanguage(name string) string {
	if !strings.HasPrefix(name, examplesDir) || !slices.Contains([]string{".c", ".cc", ".cpp", ".cxx", ".java"}, path.Ext(name)) {
		return ""
	}
	return languageOf(name)
}

func languageOf(source string) string {
	if path.Ext(source) == ".c" {
		return "C"
	} else if path.Ext(source) == ".java" {
		return "Java"
	}
	return "C++"
}

// Write puts the templates into a directory, but replaces no file.
func (t Templates) Write(dir string) error {
	for _, name := range t.names() {
		if _, err := os.Lstat(path.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists already: name a new directory", path.Join(dir, name))
		}
	}
	for name, text := range t {
		if err := store.WriteBytes(path.Join(dir, name), []byte(text)); err != nil {
			return err
		}
	}
	return nil
}

func (t Templates) names() []string { return slices.Sorted(maps.Keys(t)) }

func (t Templates) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", map[string]string(t))))
}

type values map[string]string

var (
	placeholder = regexp.MustCompile(`\{[A-Z_]+\}`)
	emptyBlock  = regexp.MustCompile("```\n(\\{[A-Z_]+\\})\n```\n*")
	ownLine     = regexp.MustCompile(`(?m)^(\{[A-Z_]+\})\n\n`)
)

// fill replaces a template's placeholders, in one pass so that values stay as they are.
// Other braces are left alone. A paragraph or a code block with nothing to hold is dropped.
func (t Templates) fill(name string, v values) string {
	text := t[name]
	for _, holder := range []*regexp.Regexp{emptyBlock, ownLine} {
		text = holder.ReplaceAllStringFunc(text, func(part string) string {
			if value, known := v[strings.Trim(part, "`{}\n")]; known && value == "" {
				return ""
			}
			return part
		})
	}
	return strings.TrimSpace(v.replace(text))
}

func (v values) replace(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string {
		if value, known := v[strings.Trim(name, "{}")]; known {
			return value
		}
		return name
	})
}

var (
	jinjaTag = regexp.MustCompile(`\{\{\s*[a-z_][^{}\n]*\}\}|\{%[^\n]*?%\}\n?`)
	ifTag    = regexp.MustCompile(`^if\s+(\w+)$`)
)

// expandSections fills the context's template. Beside plain placeholders, it reads the part
// of Jinja that OSS-Fuzz-Gen's own has: {{ name }}, {% if name %}, {% else %} and {% endif %}.
func expandSections(text string, v values) (string, error) {
	var out strings.Builder
	var open []bool // whether each enclosing section is shown
	emit := func(part string) {
		if !slices.Contains(open, false) {
			out.WriteString(part)
		}
	}
	end := 0
	for _, at := range jinjaTag.FindAllStringIndex(text, -1) {
		emit(v.replace(text[end:at[0]]))
		tag, last := strings.TrimSpace(text[at[0]:at[1]]), len(open)-1
		words := strings.Trim(tag, "{}%- \t")
		value, known := v[ifTag.ReplaceAllString(words, "$1")]
		switch end = at[1]; {
		case known && ifTag.MatchString(words):
			open = append(open, value != "")
		case known && tag[1] == '{':
			emit(value)
		case words == "else" && last >= 0:
			open[last] = !open[last]
		case words == "endif" && last >= 0:
			if open[last] {
				emit("\n")
			}
			open = open[:last]
		default:
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(v)), func(name string) bool { return name != strings.ToLower(name) })
			return "", fmt.Errorf("line %d: %s is not understood: use only {{ NAME }} and {%% if NAME %%}...{%% endif %%}, with the names %s",
				1+strings.Count(text[:at[0]], "\n"), tag, strings.Join(names, ", "))
		}
	}
	if len(open) > 0 {
		return "", errors.New("an {% if %} lacks its {% endif %}")
	}
	return strings.TrimSpace(out.String() + v.replace(text[end:])), nil
}
