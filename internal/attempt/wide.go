package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/model"
	"branchflip/internal/python"
	"branchflip/questions"
	"branchflip/rewards"
)

// A Wide is a kind of ask that is about no one branch, and whose reply gives many inputs.
type Wide struct {
	Name string
	// Sampled reports that a reply is a Python program, which gives new inputs for any number of rounds.
	Sampled bool

	// FollowsAim reports that it asks only for the code that a campaign is aimed at.
	FollowsAim bool
	// write adds to the start that all prompts share. It adds nothing if there is nothing to ask.
	write  func(ctx context.Context, s Subject, r *Request) error
	decode func(ctx context.Context, reply string, round, maxInput int, hasPython bool) (Inputs, error)
	// amount words how much fills some tokens. Models keep to a count better than to a length.
	amount func(tokens int) string
	// shortest is the least output limit that is worth a request.
	shortest int
}

// BranchName is the kind of a [Branch].
const BranchName = "branch"

// Wides has the other kinds by name, and Kinds has the names of all, in the order of their first tries.
var Wides, Kinds = register(seeds, gaps, generator)

func register(kinds ...*Wide) (byName map[string]*Wide, names []string) {
	byName = map[string]*Wide{}
	for _, kind := range kinds {
		byName[kind.Name], names = kind, append(names, kind.Name)
	}
	return byName, append(names, BranchName)
}

// A Subject is what a wide ask may tell of a target.
type Subject struct {
	Target  string
	Tracker *questions.Tracker
	// PromptTokens bounds a prompt, as for a question.
	PromptTokens int
	// Python reports that answers may be programs.
	Python bool
	// Asked counts the earlier requests of the kind, and Shown how many of any kind have shown each gap.
	Asked int
	Shown map[string]int
	// Last is the latest reply of a Sampled kind and what came of it, or nil.
	Last *Turn
}

// A Request is a wide ask that is ready to be sent.
type Request struct {
	// Gaps has the keys of those that it shows.
	Gaps []string

	kind     *Wide
	overview questions.Overview
	sections []section
}

// A section is a part of a prompt. Only its body is ever shortened, from the end.
type section struct{ text, body string }

const wideSystem = "You write test inputs for a fuzzer. The aim is to run as much as possible of the program's code that no input has run yet."

// Prepare returns the next request, or nil if there is nothing to ask.
// What changes least comes first in it, so that servers can cache that.
func (w *Wide) Prepare(ctx context.Context, s Subject) (r *Request, err error) {
	r = &Request{kind: w}
	if r.overview, err = s.Tracker.Overview(); err != nil {
		return nil, err
	}
	files := r.overview.Files
	r.say("The program is `%s`. Its main source files are %s.", s.Target, strings.Join(files[:min(len(files), 8)], ", "))
	r.show("It takes an input like this:", r.overview.Harness)
	shared := len(r.sections)
	if err := w.write(ctx, s, r); err != nil || len(r.sections) == shared {
		return nil, err
	}
	return r, nil
}

func (r *Request) say(format string, args ...any) {
	r.sections = append(r.sections, section{text: fmt.Sprintf(format, args...)})
}

// show adds a body below its title, unless it is empty.
func (r *Request) show(title, body string) {
	if body != "" {
		r.sections = append(r.sections, section{title + "\n", body})
	}
}

// showSamples shows n inputs, other ones for each turn. A fuzzer garbles
// text, so those that are still readable come first.
func (r *Request) showSamples(n, turn int) {
	var text, all []string
	for _, sample := range r.overview.Samples {
		if all = append(all, rewards.Format(sample)); questions.IsText(sample) {
			text = append(text, all[len(all)-1])
		}
	}
	if len(text) > len(all)/8 {
		all = text
	}
	var shown []string
	for i := range min(n, len(all)) {
		shown = append(shown, all[(turn*n+i)%len(all)])
	}
	r.show("Some of the inputs so far, which need not be valid:", strings.Join(shown, "\n"))
}

// room returns how many tokens the prompt has left, but enough to be of use.
func (r *Request) room(s Subject) int {
	const ending, least = 80, 200
	return max(least, cmp.Or(s.PromptTokens, questions.DefaultMaxPromptTokens)-questions.EstimateTokens(r.prompt(1, 0))-ending)
}

const (
	// wideLimit is the output limit, unless the user has set one. Most of it is room for a model to reason.
	wideLimit = 8192
	// wideReply is the length that is asked for. Longer replies would make the choice of a kind too coarse.
	wideReply = 3000
)

// prompt keeps a share of each body.
func (r *Request) prompt(share float64, limit int) []model.Message {
	var parts []string
	for _, s := range r.sections {
		parts = append(parts, s.text+clip.Short(s.body, max(int(share*float64(len(s.body))), 400)))
	}
	tokens := min(wideReply, limit*3/4)
	parts = append(parts, fmt.Sprintf("Write %s, in about %d tokens, and explain nothing.", r.kind.amount(tokens), tokens))
	return []model.Message{{Role: "system", Content: wideSystem}, {Role: "user", Content: strings.Join(parts, "\n\n")}}
}

// sizes are the ever smaller shares of the prompt and of the output limit. The client
// reserves the most that a request can take, so without them the end of a budget would stay unspent.
var sizes = []struct{ prompt, limit float64 }{{1, 1}, {1, 0.5}, {0.7, 0.4}, {0.5, 0.3}, {0.3, 0.2}, {0.15, 0.1}}

// Ask gets a language model's reply. It asks for less until the request fits the
// model's context and what is left of the budget. [Triage] sorts its error.
func (r *Request) Ask(ctx context.Context, s *Solver) (reply model.Reply, err error) {
	full := cmp.Or(s.maxTokens, wideLimit)
	for _, size := range sizes {
		limit := max(int(size.limit*float64(full)), min(full, r.kind.shortest))
		reply, err = s.client.CompleteUpTo(ctx, r.prompt(size.prompt, limit), limit)
		if !errors.Is(err, model.ErrTooLong) && !errors.Is(err, model.ErrBudget) {
			break
		}
	}
	return reply, err
}

// Inputs are what a reply gives in one round.
type Inputs struct {
	Data [][]byte
	// Problem says why some or all are missing, in words for the model.
	Problem string
	// Program is the source of a generator.
	Program string
}

// add takes a program's result, or the first problem.
func (i *Inputs) add(result python.Result) {
	if i.Problem = cmp.Or(i.Problem, result.Fault); result.Fault == "" {
		i.Data = append(i.Data, result.Output)
	}
}

// Decode returns a reply's inputs of up to maxInput bytes. Rounds count from 0, and only a Sampled kind
// has more than one. An error is ours, and never the reply's.
func (w *Wide) Decode(ctx context.Context, reply model.Reply, round, maxInput int, hasPython bool) (Inputs, error) {
	inputs, err := w.decode(ctx, reply.Text, round, maxInput, hasPython)
	if reply.Truncated && len(inputs.Data) == 0 {
		inputs.Problem = "the reply reached the output limit before the end of an answer"
	}
	return inputs, err
}
