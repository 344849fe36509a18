package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"branchflip/internal/harness/benchmark"
	"branchflip/internal/harness/lookup"
)

// MostRanked bounds a ranking.
const MostRanked = 100

// Missed is a public function that no existing harness runs.
type Missed struct {
	Function benchmark.Function `json:"-"`
	// Signature is as in the source, and File is relative to $SRC.
	Signature string `json:"signature"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	// Reach counts the lines of the functions that it leads to and that never ran, itself included, and
	// Gain those of them that no function before it in the ranking reaches.
	Reach int `json:"reach"`
	Gain  int `json:"gain"`
	// Fuzzers are the existing ones in whose place a harness for it can be linked.
	Fuzzers []string `json:"fuzzers"`
}

// contender is a function that may get a place in the ranking.
type contender struct {
	*node
	reached     []*node // those with uncovered lines
	reach, gain int
	takesFile   bool
}

// priority is halved for a function that takes a file, since its sibling that takes memory fuzzes faster.
func (c *contender) priority() int {
	if c.takesFile {
		return c.gain
	}
	return 2 * c.gain
}

var fileParam = regexp.MustCompile(`\bFILE\b|(?i:\b(file_?(name|path)|path_?name|fd)\b)`)

// Rank returns the functions that want a harness, best first. Each is the one that reaches the most
// uncovered lines beyond those before it, so that ten wrappers of one function do not fill the top.
// The error wraps errors.ErrUnsupported if there is no coverage build.
func (g *Gate) Rank(ctx context.Context) (ranking []Missed, err error) {
	if g.coverage == nil {
		return nil, g.noCoverage
	}
	nodes, err := g.callGraph(ctx)
	if err != nil {
		return nil, err
	}
	tree, err := lookup.Open(ctx, g.coverage.Src)
	if err != nil {
		return nil, err
	}
	var open []*contender
	for _, n := range nodes {
		if c := (&contender{node: n}); n.wantsHarness() {
			c.reached = slices.DeleteFunc(n.closure(), func(m *node) bool { return m.uncovered == 0 })
			c.reach, c.takesFile = uncoveredIn(c.reached, nil), fileParam.MatchString(n.describe().Signature)
			c.gain, open = c.reach, append(open, c)
		}
	}
	taken := map[*node]bool{}
	for len(open) > 0 && len(ranking) < MostRanked && ctx.Err() == nil {
		// A gain can only fall, so the best one is right if counting it again does not change it.
		best := slices.MaxFunc(open, func(a, b *contender) int { return cmp.Or(a.priority()-b.priority(), a.reach-b.reach) })
		if gain := uncoveredIn(best.reached, taken); gain < best.gain {
			best.gain = gain
			continue
		}
		open = slices.DeleteFunc(open, func(c *contender) bool { return c == best })
		f := best.describe()
		if found := tree.Function(ctx, f.SourceName(), f.Signature); found.Hidden != "" || found.Declaration.File == "" {
			continue
		}
		ranking = append(ranking, Missed{f, f.Signature, best.file, best.line, best.reach, best.gain, best.fuzzers})
		for _, n := range best.reached {
			taken[n] = true
		}
	}
	return ranking, ctx.Err()
}

func uncoveredIn(nodes []*node, except map[*node]bool) (lines int) {
	for _, n := range nodes {
		if !except[n] {
			lines += n.uncovered
		}
	}
	return lines
}

// wantsHarness leaves out what has run, what cannot be linked to, and what no input can be given to.
func (n *node) wantsHarness() bool {
	return !n.ran && !n.static && !strings.HasPrefix(n.name, "~") && !strings.HasPrefix(n.name, "operator") && n.symbol != "main" &&
		(n.scope != "" || len(n.describe().Params) > 0) && !strings.Contains(demangle.Filter(n.symbol), "(anonymous namespace)")
}

// Benchmark returns a benchmark file with the first functions of the ranking. A file names one existing
// fuzzer, in whose place the new harnesses are built: the given one, or else the one that links most.
func (g *Gate) Benchmark(ctx context.Context, fuzzer string, limit int) (*benchmark.File, []Missed, error) {
	ranking, err := g.Rank(ctx)
	if err != nil {
		return nil, nil, err
	}
	base, reach := g.Base(), map[string]int{}
	for _, m := range ranking {
		for _, name := range m.Fuzzers {
			if f, _ := base.Fuzzer(name); f.Harness != "" {
				reach[name] += 1 + m.Gain
			}
		}
	}
	if len(ranking) == 0 {
		return nil, nil, fmt.Errorf("the existing harnesses of %s run every public function that they can link: there is nothing to write a harness for", g.project.Name)
	} else if len(reach) == 0 {
		return nil, nil, errNoHarness(ranking[0].Fuzzers[0])
	}
	names := slices.Sorted(maps.Keys(reach))
	if fuzzer = cmp.Or(fuzzer, slices.MaxFunc(names, func(a, b string) int { return reach[a] - reach[b] })); reach[fuzzer] == 0 {
		return nil, nil, errors.New("no missed function can be linked in place of " + fuzzer + ": choose among " + strings.Join(names, ", "))
	}
	f, _ := base.Fuzzer(fuzzer)
	file := &benchmark.File{Language: benchmark.CXX, Project: g.project.Name, TargetName: fuzzer, TargetPath: path.Join("/src", below(base.Src, f.Harness))}
	ranking = slices.DeleteFunc(slices.Clone(ranking), func(m Missed) bool { return !slices.Contains(m.Fuzzers, fuzzer) })
	ranking = ranking[:min(len(ranking), limit)]
	for _, m := range ranking {
		file.Functions = append(file.Functions, m.Function)
	}
	if filepath.Ext(f.Harness) == ".c" {
		file.Language = benchmark.C
	}
	return file, ranking, nil
}
