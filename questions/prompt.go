package questions

import (
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode"
	"unicode/utf8"

	"branchflip/internal/clip"
	"branchflip/internal/store"
)

// DefaultTemplate is the text/template of prompts. Its output is the user
// message; a template named "system" in it, if any, gives the system message.
//
//go:embed prompt.tmpl
var DefaultTemplate string

// PlainTemplate has R1-Fuzz's layout: the seed, the stack's code and the question.
//
//go:embed plain.tmpl
var PlainTemplate string

// promptData is what a template sees.
type promptData struct {
	Target, File, Function, Condition string
	Line                              int
	From, To                          string   // "True" or "False"
	Seed, Code, Origins, Definitions  string   // in code fences
	Observed                          []string // sentences
	SeedSize                          int
	Hex                               bool
	Note                              string // what an unusual kind of branch means
}

// promptTemplate knows whether a template shows origins, and so has to have room left for them.
type promptTemplate struct {
	*template.Template
	showsOrigins bool
}

func parseTemplate(text string) (*promptTemplate, error) {
	t, err := template.New("prompt").Parse(store.Text([]byte(text)))
	if err != nil {
		return nil, err
	}
	messages, err := renderPrompt(t, promptData{Seed: "\x00seed", Code: "\x00code", Origins: "\x00origins"})
	if err != nil {
		return nil, err
	}
	shows := func(field string) bool { return strings.Contains(fmt.Sprint(messages), "\x00"+field) }
	if !shows("seed") || !shows("code") {
		return nil, errors.New("it must show {{.Seed}} and {{.Code}}")
	}
	return &promptTemplate{t, shows("origins")}, nil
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

func showSeed(seed []byte) string {
	if IsText(seed) {
		return clip.Fenced("", string(seed))
	}
	var lines []string
	for row := range slices.Chunk(seed, 32) {
		lines = append(lines, hex.EncodeToString(row))
	}
	return clip.Fenced("", strings.Join(lines, "\n"))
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
	case c.kind == armCondition:
		return "The match has to choose that arm, and no earlier one."
	case c.inside != "":
		return fmt.Sprintf("The condition lies inside the macro `%s`.", c.inside)
	}
	return ""
}
