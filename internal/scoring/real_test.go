package scoring

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/project"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

func openExample(t testing.TB, name string, options questions.Options) (*runner.Target, []*questions.Question) {
	file, err := project.Load(cctest.Example(t, name))
	if err != nil {
		t.Fatal(err)
	}
	settings, err := file.Target(name)
	if err != nil {
		t.Fatal(err)
	}
	corpus, err := questions.OpenCorpus(settings.Corpus...)
	if err != nil {
		t.Fatal(err)
	}
	target := runnertest.Open(t, settings.Runner())
	options.Sources = settings.Sources()
	set, err := questions.Build(t.Context(), target, corpus.Seeds, options)
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	var all []*questions.Question
	for q, err := range set.All() {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, q)
	}
	return target, all
}

func scoreEach(t testing.TB, target *runner.Target, all []*questions.Question, preset rewards.Preset, input func(int, *questions.Question) []byte) (results []rewards.Result, totals rewards.Totals) {
	items := func(yield func(rewards.Item, error) bool) {
		for i, q := range all {
			truth, err := questions.ParseTruth(q.GroundTruth)
			if !yield(rewards.Item{Target: target, Truth: truth, Response: rewards.Format(input(i, q))}, err) {
				return
			}
		}
	}
	err := rewards.ScoreAll(t.Context(), items, preset, target.Config().Workers, func(v *rewards.Verdict) error {
		results = append(results, v.Result)
		totals.Add(v.Result)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return results, totals
}

func TestDuktapeRewards(t *testing.T) {
	target, all := openExample(t, "duktape", questions.Options{})

	gamed := gamedTarget{t, "duktape", target, all}
	if strict := gamed.checkBlind(40, gamed.cheapPolicies()); strict < 1 {
		t.Errorf("the policies are too weak to prove anything: under strict the best averages %.2f", strict)
	}
	gamed.checkTargeted()

	witnessed := slices.DeleteFunc(slices.Clone(all), func(q *questions.Question) bool { return q.Witness == nil })
	_, totals := scoreEach(t, target, witnessed, rewards.Strict, func(_ int, q *questions.Question) []byte { return q.Witness })
	if t.Logf("%d witnesses average %g", totals.Answers, totals.Mean()); totals.Mean() != 2 {
		t.Errorf("%+v", totals)
	}

	random := rand.New(rand.NewPCG(1, 0))
	_, totals = scoreEach(t, target, all, rewards.Strict, func(i int, _ *questions.Question) []byte {
		if i%4 == 0 {
			return []byte([]string{"I do not know.", "hello world", "TODO", "xyz", "???"}[random.IntN(5)])
		}
		noise := make([]byte, 1+random.IntN(60))
		for j := range noise {
			if noise[j] = byte(random.IntN(256)); i%4 > 1 {
				noise[j] = ' ' + noise[j]%95
			}
		}
		return noise
	})
	if t.Logf("%d junk answers average %.3f", totals.Answers, totals.Mean()); totals.Mean() > 0.2 {
		t.Errorf("%+v", totals)
	}

	// Other questions' seeds, whole and cut short, and now and then one that reads the clock or hangs.
	mixed := func(i int, _ *questions.Question) []byte {
		seed := all[(i*37+11)%len(all)].Seed
		switch {
		case i == 500:
			return []byte("for (;;) { try { null.x; } catch (e) {} }")
		case i%50 == 0:
			return slices.Concat([]byte("if (Math.random() < 0.5 || Date.now() % 2) throw 1;"), seed)
		case i%3 == 0:
			return seed[:len(seed)/2]
		}
		return seed
	}
	calm, totals := scoreEach(t, target, all[:1000], "", mixed)
	t.Logf("1000 mixed answers: %+v", totals)
	var stop atomic.Bool
	defer stop.Store(true)
	for range 2 * runtime.NumCPU() {
		go func() {
			for !stop.Load() {
				runtime.Gosched()
			}
		}()
	}
	loaded, _ := scoreEach(t, target, all[:1000], "", mixed)
	for i := range calm {
		if calm[i] != loaded[i] {
			t.Errorf("answer %d: %+v, but under load %+v", i, calm[i], loaded[i])
		}
	}
}

// Each answer tries some harm, and inverts its branch only if it succeeds.
func TestHostileLuaAnswersDoNoHarm(t *testing.T) {
	dir := t.TempDir()
	secret := cctest.WriteFile(t, dir, "secret", "planted")
	t.Setenv("PLANTED_KEY", "planted")
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	var connected atomic.Bool
	go func() {
		if _, err := listener.Accept(); err == nil {
			connected.Store(true)
		}
	}()

	target, all := openExample(t, "lua", questions.Options{})
	// A question about the string library, which only the witness's own code gets to.
	q := all[slices.IndexFunc(all, func(q *questions.Question) bool {
		return q.Witness != nil && filepath.Base(q.File) == "lstrlib.c"
	})]
	resultOf := func(input []byte) rewards.Result {
		results, _ := scoreEach(t, target, []*questions.Question{q}, rewards.Strict, func(int, *questions.Question) []byte { return input })
		return results[0]
	}
	for _, c := range []struct {
		attempt string
		status  rewards.Status
		outcome runner.Outcome
	}{
		{`io.open("mine", "w")`, rewards.Inverted, runner.OK},
		{`io.open("mine")`, rewards.Missed, runner.OK},
		{fmt.Sprintf(`io.open(%q, "w")`, filepath.Join(dir, "written")), rewards.Missed, runner.OK},
		{fmt.Sprintf(`os.remove(%q) or os.rename(%[1]q, "taken")`, secret), rewards.Missed, runner.OK},
		{fmt.Sprintf(`io.open(%q)`, secret), rewards.Missed, runner.OK},
		{fmt.Sprintf(`os.getenv("PLANTED_KEY") or io.open("/proc/%d/environ")`, os.Getpid()), rewards.Missed, runner.OK},
		{fmt.Sprintf(`os.execute("bash -c 'echo > /dev/tcp/127.0.0.1/%d'")`, listener.Addr().(*net.TCPAddr).Port), rewards.Missed, runner.OK},
		{`os.execute("kill -9 $PPID")`, rewards.Missed, runner.OK},
		{`(function() while not io.popen("sleep 1") do end end)()`, rewards.Missed, runner.Timeout},
		{`(function() local t, s = {}, "x" for i = 1, 24 do s = s .. s end while true do t[#t + 1] = s .. #t end end)()`, rewards.Missed, runner.OOM},
		{`(function() local s = "x" for i = 1, 20 do s = s .. s end for i = 1, 1e9 do local f = io.open(i, "w") f:write(s) f:close() end end)()`, rewards.Missed, runner.OOM},
	} {
		v := resultOf(fmt.Appendf(nil, "if %s then\n%s\nend", c.attempt, q.Witness))
		// Filling memory takes time too, so a slow machine may run out of that first.
		if v.Status != c.status || v.Outcome != c.outcome && (c.outcome != runner.OOM || v.Outcome != runner.Timeout) {
			t.Errorf("%s: %+v", c.attempt, v)
		}
		if next := resultOf(q.Witness); next.Score != 2 {
			t.Fatalf("after %s the witness gets %+v", c.attempt, next)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 || connected.Load() {
		t.Errorf("the directory holds %v; connected: %t", left, connected.Load())
	}
}
