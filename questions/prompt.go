package questions

import (
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode"
	"unicode/utf8"

	"branchflip/internal/store"
)

// DefaultTemplate is the text/template of prompts. Its output is the user
// message; a template named "system" in it, if any, gives the system message.
//
//go:embed prompt.tmpl
var DefaultTemplate string

// promptData is what a template sees.
type promptData struct {
	Target, File, Function, Condition string
	Line                              int
	From, To                          string // "True" or "False"
	Seed, Code, Definitions           string // in code fences
	SeedSize                          int
	Hex                               bool
	Note                              string // what an unusual kind of branch means
}

func parseTemplate(text string) (*template.Template, error) {
	t, err := template.New("prompt").Parse(store.Text([]byte(text)))
	if err != nil {
		return nil, err
	}
	messages, err := renderPrompt(t, promptData{Seed: "\x00seed", Code: "\x00code"})
	if err != nil {
		return nil, err
	}
	if all := fmt.Sprint(messages); !strings.Contains(all, "\x00seed") || !strings.Contains(all, "\x00code") {
		return nil, errors.New("it must show {{.Seed}} and {{.Code}}")
	}
	return t, nil
}

func renderPrompt(t *template.Template, data promptData) (messages []Message, err error) {
	for _, part := range []struct {
		role string
		t    *template.Template
	}{{"system", t.Lookup("system")}, {"user", t}} {
		if part.t == nil {
			continue
		}
		var out strings.Builder
		if err := part.t.Execute(&out, data); err != nil {
			return nil, err
		}
		messages = append(messages, Message{part.role, strings.TrimSpace(out.String())})
	}
	return messages, nil
}

// chatMarkup would end an answer, or a turn of the conversation, if it were shown as text.
var chatMarkup = regexp.MustCompile(`(?i)</?(?:answer|think)\b|<\|\w+\|>`)

// IsText reports whether an input can be shown and answered as it is. Others
// are written in hexadecimal.
func IsText(input []byte) bool {
	return utf8.Valid(input) && !chatMarkup.Match(input) && !strings.HasPrefix(strings.TrimSpace(string(input)), "```") &&
		!strings.ContainsFunc(string(input), func(r rune) bool { return !unicode.IsGraphic(r) && !strings.ContainsRune("\t\n\r", r) })
}

// fenced puts text in a code fence that nothing in the text can close.
func fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + text + "\n" + fence
}

func showSeed(seed []byte) string {
	if IsText(seed) {
		return fenced("", string(seed))
	}
	var lines []string
	for row := range slices.Chunk(seed, 32) {
		lines = append(lines, hex.EncodeToString(row))
	}
	return fenced("", strings.Join(lines, "\n"))
}

// marker returns the comment above the branch, in R1-Fuzz's words.
func marker(condition string, want bool) string {
	state := "IS TAKEN (TRUE)"
	if want {
		state = "IS NOT TAKEN (FALSE)"
	}
	return fmt.Sprintf("// THE BRANCH CONDITION `%s` IN THE FOLLOWING LINE %s:", condition, state)
}

func (c condition) note(want bool) string {
	switch {
	case c.kind == caseCondition && want:
		return "The switch has to jump to that label itself; falling through to it does not count."
	case c.kind == caseCondition:
		return "The switch has to run and jump somewhere else."
	case c.inside != "":
		return fmt.Sprintf("The condition lies inside the macro `%s`.", c.inside)
	}
	return ""
}

// frame is a function on the stack, and the offset in it that leads on.
type frame struct {
	name   string
	source *function // nil if its source is missing
	focus  int
	common bool // junk gets here too
}

// sliceKey names a rendered slice. Questions from one seed share their outer frames.
type sliceKey struct {
	source *function
	focus  int
	level  detail
}

type renderedSlice struct {
	text   string
	tokens int
}

// prompter renders the prompts of one seed.
type prompter struct {
	template *template.Template
	budget   int
	counters []uint64
	slices   map[sliceKey]renderedSlice
}

func (p *prompter) slice(fr frame, level detail, marker string) renderedSlice {
	if fr.source == nil || level == nameOnly {
		return renderedSlice{"", estimateTokens(fr.name) + 2}
	}
	key := sliceKey{fr.source, fr.focus, level}
	s, ok := p.slices[key]
	if !ok || marker != "" {
		s.text = "// " + path.Base(fr.source.source.path) + "\n" + fr.source.slice(p.counters, fr.focus, level, marker)
		if s.tokens = estimateTokens(s.text) + 1; marker == "" {
			p.slices[key] = s
		}
	}
	return s
}

// render fills in a question's prompt, with as much detail as the budget allows.
// It reports false if even the barest prompt is too long.
func (p *prompter) render(q *Question, c condition, frames []frame) (bool, error) {
	words := map[bool]string{true: "True", false: "False"}
	data := promptData{
		Target: q.Target, File: path.Base(q.File), Function: q.Function, Line: q.Line, Condition: q.Condition,
		From: words[!q.Want], To: words[q.Want], Note: c.note(q.Want),
		Seed: showSeed(q.Seed), SeedSize: len(q.Seed), Hex: !IsText(q.Seed),
	}
	language, last := "cpp", len(frames)-1
	if path.Ext(q.File) == ".c" {
		language = "c"
	}
	shown := make([]renderedSlice, len(frames))
	levels := initialLevels(frames)
	show := func(i int) {
		mark := ""
		if i == last {
			mark = marker(q.Condition, q.Want)
		}
		shown[i] = p.slice(frames[i], levels[i], mark)
	}
	for i := range frames {
		show(i)
	}

	definitions, names := q.Definitions, len(frames)
	for steps := reductions(len(frames)); ; {
		data.Code, data.Definitions = fenced(language, joinSlices(frames, shown, names)), ""
		if len(definitions) > 0 {
			data.Definitions = fenced(language, strings.Join(definitions, "\n"))
		}
		var err error
		if q.Prompt, err = renderPrompt(p.template, data); err != nil {
			return false, err
		}
		q.PromptTokens = EstimateTokens(q.Prompt)
		excess := q.PromptTokens - p.budget
		switch {
		case excess <= 0:
			return true, nil
		case len(steps) > 0:
			for ; len(steps) > 0 && excess > 0; steps = steps[1:] {
				if i, level := steps[0].frame, steps[0].level; levels[i] > level {
					excess -= shown[i].tokens
					levels[i] = level
					show(i)
					excess += shown[i].tokens
				}
			}
		case names > 0:
			names /= 2
		case len(definitions) > 0:
			definitions = definitions[:len(definitions)-1]
		default:
			return false, nil
		}
	}
}

// initialLevels shows most of the innermost frames, little of the outer ones that
// any input passes, and a recursive call once.
func initialLevels(frames []frame) []detail {
	levels := make([]detail, len(frames))
	for i, fr := range frames {
		switch {
		case slices.Contains(frames[i+1:], fr):
			levels[i] = nameOnly
		case i >= len(frames)-2 || i == 0:
			levels[i] = executedCode
		case fr.common && i < len(frames)-4:
			levels[i] = pathOnly
		default:
			levels[i] = relevantCode
		}
	}
	return levels
}

type reduction struct {
	frame int
	level detail
}

// reductions lists the ways to shorten a prompt, the least harmful first: outer
// frames lose their detail before inner ones do.
func reductions(frames int) (steps []reduction) {
	near := max(frames-3, 0)
	lower := func(from, to int, level detail) {
		for i := from; i < to; i++ {
			steps = append(steps, reduction{i, level})
		}
	}
	lower(0, near, relevantCode)
	lower(0, near, pathOnly)
	lower(near, frames-1, relevantCode)
	lower(1, near, nameOnly)
	lower(near, frames-1, pathOnly)
	lower(frames-1, frames, relevantCode)
	lower(0, frames-1, nameOnly)
	lower(frames-1, frames, pathOnly)
	return steps
}

// joinSlices puts frames without code on one line, with at most some names.
func joinSlices(frames []frame, shown []renderedSlice, mostNames int) string {
	var parts, names []string
	for i, s := range shown {
		if s.text == "" {
			names = append(names, frames[i].name)
			continue
		}
		if len(names) > 0 {
			if names = slices.Compact(names); len(names) > mostNames {
				names = append([]string{"..."}, names[len(names)-mostNames:]...)
			}
			parts, names = append(parts, omitted+" // calls through "+strings.Join(names, " > ")+"\n"), nil
		}
		parts = append(parts, s.text)
	}
	return strings.TrimSuffix(strings.Join(parts, "\n"), "\n")
}
