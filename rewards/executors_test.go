package rewards

import (
	"encoding/json"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/runner"
)

var (
	comparedAnswers = flag.Int("executors.compared", 300, "how many answers both executors score")
	soakedAnswers   = flag.Int("executors.soaked", 3000, "over how many answers memory must stay flat")
)

// statefulAnswers change several kinds of state, and then may leave in some way. Each run aborts
// if it finds what another has changed. About one in rarity does what ends its process.
func statefulAnswers(target *runner.Target, truths []*questions.Truth, rarity int, order []int) iter.Seq2[Item, error] {
	changes := strings.Fields("static tls stack heap leak brk mmap reserved fd stdio rand env handler mask rounding")
	exits := strings.Fields("return return return longjmp throw exit")
	endings := strings.Fields("file crash abort hang thread close timer code scribble")
	return func(yield func(Item, error) bool) {
		for _, n := range order {
			random, words := rand.New(rand.NewPCG(uint64(n), 0)), []string{fmt.Sprint(n)}
			for _, i := range random.Perm(len(changes))[:random.IntN(4)] {
				words = append(words, changes[i])
			}
			if n%rarity == 0 {
				words = append(words, endings[n/rarity%len(endings)])
			}
			input := strings.Join(append(words, exits[random.IntN(len(exits))]), " ")
			if !yield(Item{target, truths[random.IntN(len(truths))], Format([]byte(input))}, nil) {
				return
			}
		}
	}
}

func TestExecutors(t *testing.T) {
	config := runner.Config{
		Program: cctest.Newest().Compile(t, "../runner/testdata/state.cc", "-g", "-O1", "-fsanitize=fuzzer"),
		Timeout: 200 * time.Millisecond, Deterministic: true, Workers: 2, Executor: runner.ExecutorFork,
	}
	forking := runnertest.Open(t, config)
	config.Executor = runner.ExecutorSnapshot
	restoring := runnertest.Open(t, config)
	var truths []*questions.Truth
	for q, err := range buildSet(t, forking, questions.Options{All: true}, "a").All() {
		var truth *questions.Truth
		if err == nil {
			truth, err = questions.ParseTruth(q.GroundTruth)
		}
		if truths = append(truths, truth); err != nil {
			t.Fatal(err)
		}
	}
	score := func(t *testing.T, target *runner.Target, rarity, count int, emit func(*Verdict)) {
		answers := statefulAnswers(target, truths, rarity, rand.New(rand.NewPCG(uint64(len(target.Config().Executor)), 0)).Perm(count))
		if err := ScoreAll(t.Context(), answers, Aimed, target.Capacity(), func(v *Verdict) error { emit(v); return nil }); err != nil {
			t.Fatal(err)
		}
	}

	t.Run("agree in any order", func(t *testing.T) {
		want, seen := map[string]string{}, map[string]int{}
		encode := func(v *Verdict) string { data, _ := json.Marshal(v); return string(data) }
		score(t, forking, 16, *comparedAnswers, func(v *Verdict) { want[string(v.Input)] = encode(v) })
		score(t, restoring, 16, *comparedAnswers, func(v *Verdict) {
			seen[string(v.Outcome)]++
			if seen[string(v.Status)]++; encode(v) != want[string(v.Input)] || v.Flaky || v.Crash != nil && strings.Contains(v.Crash.Stderr, "line") {
				t.Errorf("%q gave\n%s\nand on a fork\n%s", v.Input, encode(v), want[string(v.Input)])
			}
		})
		_, because := restoring.Executor()
		t.Log(seen, because)
		for _, kind := range []string{"ok", "crash", "exit", "timeout", "inverted", "reached"} {
			if seen[kind] == 0 {
				t.Errorf("no answer was %s", kind)
			}
		}
	})

	t.Run("memory is flat", func(t *testing.T) {
		var levels []int
		var scored int
		score(t, restoring, 1000, *soakedAnswers, func(*Verdict) {
			if scored++; scored%(*soakedAnswers/10) == 0 {
				levels = append(levels, residentMB(t, config.Program))
			}
		})
		if t.Log("MiB:", levels); slices.Min(levels[7:]) > slices.Max(levels[:3])+4 {
			t.Error("it grows")
		}
	})
}

// residentMB adds up the memory of this process and of the largest one that runs a program. How many
// of those there are depends on the machine's load, and has a bound.
func residentMB(t *testing.T, program string) int {
	debug.FreeOSMemory()
	all, err := procfs.AllProcs()
	if program, _ = filepath.EvalSymlinks(program); err != nil {
		t.Fatal(err)
	}
	var own, largest int
	for _, process := range all {
		path, _ := process.Executable()
		if stat, err := process.Stat(); err == nil && process.PID == os.Getpid() {
			own = stat.ResidentMemory()
		} else if err == nil && path == program {
			largest = max(largest, stat.ResidentMemory())
		}
	}
	return (own + largest) >> 20
}
