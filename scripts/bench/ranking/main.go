// Ranking measures, without a model, how well questions are ranked. From ten
// seeds of a target's corpus it makes the top questions and a random sample of
// unfiltered ones, and counts those that held-out seeds flip. The more of those
// there are, the more of any sample they flip, so it reports on two sizes.
//
// Usage: ranking CONFIG...
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"

	"branchflip/internal/project"
	"branchflip/questions"
	"branchflip/runner"
)

const draws, seeds, part, sampled = 5, 10, 30, 200

// tally sums up samples of questions over the draws.
type tally struct {
	asked             int
	flipped, unlocked [2]int // by a part of the held-out corpus, and by all of it
}

func (t tally) rate(i int) float64 { return float64(t.flipped[i]) / float64(t.asked) }

func main() {
	met := true
	for _, path := range os.Args[1:] {
		met = measure(context.Background(), path) && met
	}
	if !met {
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func measure(ctx context.Context, path string) bool {
	settings := must(must(project.Load(path)).Target(""))
	target := must(runner.Open(ctx, settings.Runner()))
	defer target.Close()
	corpus := must(questions.OpenCorpus(settings.Corpus...))
	defer corpus.Close()
	d := draw{ctx: ctx, target: target, options: questions.Options{Sources: settings.Sources()}, runs: map[string]*runner.Result{}}
	for _, seed := range corpus.Seeds {
		d.runs[seed.Name] = must(target.Run(ctx, must(seed.Read(runner.DefaultMaxInput))))
	}

	var top, unfiltered, uncovered tally
	for n := range uint64(draws) {
		random, all := rand.New(rand.NewPCG(n, 0)), slices.Clone(corpus.Seeds)
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		d.given, d.heldOut = all[:seeds], all[seeds:]
		d.count(&top, d.ask(sampled, false))
		everything := d.ask(0, true)
		random.Shuffle(len(everything), func(i, j int) { everything[i], everything[j] = everything[j], everything[i] })
		d.count(&unfiltered, everything[:sampled])
		d.count(&uncovered, slices.DeleteFunc(everything, func(q *questions.Question) bool { return q.Witness != nil })[:sampled])
	}
	met := true
	for i, size := range []int{part, len(d.heldOut)} {
		fmt.Printf("%s: %d draws of %d seeds, %d held out\n", settings.Name, draws, seeds, size)
		for _, row := range []struct {
			name string
			tally
		}{{"top 200", top}, {"200 unfiltered", unfiltered}, {"200 unfiltered, not yet covered", uncovered}} {
			fmt.Printf("  %-32s %5.1f%% flipped, with %5d uncovered regions behind them\n", row.name, 100*row.rate(i), row.unlocked[i]/draws)
		}
		ratio, ceiling := top.rate(i)/unfiltered.rate(i), 1/unfiltered.rate(i)
		fmt.Printf("  the top is flipped %.2fx as often as unfiltered questions (goal: 2; a perfect ranking: %.2f)\n", ratio, ceiling)
		met = met && (ratio >= 2 || i > 0)
	}
	return met
}

type draw struct {
	ctx            context.Context
	target         *runner.Target
	options        questions.Options
	runs           map[string]*runner.Result
	given, heldOut []questions.Seed
}

func (d *draw) ask(limit int, all bool) (asked []*questions.Question) {
	options := d.options
	options.Limit, options.All = limit, all
	set := must(questions.Build(d.ctx, d.target, d.given, options))
	defer set.Close()
	for q, err := range set.All() {
		asked = append(asked, must(q, err))
	}
	return asked
}

func (d *draw) count(t *tally, asked []*questions.Question) {
	for _, q := range asked {
		truth := must(questions.ParseTruth(q.GroundTruth))
		f := must(truth.Locate(d.target.Coverage()))
		t.asked++
		first := slices.IndexFunc(d.heldOut, func(seed questions.Seed) bool {
			return d.runs[seed.Name].Branches(f, &truth.Hints)[truth.Branch].Side(truth.Want).Min > 0
		})
		for i, size := range []int{part, len(d.heldOut)} {
			if first >= 0 && first < size {
				t.flipped[i]++
				t.unlocked[i] += q.Unlocks
			}
		}
	}
}
