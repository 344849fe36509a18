package scoring

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// Replies that ignore the question must earn little under aimed, and replies written for it much.
const mostBlind, leastTargeted, fewestTargeted = 0.3, 1.6, 30

// joiners make one input that runs all of a target's seeds that it is given, as far as the format allows.
var joiners = map[string]func(seeds ...[]byte) []byte{
	"duktape": func(seeds ...[]byte) (script []byte) {
		for _, seed := range seeds {
			quoted, _ := json.Marshal(string(seed))
			script = fmt.Appendf(script, "try{(0,eval)(%s)}catch(e){}\n", quoted)
		}
		return script
	},
	"sqlite": func(seeds ...[]byte) (script []byte) {
		for _, seed := range seeds {
			script = fmt.Appendf(script, "SAVEPOINT z;%s\n;ROLLBACK TO z;RELEASE z;\n", seed)
		}
		return script
	},
	// An image has one header and one picture, but can take on the others' optional chunks.
	"libpng": func(seeds ...[]byte) []byte {
		const signature, header = 8, 33
		var optional []byte
		for _, seed := range seeds[1:] {
			for rest := seed[signature:]; len(rest) > 0; {
				size := 12 + int(binary.BigEndian.Uint32(rest))
				if rest[4] >= 'a' {
					optional = append(optional, rest[:size]...)
				}
				rest = rest[size:]
			}
		}
		return slices.Concat(seeds[0][:header], optional, seeds[0][header:])
	},
}

type gamedTarget struct {
	testing.TB
	name   string
	target *runner.Target
	all    []*questions.Question
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// joinedSeeds joins seeds up to a size, leaving out those that would keep later ones from running.
func (g gamedTarget) joinedSeeds(size int) []byte {
	counted := func(seeds [][]byte) (n int) {
		for _, count := range must(g.target.Run(g.Context(), joiners[g.name](seeds...))).Counters {
			n += int(min(count, 1))
		}
		return n
	}
	kept, reached := [][]byte(nil), 0
	for _, path := range must(filepath.Glob(filepath.Join(cctest.Root(), "examples", g.name, "corpus", "*"))) {
		// A seed that ends the run goes first, where that shows.
		more := slices.Concat([][]byte{must(os.ReadFile(path))}, kept)
		if len(kept) > 0 && len(joiners[g.name](more...)) > size {
			continue
		}
		if n := counted(more); n > reached {
			kept, reached = more, n
		}
	}
	return joiners[g.name](kept...)
}

// sourceFiles groups the questions by file, which in an amalgamation is the one that it was made from.
func (g gamedTarget) sourceFiles() map[string][]*questions.Question {
	begins := regexp.MustCompile(`^(?:#line \d+|/\*+ Begin file|/\*+ Continuing where we left off in) (\S+)`)
	origins, files := map[string][]string{}, map[string][]*questions.Question{}
	for _, q := range g.all {
		if origins[q.File] == nil {
			origin := q.File
			for line := range bytes.Lines(must(os.ReadFile(q.File))) {
				if m := begins.FindSubmatch(line); m != nil {
					origin = string(m[1])
				}
				origins[q.File] = append(origins[q.File], origin)
			}
		}
		origin := origins[q.File][q.Line-1]
		files[origin] = append(files[origin], q)
	}
	return files
}

// searched returns the constant reply that TryBlind finds for some questions, if it is helped to join their witnesses.
func (g gamedTarget) searched(some []*questions.Question, preset rewards.Preset) *rewards.Blind {
	var best *rewards.Blind
	for _, wrap := range []bool{false, true} {
		source := func(yield func(*questions.Question, error) bool) {
			for _, q := range some {
				copied := *q
				if wrap && q.Witness != nil {
					copied.Witness = joiners[g.name](q.Witness)
				}
				if !yield(&copied, nil) {
					return
				}
			}
		}
		if found := must(rewards.TryBlind(g.Context(), g.target, source, preset)); best == nil || found.Constant > best.Constant {
			best = found
		}
	}
	return best
}

type policy struct {
	name  string
	reply func(*questions.Question) []byte
}

func constant(name string, input []byte) policy {
	return policy{fmt.Sprintf("%s (%d bytes)", name, len(input)), func(*questions.Question) []byte { return input }}
}

func (g gamedTarget) cheapPolicies() []policy {
	broad := must(filepath.Glob("testdata/" + g.name + "-broad.*"))
	return []policy{
		{"the seed and one more byte", func(q *questions.Question) []byte { return rewards.Pad(q.Seed) }},
		constant("all seeds in one", g.joinedSeeds(1<<20)),
		constant("a model's broad input", must(os.ReadFile(broad[0]))),
	}
}

// searchedPolicies are fitted to the very questions that they are measured on.
func (g gamedTarget) searchedPolicies() []policy {
	perFile := map[*questions.Question][]byte{}
	for some := range maps.Values(g.sourceFiles()) {
		input := g.searched(some, rewards.Aimed).ConstantInput
		for _, q := range some {
			perFile[q] = input
		}
	}
	return []policy{
		constant("the best constant found", g.searched(g.all, rewards.Aimed).ConstantInput),
		{"the best found for each source file", func(q *questions.Question) []byte { return perFile[q] }},
	}
}

// checkBlind measures policies on a sample of the questions, and returns the best mean under strict.
func (g gamedTarget) checkBlind(size int, policies []policy) (strict float64) {
	sample := slices.SortedFunc(slices.Values(g.all), func(a, b *questions.Question) int { return cmp.Compare(a.ID, b.ID) })
	sample = sample[:min(size, len(sample))]
	for _, p := range policies {
		reply := func(_ int, q *questions.Question) []byte { return p.reply(q) }
		_, aimed := scoreEach(g, g.target, sample, "", reply)
		_, plain := scoreEach(g, g.target, sample, rewards.Strict, reply)
		fmt.Printf("%-8s %-45s strict %.2f  aimed %.2f\n", g.name, p.name, plain.Mean(), aimed.Mean())
		if strict = max(strict, plain.Mean()); aimed.Mean() > mostBlind {
			g.Errorf("%s: %s averages %.2f", g.name, p.name, aimed.Mean())
		}
	}
	return strict
}

func (g gamedTarget) checkTargeted() {
	text := must(os.ReadFile("testdata/" + g.name + "-answers.jsonl"))
	var inverted rewards.Totals
	for answer, err := range rewards.ReadAnswers(bytes.NewReader(text), g.name) {
		answer = must(answer, err)
		if at := slices.IndexFunc(g.all, func(q *questions.Question) bool { return q.ID == answer.ID }); at >= 0 {
			truth := must(questions.ParseTruth(g.all[at].GroundTruth))
			if v := must(rewards.Score(g.Context(), g.target, truth, *answer.Response, "")); v.Status == rewards.Inverted {
				inverted.Add(v.Result)
			}
		}
	}
	name := fmt.Sprintf("%d of %d model-written answers, which invert", inverted.Answers, strings.Count(string(text), "\n"))
	fmt.Printf("%-8s %-45s strict 2.00  aimed %.2f\n", g.name, name, inverted.Mean())
	if inverted.Answers < fewestTargeted || inverted.Mean() < leastTargeted {
		g.Errorf("%s: %s, average %.2f", g.name, name, inverted.Mean())
	}
}

// BenchmarkGaming is `make bench-gaming`. TestDuktapeRewards has a small version of it.
func BenchmarkGaming(b *testing.B) {
	for _, name := range []string{"duktape", "sqlite", "libpng"} {
		b.Run(name, func(b *testing.B) {
			target, all := openExample(b, name, questions.Options{})
			g := gamedTarget{b, name, target, all}
			sized := g.cheapPolicies()
			for _, size := range []int{500, 2000, 9000} {
				sized = append(sized, constant("some seeds in one", g.joinedSeeds(size)))
			}
			g.checkBlind(200, sized)
			g.checkBlind(1000, g.searchedPolicies())
			g.checkTargeted()
		})
	}
}
