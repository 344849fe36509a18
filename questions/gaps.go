package questions

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/ctext"
	"branchflip/llvmcov"
)

// A gap is a function that no input has entered, or an outcome that none has had.
type gap struct {
	key    string
	home   *function
	text   string
	weight float64
}

const (
	// gapFatigue is what is left of a gap's weight after a sheet has shown it in vain.
	gapFatigue = 0.2
	// featureLines is the distance in a file beyond which functions belong to different features.
	featureLines = 200
	// mostGapsInFunction keeps a huge function from filling a sheet.
	mostGapsInFunction = 12
)

// Gaps returns a sheet, of about some tokens, of what no input has covered: the functions
// never entered, then the missing outcomes by function. It is "" if there is neither.
// keys identify its entries. Those that earlier sheets have shown, as counted
// by key, make way for others. Other methods wait meanwhile.
func (t *Tracker) Gaps(ctx context.Context, tokens int, shown map[string]int) (sheet string, keys []string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	outcomes, err := t.b.missingOutcomes(ctx)
	if err != nil {
		return "", nil, err
	}
	functions := t.b.unenteredFunctions()
	for _, g := range slices.Concat(functions, outcomes) {
		g.weight *= math.Pow(gapFatigue, float64(shown[g.key]))
	}
	functions = heaviest(functions, tokens*2/3) // shared prefixes save about a quarter of that
	if len(functions) > 0 {
		sheet = "Functions that never ran:\n" + listFunctions(functions) + "\n"
	}
	if outcomes = heaviestByFunction(outcomes, tokens-estimateTokens(sheet)); len(outcomes) > 0 {
		sheet += "Conditions that were reached but never held, by function, each with the message behind it if there is one:\n" + listOutcomes(outcomes)
	}
	for _, g := range slices.Concat(functions, outcomes) {
		keys = append(keys, g.key)
	}
	return strings.TrimSpace(sheet), keys, nil
}

// unenteredFunctions leaves out what the harness cannot call, such as most of a library's API, or else what is not aimed at.
func (b *builder) unenteredFunctions() (gaps []*gap) {
	if b.goals != nil { // which may be out of a question's reach, behind a table
		for _, g := range b.goals {
			if g.Entries(b.survey.total) == 0 && !slices.ContainsFunc(gaps, func(other *gap) bool { return other.home == g.function }) {
				gaps = append(gaps, &gap{key: g.Name, home: g.function, text: g.DisplayName(), weight: 1})
			}
		}
		return gaps
	}
	chances := b.callChances()
	for _, mapped := range b.selected {
		if f := b.tree.function(mapped); f != nil && chances[mapped] > 0 && mapped.Entries(b.survey.total) == 0 {
			gaps = append(gaps, &gap{key: f.Name, home: f, text: f.DisplayName(), weight: chances[mapped] * math.Sqrt(float64(len(f.Branches)))})
		}
	}
	return gaps
}

// callChances guesses of each function how likely it is that some input runs it. That falls with
// each call from the code that has run. For one in a table, it rises with the share of the table that has run.
func (b *builder) callChances() map[*llvmcov.Function]float64 {
	const perCall, inUnusedTable = 0.6, 0.02
	chances := map[*llvmcov.Function]float64{}
	var queue []*llvmcov.Function
	raise := func(f *llvmcov.Function, chance float64) {
		if chance > chances[f] {
			chances[f], queue = chance, append(queue, f)
		}
	}
	for _, f := range b.target.Coverage().Functions {
		if f.Entries(b.survey.total) > 0 || f.IsHarness() {
			raise(f, 1)
		} else if name := shortName(f); wordAt([]byte(name), 0) != name {
			raise(f, inUnusedTable) // C++ calls operators and destructors without naming them
		}
	}
	for _, table := range b.tree.functionTables() {
		share := 0.0
		for _, f := range table {
			share += float64(min(f.Entries(b.survey.total), 1)) / float64(len(table))
		}
		for _, f := range table {
			raise(f, max(share*share, inUnusedTable))
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if f := b.tree.function(queue[0]); f != nil {
			for _, callee := range f.callees() {
				raise(callee.Function, chances[queue[0]]*perCall)
			}
		}
	}
	return chances
}

// functionTables returns the functions whose addresses each declaration at file scope takes.
func (tree *sourceTree) functionTables() (tables [][]*llvmcov.Function) {
	fileScope := map[*file][]byte{}
	for _, mapped := range tree.program.Functions {
		if f := tree.function(mapped); f != nil {
			if fileScope[f.source] == nil {
				fileScope[f.source] = bytes.Clone(f.source.code)
			}
			clear(fileScope[f.source][f.head:f.hi])
		}
	}
	for _, code := range fileScope {
		for declaration := range bytes.SplitSeq(code, []byte(";")) {
			var table []*llvmcov.Function
			for at, word := range ctext.Words(declaration) {
				if byteAt(declaration, skipSpace(declaration, at+len(word))) != '(' {
					table = append(table, tree.byName()[string(word)]...)
				}
			}
			if len(table) > 0 {
				tables = append(tables, table)
			}
		}
	}
	return tables
}

var (
	stringLiteral = regexp.MustCompile(`"[A-Za-z][^"\\]{5,}"`)
	// numberedCase says little, and generated parsers have hundreds.
	numberedCase = regexp.MustCompile(`^case \d\d+$`)
)

func (b *builder) missingOutcomes(ctx context.Context) (gaps []*gap, err error) {
	open, err := b.uncovered(ctx)
	open, _ = b.narrow(open)
	for _, c := range open {
		text := clip.Short(bare(c.condition.text), 90)
		if !c.want && c.condition.kind != expressionCondition || numberedCase.MatchString(text) {
			continue
		} else if !c.want {
			text = negated(text)
		}
		if message := stringLiteral.Find(b.untakenArm(c)); message != nil {
			text += " " + clip.Short(string(message), 50)
		}
		gaps = append(gaps, &gap{key: c.id, home: c.function, text: text, weight: c.priority})
	}
	return gaps, err
}

var plainOperand = regexp.MustCompile(`^!?(?:\w|\.|->)+$`)

func negated(condition string) string {
	if !plainOperand.MatchString(condition) {
		return "!(" + condition + ")"
	}
	return strings.TrimPrefix("!"+condition, "!!")
}

func byWeight(x, y *gap) int {
	return cmp.Or(cmp.Compare(y.weight, x.weight), cmp.Compare(x.key, y.key))
}

// heaviest returns as many of the weightiest gaps as fit in some tokens.
func heaviest(gaps []*gap, tokens int) []*gap {
	slices.SortFunc(gaps, byWeight)
	for i, g := range gaps {
		if tokens -= estimateTokens(g.text) + 1; tokens < 0 {
			return gaps[:i]
		}
	}
	return gaps
}

// heaviestByFunction favours functions with many gaps, since one input can close several of them.
func heaviestByFunction(gaps []*gap, tokens int) (chosen []*gap) {
	slices.SortFunc(gaps, byWeight)
	var groups [][]*gap
	places, weights := map[*function]int{}, map[*function]float64{}
	for _, g := range gaps {
		if _, ok := places[g.home]; !ok {
			places[g.home], groups = len(groups), append(groups, nil)
		}
		group := &groups[places[g.home]]
		if len(*group) < mostGapsInFunction && !slices.ContainsFunc(*group, func(other *gap) bool { return other.text == g.text }) {
			*group = append(*group, g)
			weights[g.home] += g.weight
		}
	}
	worth := func(group []*gap) float64 { return weights[group[0].home] / math.Sqrt(float64(len(group))) }
	slices.SortStableFunc(groups, func(x, y []*gap) int { return cmp.Compare(worth(y), worth(x)) })
	for _, group := range groups {
		for len(chosen) == 0 && len(group) > 1 && estimateTokens(listOutcomes(group)) > tokens {
			group = group[:len(group)-1]
		}
		if tokens -= estimateTokens(listOutcomes(group)); tokens < 0 {
			break
		}
		chosen = append(chosen, group...)
	}
	return chosen
}

// inSourceOrder splits gaps into runs of neighbours, since authors keep the code of a feature together.
func inSourceOrder(gaps []*gap, together func(previous, next *function) bool) (runs [][]*gap) {
	slices.SortStableFunc(gaps, func(x, y *gap) int {
		return cmp.Or(cmp.Compare(x.home.source.path, y.home.source.path), x.home.lo-y.home.lo)
	})
	for i, g := range gaps {
		if i == 0 || !together(gaps[i-1].home, g.home) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], g)
	}
	return runs
}

// listFunctions gives each feature a line, such as "date.c: date_{parse, format}".
func listFunctions(gaps []*gap) string {
	var out strings.Builder
	var source *file
	for _, feature := range inSourceOrder(gaps, func(previous, next *function) bool {
		return previous.source == next.source && next.Body().Start.Line-previous.Body().End.Line < featureLines
	}) {
		if feature[0].home.source != source {
			source = feature[0].home.source
			out.WriteString(path.Base(source.path) + ": ")
		}
		out.WriteString(joinNames(slices.Compact(textsOf(feature))) + "\n")
	}
	return out.String()
}

// joinNames writes the prefix that neighbours share only once.
func joinNames(names []string) string {
	const shortestPrefix = 6
	var parts []string
	for len(names) > 0 {
		prefix, n := names[0], 1
		for ; n < len(names); n++ {
			shared := prefix
			for !strings.HasPrefix(names[n], shared) {
				shared = shared[:len(shared)-1]
			}
			if shared = shared[:strings.LastIndexAny(shared, "_:.")+1]; len(shared) < shortestPrefix || n > 1 && shared != prefix {
				break
			}
			prefix = shared
		}
		part := names[0]
		if n > 1 {
			part = prefix + "{" + strings.ReplaceAll(", "+strings.Join(names[:n], ", "), ", "+prefix, ", ")[2:] + "}"
		}
		parts, names = append(parts, part), names[n:]
	}
	return strings.Join(parts, ", ")
}

func listOutcomes(gaps []*gap) string {
	var out strings.Builder
	for _, run := range inSourceOrder(gaps, func(previous, next *function) bool { return previous == next }) {
		fmt.Fprintf(&out, "%s: %s\n", run[0].home.DisplayName(), strings.Join(textsOf(run), "; "))
	}
	return out.String()
}

func textsOf(gaps []*gap) (texts []string) {
	for _, g := range gaps {
		texts = append(texts, g.text)
	}
	return texts
}
