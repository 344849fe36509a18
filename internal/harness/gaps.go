package harness

// What an accepted harness leaves uncovered is of two kinds. Most of it waits for the right input, which is a
// matter for the asks of a campaign. The rest waits for a call that the harness does not make.

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/ctext"
	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/runner"
)

const (
	mostBlockers = 8 // of each kind
	mostSorted   = 200
	mostUncalled = 16
)

// findGaps notes what hides the most code from a harness that has run some lines.
func (t *trial) findGaps(ctx context.Context, own lineSet) error {
	blockers, err := t.findBlockers(ctx)
	if err != nil {
		return err
	}
	nodes, err := t.callGraph(ctx)
	if err != nil {
		return err
	}
	calls, kept := newCallFinder(nodes, own, t.code), map[bool]int{}
	for _, b := range blockers {
		if n := calls.cure(b, func(n *node) bool { return t.isPublic(ctx, n) }); n != nil {
			b.Call = n.describe().Signature
		}
		if kept[b.Call == ""]++; kept[b.Call == ""] <= mostBlockers {
			t.verdict.Blockers = append(t.verdict.Blockers, b)
		}
	}
	covered := maps.Clone(own)
	maps.Copy(covered, t.baseline.covered)
	for _, m := range t.rank(ctx, nodes, covered, mostUncalled, calls.belongs) {
		t.verdict.Uncalled = append(t.verdict.Uncalled, m.Signature)
	}
	return ctx.Err()
}

// findBlockers returns the branches that went only one way, those with the most code behind them first.
func (t *trial) findBlockers(ctx context.Context) (found []Blocker, _ error) {
	sources, names := questions.Sources{Prefix: t.measured.Prefix}, map[string]string{}
	for f, name := range t.library {
		if mapped := f.Files[f.Body().File]; names[mapped] == "" {
			path, _ := sources.Find(mapped)
			names[mapped], sources.Only = name, append(sources.Only, path)
		}
	}
	tracker, err := questions.NewTracker(ctx, t.target, questions.Options{Sources: sources})
	if err != nil {
		// They are only advice, and a build may not have left its sources.
		t.options.Notify.Notef("note: the branches that block %s are not known: %v", t.fuzzer.Name, err)
		return nil, ctx.Err()
	}
	err = runEach(ctx, t.target, t.inputs, func(input []byte, run *runner.Result) {
		if run.Outcome == runner.OK {
			tracker.Add(questions.NewSeed(store.InputName(input), input), run)
		}
	})
	if err != nil {
		return nil, err
	}
	blockers, err := tracker.Blockers(ctx, mostSorted)
	for _, b := range blockers {
		found = append(found, Blocker{File: names[b.File], Line: b.Line, Function: b.Function, Condition: b.Condition, Want: b.Want, Unlocks: b.Unlocks})
	}
	return found, err
}

// A callFinder reads the library and a harness for the calls that would change a condition.
type callFinder struct {
	ran, idle []*node
	// fixed has the functions that the harness calls, by the names of the parameters that it only gives constants.
	fixed map[string]*node
	// types are the classes of the functions that it calls, and the types that they take and return.
	types map[string]bool
}

func newCallFinder(nodes []*node, own lineSet, harness []byte) *callFinder {
	c, code := &callFinder{fixed: map[string]*node{}, types: map[string]bool{}}, ctext.Mask(harness)
	calls := map[string][][]string{}
	for at, word := range ctext.Words(code) {
		if open := len(code) - len(bytes.TrimLeft(code[at+len(word):], " \t\r\n")); open < len(code) && code[open] == '(' {
			calls[string(word)] = append(calls[string(word)], ctext.ParseSignature("f"+string(code[open:ctext.PastBrackets(code, open)]), "f").Params)
		}
	}
	for _, n := range nodes {
		if !n.ranIn(own) {
			c.idle = append(c.idle, n)
			continue
		}
		if c.ran = append(c.ran, n); calls[n.name] == nil || n.static {
			continue
		}
		maps.Copy(c.types, n.types())
		for i, p := range n.describe().Params {
			if !slices.ContainsFunc(calls[n.name], func(args []string) bool { return i < len(args) && !constant.MatchString(args[i]) }) {
				c.fixed[p.Name] = n
			}
		}
	}
	return c
}

var constant = regexp.MustCompile(`^(?:[^a-z]|\b(?:true|false|nullptr|\d\w*)\b)*$`)

// types returns the library's own types in a function's signature, and its class.
func (n *node) types() map[string]bool {
	f := n.describe()
	_, class := ctext.SplitName(n.scope)
	text := class + " " + f.ReturnType
	for _, p := range f.Params {
		text += " " + p.Type
	}
	types := wordsOf([]byte(text))
	maps.DeleteFunc(types, func(word string, _ bool) bool {
		return plainData.MatchString(word) || word == "struct" || word == "enum"
	})
	return types
}

// belongs reports a function that works on what the harness has at hand.
func (c *callFinder) belongs(n *node) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(n.types())), func(name string) bool { return c.types[name] })
}

// cure returns the function that a harness has to call, or to call with other arguments, to get past a blocker.
// It is nil if the condition reads nothing but what the input may change.
func (c *callFinder) cure(b Blocker, public func(*node) bool) *node {
	_, name := ctext.SplitName(b.Function)
	at := slices.IndexFunc(c.ran, func(n *node) bool { return n.name == name && n.file == b.File })
	if at < 0 {
		return nil
	}
	home, condition := c.ran[at], ctext.Mask([]byte(b.Condition))
	params := wordsOf([]byte(home.describe().Signature))
	for at, word := range ctext.Words(condition) {
		name, member, rest := string(word), ctext.IsMember(condition, at), bytes.TrimSpace(condition[at+len(word):])
		switch {
		case slices.ContainsFunc(c.ran, func(n *node) bool { return n.name == name }): // its result decides, not what it is given
			return nil
		case bytes.HasPrefix(rest, []byte("->")) || bytes.HasPrefix(rest, []byte(".")): // its member decides
		case !member && (home.declares(name) || home.valuesOf(name, false) != nil):
		case !member && params[name]:
			if c.fixed[name] != nil {
				return c.fixed[name]
			}
		default:
			if n := c.setter(name, member, public); n != nil {
				return n
			}
		}
	}
	return nil
}

// setter returns a public function that never ran and sets a variable, if the code that ran gives that only one constant.
func (c *callFinder) setter(name string, member bool, public func(*node) bool) *node {
	var values []string
	for _, n := range c.ran {
		values = append(values, n.valuesOf(name, member)...)
	}
	if values = slices.Compact(values); len(values) > 1 || len(values) == 1 && !constant.MatchString(values[0]) {
		return nil
	}
	for _, n := range c.idle {
		if slices.ContainsFunc(n.valuesOf(name, member), func(value string) bool { return !slices.Contains(values, value) }) &&
			(member || !n.declares(name)) && public(n) {
			return n
		}
	}
	return nil
}

var (
	beforeDeclared = regexp.MustCompile(`^\s*(?:\w+[\s*]+)+(?:[^()]*,[\s*]*)?$`)
	afterDeclared  = regexp.MustCompile(`^\s*[;,=[]`)
	notAType       = regexp.MustCompile(`^\s*(?:return|else)\b`)
)

// declares reports a local variable.
func (n *node) declares(name string) bool {
	for at, word := range ctext.Words(n.body) {
		if string(word) != name {
			continue
		}
		before := n.body[bytes.LastIndexAny(n.body[:at], ";{}")+1 : at]
		if beforeDeclared.Match(before) && !notAType.Match(before) && afterDeclared.Match(n.body[at+len(word):]) {
			return true
		}
	}
	return false
}

var (
	assignment = regexp.MustCompile(`^\s*(?:(?:[-+|&^*]|<<|>>)?=([^=;][^;]*)|\+\+|--)`)
	addressOf  = regexp.MustCompile(`[(,]\s*&[\w.>(-]*$`)
)

// valuesOf returns what a function assigns to a variable or to a member. A step up or down, or a call that gets its address, gives the name itself.
func (n *node) valuesOf(name string, member bool) (values []string) {
	if !bytes.Contains(n.body, []byte(name)) {
		return nil
	}
	for at, word := range ctext.Words(n.body) {
		if string(word) != name || ctext.IsMember(n.body, at) != member {
			continue
		}
		if m := assignment.FindSubmatch(n.body[at+len(word):]); m != nil && m[1] != nil {
			values = append(values, strings.TrimSpace(string(m[1])))
		} else if m != nil || addressOf.Match(n.body[max(0, at-80):at]) {
			values = append(values, name)
		}
	}
	return values
}
