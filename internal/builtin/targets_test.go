package builtin_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/builtin"
	"branchflip/internal/cctest"
	"branchflip/internal/demo"
	"branchflip/internal/project"
	"branchflip/internal/runnertest"
	"branchflip/questions"
	"branchflip/rewards"
	"branchflip/runner"
)

// A bench is a real target with its questions.
type bench struct {
	target    *runner.Target
	questions []*questions.Question
}

func newBench(t *testing.T, settings runner.Config, seeds ...questions.Seed) bench {
	t.Helper()
	target := runnertest.Open(t, settings)
	set, err := questions.Build(t.Context(), target, seeds, questions.Options{All: true})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	b := bench{target: target}
	for q, err := range set.All() {
		if err != nil {
			t.Fatal(err)
		}
		b.questions = append(b.questions, q)
	}
	return b
}

// solves reports whether one of the first attempts makes true the condition that holds some text.
func (b bench) solves(t *testing.T, s *builtin.Solver, condition string, attempts int) bool {
	t.Helper()
	i := slices.IndexFunc(b.questions, func(q *questions.Question) bool { return q.Want && strings.Contains(q.Condition, condition) })
	if i < 0 {
		t.Fatalf("there is no question about %s", condition)
	}
	truth, err := questions.ParseTruth(b.questions[i].GroundTruth)
	if err != nil {
		t.Fatal(err)
	}
	for attempt := range attempts {
		v, err := rewards.Score(t.Context(), b.target, truth, rewards.Format(s.Input(b.questions[i], attempt)), rewards.Strict)
		if err != nil {
			t.Fatal(err)
		}
		if v.Status == rewards.Inverted {
			return true
		}
	}
	return false
}

func TestDemo(t *testing.T) {
	cctest.Newest().Tool(t, "clang")
	path, err := demo.Build(t.Context(), filepath.Join(t.TempDir(), "demo"))
	if err != nil {
		t.Fatal(err)
	}
	file, err := project.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	target, err := file.Target("")
	if err != nil {
		t.Fatal(err)
	}
	corpus, err := questions.OpenCorpus(target.Corpus...)
	if err != nil {
		t.Fatal(err)
	}
	defer corpus.Close()
	b, s := newBench(t, target.Runner(), corpus.Seeds...), builtin.New(nil)
	for condition, attempts := range map[string]int{demo.BugMarker: 3, `"saturate"`: 3, "T_MINUS": 8} {
		if !b.solves(t, s, condition, attempts) {
			t.Errorf("%d attempts did not solve %s", attempts, condition)
		}
	}
	for _, q := range b.questions[:5] {
		blind, seen := *q, map[string]bool{string(q.Seed): true}
		blind.Witness, blind.Prompt = []byte("another witness"), nil
		other := builtin.New(nil)
		for _, attempt := range []int{7, 0, 1, 2, 3, 4, 5, 6, 5000} {
			input := s.Input(q, attempt)
			if again := other.Input(&blind, attempt); !bytes.Equal(input, again) {
				t.Errorf("attempt %d at %s gave %q, then %q", attempt, q.Condition, input, again)
			}
			if seen[string(input)] {
				t.Errorf("attempt %d at %s repeats %q", attempt, q.Condition, input)
			}
			seen[string(input)] = true
		}
	}
}

const formats = `#include <stdint.h>
#include <string.h>
#define BASE 0x4000u
#define VERSION ((uint16_t)(BASE | 0x17))
#define GREETING "hello there"
static volatile int sink;
static int secret(const char *s) { return s[0] == 'q' && s[1] == 'u' && s[2] == 'o'; }
int LLVMFuzzerTestOneInput(const uint8_t *d, size_t size) {
  char text[64] = {0};
  if (size >= 12 && memcmp(d, "\x89IMG", 4) == 0) {
    uint32_t little;
    memcpy(&little, d + 8, 4);
    if ((d[4] << 8 | d[5]) == VERSION) sink++;
    if (little == 0xdeadbeef) sink++;
    if (size > 5000) sink++;
    return 0;
  }
  memcpy(text, d, size < 63 ? size : 63);
  if (strncmp(text, "say ", 4) != 0) return 0;
  if (strcmp(text + 4, GREETING) == 0) sink++;
  if (text[5] == '\t') sink++;
  if (secret(text + 4)) sink++;
  return 0;
}
`

func TestClues(t *testing.T) {
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "formats.c", formats), "-fsanitize=fuzzer")
	b := newBench(t, runner.Config{Program: program},
		questions.NewSeed("image", []byte("\x89IMG\x00\x01\x00\x00\x02\x00\x00\x00")), questions.NewSeed("text", []byte("say it")))
	for _, condition := range []string{"VERSION", "0xdeadbeef", "5000", "GREETING", `'\t'`} {
		if !b.solves(t, builtin.New(nil), condition, 32) {
			t.Errorf("%s is not solved", condition)
		}
	}
	if b.solves(t, builtin.New(nil), "secret(", 32) || !b.solves(t, builtin.New([]string{"quote"}), "secret(", 32) {
		t.Error("secret should be solved with the dictionary, and only with it")
	}
}

const chunks = `#include <stdint.h>
#include <stddef.h>
#define TAG(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))
#define CHUNK_NOTE TAG('n', 'o', 't', 'e')
enum mode { MODE_PLAIN = 40, MODE_PACKED, MODE_TILED };
static volatile int sink;
static uint32_t word(const uint8_t *d) { return (uint32_t)d[0] << 24 | d[1] << 16 | d[2] << 8 | d[3]; }
static uint32_t crc(const uint8_t *d, size_t n) {
  uint32_t c = ~0u;
  while (n--) { c ^= *d++; for (int k = 0; k < 8; k++) c = c >> 1 ^ (0xedb88320u & -(c & 1)); }
  return ~c;
}
int LLVMFuzzerTestOneInput(const uint8_t *d, size_t size) {
  if (size != 15 || crc(d + 3, 8) != word(d + 11)) return 0;
  if (word(d + 3) == CHUNK_NOTE) sink++;
  if (d[9] == MODE_TILED) sink++;
  return 0;
}
`

func TestConstantsBehindAChecksum(t *testing.T) {
	const chunk = "head\x00\x01\x28\x00"
	seed := binary.BigEndian.AppendUint32([]byte("\x89\x00\x08"+chunk), crc32.ChecksumIEEE([]byte(chunk)))
	program := cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "chunks.c", chunks), "-fsanitize=fuzzer")
	b := newBench(t, runner.Config{Program: program}, questions.NewSeed("seed", seed))
	for condition, attempts := range map[string]int{"CHUNK_NOTE": 4, "MODE_TILED": 16, "crc(": 32} {
		if !b.solves(t, builtin.New(nil), condition, attempts) {
			t.Errorf("%d attempts did not solve %s", attempts, condition)
		}
	}
}
