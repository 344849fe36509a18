package questions

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/clip"
)

// prompter renders the prompts of one seed.
type prompter struct {
	template   *promptTemplate
	budget     int
	counters   []uint64
	slices     map[sliceKey]renderedSlice
	origins    origins
	fuzzTarget string
}

func (b *builder) newPrompter(counters []uint64) *prompter {
	return &prompter{b.template, b.options.MaxPromptTokens, counters, map[sliceKey]renderedSlice{}, origins{builder: b, counters: counters, nodes: map[lead]*node{}}, b.fuzzTarget()}
}

// layout is a prompt in the making.
type layout struct {
	*prompter
	q           *Question
	data        promptData
	frames      []frame
	shown       []renderedSlice // by frame
	mostNames   int             // in a line of frames without code
	definitions []string
}

// render fills in a question's prompt: first the stack, then, while the budget lasts, what else
// may decide the branch. It reports false if even the barest prompt is too long.
func (p *prompter) render(q *Question, c *candidate, frames []frame, seen observations) (bool, error) {
	words := map[bool]string{true: "True", false: "False"}
	l := layout{prompter: p, q: q, frames: frames, mostNames: len(frames), definitions: q.Definitions, data: promptData{
		Target: q.Target, File: path.Base(q.File), Function: q.Function, Line: q.Line, Condition: q.Condition,
		From: words[!q.Want], To: words[q.Want], Note: strings.TrimSpace(c.condition.note(q.Want) + " " + frames[0].inputNote), Observed: seen.sentences,
		Seed: showSeed(q.Seed), SeedSize: len(q.Seed), Hex: !IsText(q.Seed),
	}}
	if fits, err := l.fitStack(); err != nil || !fits || !p.template.showsOrigins {
		return fits, err
	}
	return true, l.addOrigins(p.origins.start(c, frames, seen.checks))
}

// fill renders the template with some slices of the stack's functions and of others, and returns by how many tokens that is too long.
func (l *layout) fill(shown []renderedSlice, others, definitions []string) (excess int, err error) {
	data, language := l.data, languageOf(l.q.File).fence
	data.Code = clip.Fenced(language, l.fuzzTarget+joinSlices(l.frames, shown, l.mostNames))
	if len(others) > 0 {
		data.Origins = clip.Fenced(language, strings.TrimSuffix(strings.Join(others, "\n"), "\n"))
	}
	if len(definitions) > 0 {
		data.Definitions = clip.Fenced(language, strings.Join(definitions, "\n"))
	}
	l.q.Prompt, err = renderPrompt(l.template.Template, data)
	l.q.PromptTokens = EstimateTokens(l.q.Prompt)
	return l.q.PromptTokens - l.budget, err
}

// frame is a function on the stack, and the offset in it that leads on.
type frame struct {
	name   string
	source *function // nil if its source is missing
	focus  int
	common bool // junk gets here too
	// inputNote tells how a harness splits its input.
	inputNote string
}

// sliceKey names a rendered slice. Questions from one seed share their outer frames.
type sliceKey struct {
	source *function
	focus  int
	level  detail
}

type renderedSlice struct {
	slicer *slicer // nil if only the name is shown
	text   string
	tokens int
}

// markerOf returns the marker that goes into a frame, or "".
func (l *layout) markerOf(frame int) string {
	if frame != len(l.frames)-1 {
		return ""
	}
	return marker(l.q.Condition, l.q.Want)
}

func (l *layout) slice(i int, level detail) renderedSlice {
	fr, marker := l.frames[i], l.markerOf(i)
	if fr.source == nil || level == nameOnly {
		return renderedSlice{tokens: estimateTokens(fr.name) + 2}
	}
	key := sliceKey{fr.source, fr.focus, level}
	s, ok := l.slices[key]
	if !ok || marker != "" {
		s.slicer = newSlicer(fr.source, l.counters, fr.focus)
		s.slicer.choose(level, marker != "")
		s.text = s.slicer.render(marker)
		if s.tokens = estimateTokens(s.text) + 1; marker == "" {
			l.slices[key] = s
		}
	}
	return s
}

// fitStack shows the stack with as much detail as the budget allows. Unless that would
// cost the first or the last function its detail, it leaves room for origins.
func (l *layout) fitStack() (bool, error) {
	levels := initialLevels(l.frames)
	for i, level := range levels {
		l.shown = append(l.shown, l.slice(i, level))
	}
	mild, harsh := reductions(len(l.frames))
	for {
		excess, err := l.fill(l.shown, nil, l.definitions)
		steps := &harsh
		if len(mild) > 0 {
			if steps = &mild; l.template.showsOrigins {
				excess += l.budget * 3 / 5
			}
		}
		switch {
		case err != nil || excess <= 0:
			return true, err
		case len(*steps) > 0:
			for ; len(*steps) > 0 && excess > 0; *steps = (*steps)[1:] {
				if i, level := (*steps)[0].frame, (*steps)[0].level; levels[i] > level {
					excess -= l.shown[i].tokens
					levels[i], l.shown[i] = level, l.slice(i, level)
					excess += l.shown[i].tokens
				}
			}
		case len(l.data.Observed) > 0:
			l.data.Observed = l.data.Observed[:len(l.data.Observed)-1]
		case l.mostNames > 0:
			l.mostNames /= 2
		case len(l.definitions) > 0:
			l.definitions = l.definitions[:len(l.definitions)-1]
		default:
			return false, nil
		}
	}
}

// initialLevels shows most of the innermost frames, little of the outer ones that
// any input passes, and a recursive call once, and of a mere go-between its name.
func initialLevels(frames []frame) []detail {
	levels := make([]detail, len(frames))
	for i, fr := range frames {
		switch {
		case slices.Contains(frames[i+1:], fr), 0 < i && i < len(frames)-1 && fr.onlyPassesOn():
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
// frames lose their detail before inner ones do. Only the harsh ones touch the entry point and the innermost.
func reductions(frames int) (mild, harsh []reduction) {
	var steps []reduction
	near := max(frames-3, 0)
	lower := func(from, to int, level detail) {
		for i := from; i < to; i++ {
			steps = append(steps, reduction{i, level})
		}
	}
	lower(1, near, relevantCode)
	lower(1, near, pathOnly)
	lower(max(near, 1), frames-1, relevantCode)
	lower(1, near, nameOnly)
	lower(max(near, 1), frames-1, pathOnly)
	mild, steps = steps, nil
	lower(0, frames-1, relevantCode)
	lower(0, frames-1, pathOnly)
	lower(frames-1, frames, relevantCode)
	lower(0, frames-1, nameOnly)
	lower(frames-1, frames, pathOnly)
	return mild, steps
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

var plainCall = regexp.MustCompile(`^(?:return\s+|\(void\)\s*)?[\w:]+\((?:\s*[a-z_]\w*\s*,?)*\);$`)

// onlyPassesOn reports a function that does nothing before it hands plain names to the next one.
func (fr frame) onlyPassesOn() bool {
	if fr.source == nil {
		return false
	}
	f := fr.source
	call, body := f.statementAt(fr.focus), f.statements()
	acts := func(st *statement) bool { return !st.silent && !f.isBareDeclaration(st) }
	return call.parent == body && !slices.ContainsFunc(body.inner[:slices.Index(body.inner, call)], acts) && plainCall.Match(f.code(call.lo, call.hi))
}
