package report

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"branchflip/internal/model"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// perChunk is how many questions share a data file. The page's script has the same number.
const perChunk = 16

// An entry is what is kept in memory of a question: its line in the list, and
// where the rest is.
type entry struct {
	id string
	// These are numbers of the catalog's words.
	target, file, function, condition, want int
	line, tokens                            int
	// These count the samples of an evaluated model.
	answered, inverted int
	// facets are two words to filter by, whose meaning depends on the kind of results.
	facets  [2]string
	at      store.Extent
	replies []store.Extent
	turns   []store.Extent // the replies after which a sample went on
}

// A catalog lists questions, in an order to which new ones are only appended.
type catalog struct {
	entries []*entry
	numbers map[string]int // by id
	// Names repeat, so with a number for each, a list of 100,000 questions takes a few megabytes.
	words       []string
	wordNumbers map[string]int
}

func (c *catalog) word(text string) int {
	n, known := c.wordNumbers[text]
	if !known {
		n, c.words = len(c.words), append(c.words, text)
		c.wordNumbers[text] = n
	}
	return n
}

// add adds a question, or updates one that was made again.
func (c *catalog) add(q *questions.Question, at store.Extent) *entry {
	e := c.find(q.ID)
	if e == nil {
		if c.numbers == nil {
			c.numbers, c.wordNumbers = map[string]int{}, map[string]int{}
		}
		e = new(entry)
		c.numbers[q.ID], c.entries = len(c.entries), append(c.entries, e)
	}
	e.id, e.line, e.tokens, e.at = q.ID, q.Line, q.PromptTokens, at
	e.target, e.file, e.function = c.word(q.Target), c.word(q.File), c.word(q.Function)
	e.condition, e.want = c.word(q.Condition), c.word(strconv.FormatBool(q.Want))
	return e
}

func (c *catalog) find(id string) *entry {
	if n, known := c.numbers[id]; known {
		return c.entries[n]
	}
	return nil
}

// worstFirst orders the statuses of replies. All others are worse still.
var worstFirst = []rewards.Status{rewards.Malformed, rewards.Copied, rewards.Missed, rewards.Reached, rewards.Inverted}

// noteStatus keeps the best status as the first facet.
func (e *entry) noteStatus(status rewards.Status) {
	if e.facets[0] == "" || slices.Index(worstFirst, status) > slices.Index(worstFirst, rewards.Status(e.facets[0])) {
		e.facets[0] = string(status)
	}
}

// readers read again what a catalog's entries stand for. Without replies there is no function for them.
type readers struct {
	question func(*entry) (*questions.Question, error)
	reply    func(store.Extent) (reply, error)
	turn     func(store.Extent) (reply, error)
}

// resources returns the list of questions, and their details.
func (c *catalog) resources(stamp string, facets [2]string, from readers) []resource {
	return []resource{
		{"questions", stamp, 1, func(int) (any, error) { return c.list(facets), nil }},
		{"question", stamp, (len(c.entries) + perChunk - 1) / perChunk, func(i int) (any, error) {
			details, err := collectEach(c.entries[i*perChunk:min((i+1)*perChunk, len(c.entries))], func(e *entry) (*detail, error) { return detailOf(e, from) })
			return map[string]any{"total": len(c.entries), "questions": details}, err
		}},
	}
}

func collectEach[T, U any](items []T, read func(T) (U, error)) (values []U, err error) {
	values = make([]U, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		values[i], err = read(items[i])
	}
	return values, err
}

// list has an array for each column.
func (c *catalog) list(facets [2]string) any {
	names := []string{"target", "file", "function", "condition", "want", "first", "second", "line", "tokens", "replies", "answered", "inverted"}
	ids, columns := make([]string, len(c.entries)), make([][]int, len(names))
	for i := range columns {
		columns[i] = make([]int, len(c.entries))
	}
	for n, e := range c.entries {
		ids[n] = e.id
		for i, value := range []int{e.target, e.file, e.function, e.condition, e.want, c.word(e.facets[0]), c.word(e.facets[1]), e.line, e.tokens, len(e.replies), e.answered, e.inverted} {
			columns[i][n] = value
		}
	}
	list := map[string]any{"facets": facets, "id": ids, "words": append([]string{}, c.words...)}
	for i, name := range names {
		list[name] = columns[i]
	}
	return list
}

// A detail is all that a question's page shows.
type detail struct {
	*questions.Question
	Tokens    int        `json:"tokens"`
	Facets    [2]string  `json:"facets"`
	Seed      *input     `json:"seed"`
	Witness   *input     `json:"witness"`
	Waypoints []waypoint `json:"waypoints"`
	Replies   []reply    `json:"replies"`
	Warnings  warnings   `json:"warnings,omitempty"`
}

type waypoint struct {
	Text string `json:"text"`
	Free bool   `json:"free,omitempty"`
}

func detailOf(e *entry, from readers) (*detail, error) {
	q, err := from.question(e)
	if err != nil {
		return nil, err
	}
	d := &detail{Question: q, Tokens: q.PromptTokens, Facets: e.facets, Waypoints: []waypoint{}}
	truth, err := questions.ParseTruth(q.GroundTruth)
	if err != nil {
		truth, d.Warnings = &questions.Truth{Seed: q.Seed}, warnings{fmt.Sprintf("the ground truth of question %s: %v", q.ID, err)}
	}
	if d.Seed = inputOf(truth.Seed); q.Witness != nil {
		d.Witness = inputOf(q.Witness)
	}
	q.Seed, q.Witness, q.GroundTruth, q.Prompt = nil, nil, "", append([]questions.Message{}, q.Prompt...) // the page has excerpts
	for i := range q.Prompt {
		q.Prompt[i].Content = shorten(q.Prompt[i].Content)
	}
	for _, w := range truth.Waypoints {
		d.Waypoints = append(d.Waypoints, waypoint{rewards.Step{Waypoint: w}.String(), w.Free})
	}
	replies, err := collectEach(e.replies, from.reply)
	turns, turnErr := collectEach(e.turns, from.turn)
	d.Replies = append(replies, turns...)
	return d, errors.Join(err, turnErr)
}

// A reply is a sample of an evaluation or an ask of a campaign.
type reply struct {
	By        string         `json:"by"`
	Status    rewards.Status `json:"status"`
	Outcome   runner.Outcome `json:"outcome"`
	Feedback  string         `json:"feedback"`
	Passed    []bool         `json:"passed"`
	Tokens    int            `json:"tokens,omitempty"`
	Text      string         `json:"text"`
	Reasoning string         `json:"reasoning,omitempty"`
	Answer    *input         `json:"answer"`
	// Program is the answer, if that is one.
	Program string `json:"program,omitempty"`

	Score    *float64 `json:"score,omitempty"`
	Attempt  int      `json:"attempt"`
	Turn     int      `json:"turn,omitempty"`
	Seconds  float64  `json:"seconds,omitempty"`
	Gain     int      `json:"gain,omitempty"`
	Accepted bool     `json:"accepted,omitempty"`
}

// withText adds what the solver said to a reply.
func (r reply) withText(text, reasoning string, usage model.Usage) reply {
	r.Text, r.Reasoning, r.Tokens = shorten(text), shorten(reasoning), usage.CompletionTokens
	data, err := rewards.Extract(text)
	if program, ok := errors.AsType[*rewards.ProgramError](err); ok {
		r.Program = shorten(program.Source)
	} else if err == nil {
		r.Answer = inputOf(data)
	}
	return r
}
