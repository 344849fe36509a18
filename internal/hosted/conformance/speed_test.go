package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"branchflip/internal/project"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

var configs = flag.String("configs", "", "configs whose targets BenchmarkRuntimes measures too, with spaces between")

// BenchmarkRuntimes compares a warm host with a process for each run, on one worker.
func BenchmarkRuntimes(b *testing.B) {
	for _, c := range onePerRuntime() {
		b.Run(c.runtime, func(b *testing.B) {
			w, config, _ := c.randomProgram(b, 0)
			var seeds []questions.Seed
			for i := range 100 {
				seeds = append(seeds, questions.NewSeed(fmt.Sprint(i), w.input()))
			}
			compare(b, config, seeds, questions.Sources{})
		})
	}
	for path := range strings.FieldsSeq(*configs) {
		target, err := project.Select(path, nil).One()
		if err != nil {
			b.Fatal(err)
		}
		b.Run(target.Name, func(b *testing.B) {
			corpus, err := target.OpenCorpus()
			if err != nil {
				b.Fatal(err)
			}
			defer corpus.Close()
			compare(b, target.Runner(), corpus.Seeds, target.Sources())
		})
	}
}

func compare(b *testing.B, config runner.Config, seeds []questions.Seed, sources questions.Sources) {
	config.Workers = 1
	target := runnertest.Open(b, config)
	warm := scorerOf(b, target)
	config.NoForkServer = true
	cold := scorerOf(b, runnertest.Open(b, config))

	// The answers are witnesses, and seeds with a byte changed.
	answers, random := map[bool][]answer{}, rand.New(rand.NewPCG(1, 1))
	for _, q := range ask(b, target, seeds, questions.Options{Sources: sources, Limit: 100}) {
		changed := append(slices.Clone(q.Seed), ' ')
		changed[random.IntN(len(changed))] ^= 1
		for _, a := range []answer{{q.GroundTruth, changed}, {q.GroundTruth, q.Witness}} {
			inverts := score(b, warm, a).Status == rewards.Inverted
			answers[inverts] = append(answers[inverts], a)
		}
	}
	if len(answers[true]) == 0 || len(answers[false]) == 0 {
		b.Fatalf("%d answers invert and %d do not, but both kinds are needed", len(answers[true]), len(answers[false]))
	}
	cost := func(scorer *rewards.Scorer, inverts bool, n int) float64 {
		start := time.Now()
		for i := range n {
			score(b, scorer, answers[inverts][i%len(answers[inverts])])
		}
		return time.Since(start).Seconds() / float64(n)
	}
	cost(warm, false, 2000) // while the virtual machine compiles
	miss, inversion := cost(warm, false, 5000), cost(warm, true, 100)
	coldMiss, coldInversion := cost(cold, false, 10), cost(cold, true, 4)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1e3*miss, "ms/miss")
	b.ReportMetric(1e3*inversion, "ms/inversion")
	b.ReportMetric(1e3*coldMiss, "ms/miss-by-process")
	b.ReportMetric(coldMiss/miss, "x-misses")
	b.ReportMetric((9*coldMiss+coldInversion)/(9*miss+inversion), "x-with-10%-inversions")
	if coldMiss < 100*miss {
		b.Error("the warm host is less than 100 times as fast")
	}
}
