package project

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/runner"
)

// QuestionMaker makes the questions of a project's targets.
type QuestionMaker struct {
	questions.Options
	// TemplatePath names the prompt template, unless it is the built-in one.
	TemplatePath string
	Aim          Aim
	// Done, if set, is told of each target's questions, or of nil if they could not be made.
	Done func(target string, set *questions.Set)
}

// Make makes a target's questions from its corpus. opened is the target, started.
func (m *QuestionMaker) Make(ctx context.Context, opened *runner.Target, target Target) (_ *questions.Set, err error) {
	if m.MaxPromptTokens < 0 || m.Limit < 0 {
		return nil, Usagef("--limit and --max-prompt-tokens cannot be negative")
	}
	if m.Template, err = ReadTemplate(m.TemplatePath); err != nil {
		return nil, err
	}
	corpus, err := target.OpenCorpus()
	if err != nil {
		return nil, err
	}
	defer corpus.Close()
	options := m.Options
	options.Sources = target.Sources()
	if options.Aim, err = m.Aim.For(ctx, target); err != nil {
		return nil, err
	}
	set, err := questions.Build(ctx, opened, corpus.Seeds, options)
	if m.Done != nil {
		m.Done(target.Name, set)
	}
	if errors.Is(err, questions.ErrTemplate) {
		err = fmt.Errorf("%s: %w", m.TemplatePath, err)
	}
	return set, err
}

// With starts the one selected target, makes its questions, and closes both once use has returned.
func (m *QuestionMaker) With(ctx context.Context, selection *Selection, use func(*runner.Target, *questions.Set) error) error {
	target, err := selection.One()
	if err != nil {
		return err
	}
	opened, err := selection.Open(ctx, target)
	if err != nil {
		return err
	}
	defer opened.Close()
	set, err := m.Make(ctx, opened, target)
	if err != nil {
		return err
	}
	defer set.Close()
	return use(opened, set)
}

// Record returns the options for a manifest.
func (m *QuestionMaker) Record() map[string]any {
	record := map[string]any{
		"max_seeds": m.MaxSeeds, "limit": m.Limit, "all": m.All, "max_prompt_tokens": m.MaxPromptTokens, "max_per_function": m.MaxPerFunction,
		"template_sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(cmp.Or(m.Template, questions.DefaultTemplate)))),
	}
	if !m.Aim.IsZero() {
		record["aim"] = m.Aim
	}
	return record
}

// ReadTemplate returns "", which stands for the built-in template, only if path is "".
// The path "plain" names the other template that is built in.
func ReadTemplate(path string) (string, error) {
	switch path {
	case "":
		return "", nil
	case "plain":
		return questions.PlainTemplate, nil
	}
	text, err := store.Read(path, 1, "a template")
	return cmp.Or(string(text), " "), err
}
