package engines

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"branchflip/internal/cctest"
	"branchflip/internal/store"
)

func attach(t *testing.T, name, out string) Engine {
	engine, err := Open(Options{Name: name, Out: out})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(engine.Close)
	return engine
}

func writeOld(t *testing.T, path, text string) {
	old := time.Now().Add(-time.Hour)
	if os.MkdirAll(filepath.Dir(path), 0o777) != nil || os.WriteFile(path, []byte(text), 0o666) != nil || os.Chtimes(path, old, old) != nil {
		t.Fatal("cannot write", path)
	}
}

func offer(t *testing.T, engine Engine, seeds ...string) {
	for _, seed := range seeds {
		if err := engine.Offer([]byte(seed)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFLSeedsAreNumberedAcrossRuns(t *testing.T) {
	out := t.TempDir()
	writeOld(t, filepath.Join(out, "addseeds/queue/id:000000,time:0,execs:0,orig:by-afl-addseeds"), "x")
	offer(t, attach(t, AFL, out), "a", "", "a", strings.Repeat("b", maxSeed+1))
	offer(t, attach(t, AFL, out), "a", "c")
	var got []string
	paths, _ := filepath.Glob(filepath.Join(out, "addseeds/queue/*"))
	for _, path := range paths {
		got = append(got, filepath.Base(path)[:9]+string(readSmall(path)))
	}
	if want := []string{"id:000000x", "id:000001a", "id:000002c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFLDirectoryIsRead(t *testing.T) {
	out := t.TempDir()
	for name, text := range map[string]string{
		"a-fuzzbench-seed": "", "one/queue/.state/x": "", "one/crashes/README.txt": "",
		"one/queue/id:000000,time:0,execs:0,orig:s": "", "one/queue/id:000001,sync:addseeds,src:000001,+cov": "",
		"one/crashes/id:000000,sig:06": "", "one/fuzzer_stats": "execs_done        : 5\n", "one/.synced/addseeds": "\x02\x00\x00\x00",
		"two/queue/id:000001,time:0,execs:0,orig:id:000007,sync:addseeds,src:000001": "", "two/fuzzer_stats": "execs_done : 7\n",
	} {
		writeOld(t, filepath.Join(out, name), text)
	}
	if err := os.Symlink(filepath.Join(out, "a-fuzzbench-seed"), filepath.Join(out, "one/queue/link")); err != nil {
		t.Fatal(err)
	}
	engine := attach(t, AFL, out)
	offer(t, engine, "a", "b", "c")
	var kinds []Kind
	for range 2 {
		entries, err := engine.Poll()
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			kinds = append(kinds, entry.Kind)
		}
	}
	if want := []Kind{Crash, Initial, Found, Found}; !slices.Equal(kinds, want) {
		t.Errorf("kinds %v, want %v", kinds, want)
	}
	if s := engine.Stats(); s.Offered != 3 || s.Read != 2 || *s.Kept != 1 || *s.Executions != 12 {
		t.Errorf("%+v, kept %d, executions %d", s, *s.Kept, *s.Executions)
	}
}

func TestLibFuzzerSeedsCountAsReadWhenRead(t *testing.T) {
	out := t.TempDir()
	writeOld(t, filepath.Join(out, "artifacts", "crash-"+store.InputName([]byte("fatal"))), "fatal")
	engine := attach(t, LibFuzzer, out)
	offer(t, engine, "a", "b", "fatal")
	before := engine.Stats().Read
	readSmall(out, "corpus", store.InputName([]byte("a")))
	if s := engine.Stats(); s.Offered != 3 || s.Read != before+1 || s.Kept != nil {
		t.Errorf("%+v", s)
	}
	if files, _ := os.ReadDir(filepath.Join(out, "corpus")); len(files) != 2 {
		t.Errorf("a seed that has ended libFuzzer is back: %v", files)
	}
}

func TestLibFuzzerGoesOnAfterALimitBetweenInputs(t *testing.T) {
	binary := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "grows.c", `#include <sys/mman.h>
#include <unistd.h>
int LLVMFuzzerTestOneInput(const char *data, size_t size) { return 0; }
size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t most, unsigned seed) {
  mmap(0, 128 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  for (;;) pause();
}
`), "-fsanitize=fuzzer", "-fsanitize-coverage=inline-8bit-counters,pc-table")
	engine, err := Open(Options{Binary: binary, Out: t.TempDir(), LogDir: t.TempDir(), Once: true, Args: []string{"-rss_limit_mb=100"}})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- engine.Run(ctx) }()
	for crashes := 0; crashes < 2; {
		select {
		case err := <-ended:
			t.Fatalf("it stopped after %d crashes: %v", crashes, err)
		case <-time.After(50 * time.Millisecond):
		}
		entries, _ := engine.Poll()
		crashes += len(slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind != Crash }))
	}
	stop()
	<-ended
}

func TestAnAFLBinaryThatCannotStartPassesNothing(t *testing.T) {
	clang, dir := cctest.Newest(), t.TempDir()
	library := func(code string) string {
		return clang.Compile(t, cctest.WriteFile(t, dir, "libf.so.c", code), "-shared", "-fPIC")
	}
	linked := library("int f(void) { return 0; }")
	binary := clang.Compile(t, cctest.WriteFile(t, dir, "main.c", "int f(void);\nint main(void) { return f(); }"), linked)
	if err := os.Rename(library("int g;"), linked); err != nil {
		t.Fatal(err)
	}
	options := Options{Name: AFL, Binary: binary}
	options.Target.ReadPaths = []string{linked}
	program, err := NewProgram(options)
	if err != nil {
		t.Fatal(err)
	}
	if report, err := program.Reproduce(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "undefined symbol: f") {
		t.Errorf("got %v, %v", report, err)
	}
}

func TestARuntimesRefusalIsNoFinding(t *testing.T) {
	script := `printf 'starting\nThe fuzzer cannot run: a file is missing\nrebuild it\n'; exit 1`
	program, err := NewProgram(Options{Launcher: []string{"sh", "-c", script}, Dir: t.TempDir(), vm: virtualMachine{refusal: dotNetRefusal}})
	if err != nil {
		t.Fatal(err)
	}
	const want = " stopped:\n  The fuzzer cannot run: a file is missing\n  rebuild it"
	if report, err := program.Reproduce(t.Context(), nil); report != nil || err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, %v", report, err)
	}
}

func FuzzStatsField(f *testing.F) {
	f.Add([]byte("start_time : 1\nexecs_done        : 52\ncommand_line : a:b\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		// A file that is being rewritten must not give a wrong count.
		whole, _ := statsField(text, "execs_done")
		if n, ok := statsField(text[:len(text)*2/3], "execs_done"); ok && (n != whole || n < 0) {
			t.Errorf("%d from a part, %d from the whole", n, whole)
		}
	})
}
