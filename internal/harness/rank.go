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
func (g *Gate) Rank(ctx context.Context) ([]Missed, error) {
	return g.rankOf(ctx, nil)
}

func (g *Gate) rankOf(ctx context.Context, wanted func(benchmark.Function) bool) ([]Missed, error) {
	if g.coverage == nil {
		return nil, g.noCoverage
	} else if IsJava(g.coverage) {
		return nil, errJavaRanking
	}
	nodes, err := g.callGraph(ctx)
	if err != nil {
		return nil, err
	} else if len(nodes) == 0 {
		return nil, fmt.Errorf("the coverage build links no function of %s, so there is nothing to rank: %s", g.project.Name,
			cmp.Or(strings.Join(g.coverage.Notes, "; "), "compile the library from its sources with $CC and $CFLAGS"))
	}
	return g.rank(ctx, nodes, g.baseline.covered, MostRanked, func(n *node) bool { return wanted == nil || wanted(n.describe()) }), ctx.Err()
}

// rank returns the best of the wanted functions that have none of some covered lines.
func (g *Gate) rank(ctx context.Context, nodes []*node, covered lineSet, most int, wanted func(*node) bool) (ranking []Missed) {
	ran := map[*node]bool{} // what such a function has left is a matter for seeds
	for _, n := range nodes {
		ran[n] = n.ranIn(covered)
	}
	var open []*contender
	for _, n := range nodes {
		if c := (&contender{node: n}); !ran[n] && n.wantsHarness() && wanted(n) {
			c.reached = slices.DeleteFunc(n.closure(), func(m *node) bool { return ran[m] })
			c.reach, c.takesFile = uncoveredIn(c.reached, nil), fileParam.MatchString(n.describe().Signature)
			c.gain, open = c.reach, append(open, c)
		}
	}
	taken := map[*node]bool{}
	for len(open) > 0 && len(ranking) < most && ctx.Err() == nil {
		// A gain can only fall, so the best one is right if counting it again does not change it.
		best := slices.MaxFunc(open, func(a, b *contender) int { return cmp.Or(a.priority()-b.priority(), a.reach-b.reach) })
		if gain := uncoveredIn(best.reached, taken); gain < best.gain {
			best.gain = gain
			continue
		}
		if open = slices.DeleteFunc(open, func(c *contender) bool { return c == best }); !g.isPublic(ctx, best.node) {
			continue
		}
		f := best.describe()
		ranking = append(ranking, Missed{f, f.Signature, best.file, best.line, best.reach, best.gain, best.fuzzers})
		for _, n := range best.reached {
			taken[n] = true
		}
	}
	return ranking
}

func uncoveredIn(nodes []*node, except map[*node]bool) (lines int) {
	for _, n := range nodes {
		if !except[n] {
			lines += len(n.lines)
		}
	}
	return lines
}

// wantsHarness leaves out what cannot be linked to, and what no input can be given to.
func (n *node) wantsHarness() bool {
	return !n.static && !strings.HasPrefix(n.name, "~") && !strings.HasPrefix(n.name, "operator") && n.symbol != "main" &&
		(n.scope != "" || len(n.describe().Params) > 0) && !strings.Contains(demangle.Filter(n.symbol), "(anonymous namespace)")
}

// ErrNothingMissed is the error for a ranking without a function.
var ErrNothingMissed = errors.New("there is nothing to write a harness for")

// Benchmark returns a benchmark file with the first functions of the ranking, or of those that are wanted if that is not nil.
// A file names one existing fuzzer, in whose place the new harnesses are built: the given one, or else the one that links most.
func (g *Gate) Benchmark(ctx context.Context, fuzzer string, limit int, wanted func(benchmark.Function) bool) (*benchmark.File, []Missed, error) {
	ranking, err := g.rankOf(ctx, wanted)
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
		return nil, nil, fmt.Errorf("the existing harnesses of %s run every public function that they can link: %w", g.project.Name, ErrNothingMissed)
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
