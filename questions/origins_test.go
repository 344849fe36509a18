package questions

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/runner"
)

// openSource builds a harness from its text.
func openSource(t *testing.T, name, text string, flags ...string) *runner.Target {
	t.Helper()
	source := cctest.WriteFile(t, t.TempDir(), name, "#include <stddef.h>\n#include <stdint.h>\n#include <string.h>\nstatic volatile int sink;\n"+text)
	return openFormat(t, runner.Config{Program: cctest.Newest().Compile(t, source, append(flags, "-g", "-fsanitize=fuzzer")...)})
}

// openInvented returns one of the invented examples and its seeds.
func openInvented(t *testing.T, name string) (target *runner.Target, seeds []string) {
	t.Helper()
	paths, _ := filepath.Glob("../examples/invented/" + name + "_corpus/*")
	for _, path := range paths {
		seed, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		seeds = append(seeds, string(seed))
	}
	return openFormat(t, runner.Config{Program: cctest.Newest().Compile(t, "../examples/invented/"+name+".c", "-g", "-O1", "-fsanitize=fuzzer")}), seeds
}

func mustShow(t *testing.T, q *Question, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(q.Prompt[1].Content, text) {
			t.Errorf("the prompt lacks %q:\n%s", text, q.Prompt[1].Content)
		}
	}
}

func mustHide(t *testing.T, q *Question, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(q.Prompt[1].Content, text) {
			t.Errorf("the prompt has %q:\n%s", text, q.Prompt[1].Content)
		}
	}
}

func TestPromptShowsWhereAValueWasReadAndItsChecksum(t *testing.T) {
	target, seeds := openInvented(t, "loom")
	for _, budget := range []int{DefaultMaxPromptTokens, 2000} {
		b := build(t, target, Options{MaxPromptTokens: budget}, seeds[0])
		mustShow(t, b.mustAsk(t, "p->tension == 385", true), "p->tension = take_number(r) * 5;", "n = n << 6 | (byte & 0x3f);",
			"bytes[i] * 29", "compared 20 (0x14) with 385 (0x181)", "offset 17, counting", "`return computed == stored && !r->failed;` in `sealed`", `encoding="python"`)
		mustShow(t, b.mustAsk(t, "c->border > 20", true), "/* NOT RUN */ static int read_border(", "c->border = take(r) / 3;", "case TAG_BORDER:")
		if again := build(t, target, Options{MaxPromptTokens: budget}, seeds[0]); !slices.EqualFunc(b.questions, again.questions, func(x, y *Question) bool {
			return slices.Equal(x.Prompt, y.Prompt) && EstimateTokens(x.Prompt) <= budget
		}) {
			t.Errorf("at %d tokens, a prompt is too long or differs between builds", budget)
		}
	}
	mustHide(t, build(t, target, Options{Template: PlainTemplate}, seeds[0]).mustAsk(t, "p->tension == 385", true), "take_number", "compared", "python")
}

func TestPromptShowsWhichSyntaxMakesAnOpcode(t *testing.T) {
	target, seeds := openInvented(t, "brisk")
	b := build(t, target, Options{MaxPromptTokens: 2000}, seeds...)
	mustShow(t, b.mustAsk(t, "case OP_MOD", true), "case T_REST: return OP_MOD;", "return accept(c, '@') ? T_REST : T_TIMES;", "The switch jumped to `OP_ADD`.")
	mustShow(t, b.mustAsk(t, "case OP_OPTION", true), "if (take(c, T_MODE)) emit(c, OP_OPTION, 0);", `{"mood", T_MODE}`)
	mustHide(t, b.mustAsk(t, "case OP_MOD", true), "python")
}

func TestEveryBudgetHolds(t *testing.T) {
	target := openFormat(t, runner.Config{}, "-g")
	for budget := 300; budget < 1500; budget += 170 {
		for _, q := range build(t, target, Options{MaxPromptTokens: budget}, "FMT1a2c").questions {
			if mustShow(t, q, marker(q.Condition, q.Want)); EstimateTokens(q.Prompt) > budget {
				t.Errorf("a prompt has %d tokens of %d", EstimateTokens(q.Prompt), budget)
			}
		}
	}
}

func TestSwitchesLambdasAndGoBetweens(t *testing.T) {
	target := openSource(t, "t.cc", `#include <functional>
#include <string>
static std::string kind(int c) {
  switch (c) {
  case 17: return "a";
  case 99: return "b";
  default: return "c";
  }
}
static void hand_on(int c) { kind(c); }
static std::function<void(int)> make_test(int base) {
  int wanted = base * 3;
  return [wanted](int c) {
    if (c == wanted) sink = 1;
  };
}
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *d, size_t n) {
  std::string a; std::string b((const char *)d, n);
  if (n < 3 || d[0] != 'K') return 0;
  hand_on(d[1]);
  make_test(11)(d[2]);
  return 0;
}`)
	b := build(t, target, Options{}, "Kab")
	q := b.mustAsk(t, "default", false)
	mustShow(t, q, "The switch jumped to `default`.", "Its other labels are `17`, `99`.", "std::string a; std::string b(", "// calls through hand_on\n", "branch in `kind` ")
	mustHide(t, q, "abi:")
	mustShow(t, b.mustAsk(t, "c == wanted", true), "make_test(int base) {", "int wanted = base * 3;")
}

func TestMarksTellWhatRan(t *testing.T) {
	target := openSource(t, "t.c", `#include <assert.h>
int LLVMFuzzerTestOneInput(const uint8_t *d, size_t n) {
  if (n < 2 || d[0] != 'K') return 0;
  assert(n < 100000 && "a checked assertion");
  if (d[1] == 'x') { sink = 1; sink = 2; }
  if (d[1] == 'y') sink = 3;
  sink = 4; sink = 5; sink = 6; sink = 7;
  return 0;
}`)
	mustShow(t, build(t, target, Options{Template: PlainTemplate}, "Ka").mustAsk(t, "d[1] == 'y'", true),
		"return 0;\n  "+omitted+"\n  if (d[1] == 'x') "+notRun+"\n", shownNotRun+" sink = 3;\n  "+omitted+"\n}")
}

func TestOddSourcesAreNotMisquoted(t *testing.T) {
	target := openSource(t, "t.c", `#define IS_SEVEN(c) ((c) == '7')
#define IS_MARK(c) IS_SEVEN(c)
#define SHIFTED(b, s) ((uint32_t)(b) << (s))
#define FOUR(a, b, c, d) (SHIFTED(a, 24) | SHIFTED(b, 16) | SHIFTED(c, 8) | (d))
#define NAME FOUR('i', 67, 'C', 0x50)
#define NARROW(n) ((char)(n))
#define WRAPS NARROW(200)
int LLVMFuzzerTestOneInput(const char *d, size_t n) {
  if (n < 4 || d[0] != 'K') return 0;
  while (IS_MARK(d[1])) { sink = 1; break; }
  if (d[2] == '`+"\xe9"+`') sink = 2;
  if (*(const uint32_t *)d == NAME) sink = 3;
  if (d[3] == WRAPS) sink = 4;
  return 0;
}`, "-O1")
	b := build(t, target, Options{}, "Kaaa")
	for _, q := range b.questions {
		if strings.Contains(q.Condition, "'7'") && q.Line != 14 {
			t.Errorf("`%s` is placed at line %d", q.Condition, q.Line)
		}
	}
	mustShow(t, b.mustAsk(t, `d[2] == '\351'`, true), `if (d[2] == '\351')`)
	mustShow(t, b.mustAsk(t, "*(const uint32_t *)d == NAME", true), `#define NAME 0x69434350 /* "iCCP"`)
	mustShow(t, b.mustAsk(t, "d[3] == WRAPS", true), "#define WRAPS NARROW(200)")
}

func TestSeedsThatDieEarlyAreNotShown(t *testing.T) {
	target := openSource(t, "t.c", `static void body(const uint8_t *d, size_t n) {
  for (size_t i = 2; i < n; i++) sink += d[i] == 'x' ? 1 : 2;
  if (d[2] == 'b') sink = 1;
  if (d[3] == 'o') sink = 2;
}
static int reject(void) { return sink = 0; }
int LLVMFuzzerTestOneInput(const uint8_t *d, size_t n) {
  if (n < 2 || d[0] != 'K') return reject();
  if (d[1] == '!') sink = 3;
  if (n < 5 || d[n - 1] != '.') return reject();
  body(d, n);
  return 0;
}`)
	if q := build(t, target, Options{}, "Ka", "Kabox.").mustAsk(t, "d[1] == '!'", true); string(q.Seed) != "Kabox." {
		t.Errorf("the seed is %q", q.Seed)
	}
	long := "Kabox" + strings.Repeat(" filler", 100) + "."
	if q := build(t, target, Options{}, long).mustAsk(t, "d[1] == '!'", true); len(q.Seed) > shrinkAbove || q.Seed[len(q.Seed)-1] != '.' {
		t.Errorf("the seed is shortened to %q", q.Seed)
	}
}

func TestSettingsOfTheHarnessAreDropped(t *testing.T) {
	target := openSource(t, "t.c", `enum { SWAP = 1, SCALE = 2, WIDE = 4, TRIM = 8 };
struct decoder { int flags, limit; struct { uint8_t magic, version; } head; };
void set_swap(struct decoder *p) { p->flags |= SWAP; }
void set_scale(struct decoder *p) { p->flags |= SCALE; }
void set_trim(struct decoder *p) { p->flags |= TRIM; }
void set_limit(struct decoder *p, int limit) { p->limit = limit; }
void set_version(struct decoder *p, int version) { p->head.version = version; }
void decode(struct decoder *p, const uint8_t *d, int *report, int first, int passes) {
  memcpy(&p->head, d, 2);
  if (d[2] == 'W') p->flags |= WIDE;
  if (p->flags & SWAP) sink = 1;
  if (p->flags & SCALE) sink = 2;
  if (p->flags & WIDE) sink = 3;
  if (p->flags & TRIM) sink = 4;
  if (p->limit > 5) sink = 5;
  if (report != NULL) sink = 6;
  if (first == 7) sink = 8;
  if (passes == 7) sink = 9;
  if (p->head.version == 9) sink = 7;
}
int LLVMFuzzerTestOneInput(const uint8_t *d, size_t n) {
  struct decoder decoder = {0};
  int passes = 2;
  set_scale(&decoder);
  set_limit(&decoder, 3);
  if (n < 4 || d[0] != 'K') return 0;
  if (d[3] == 'T') set_trim(&decoder);
  int first = d[1];
  decode(&decoder, d, NULL, first, passes);
  return 0;
}`)
	filtered, all := build(t, target, Options{}, "Kaaa"), build(t, target, Options{All: true}, "Kaaa")
	settings := map[string]bool{"p->flags & SWAP": true, "p->flags & SCALE": false, "p->limit > 5": true, "report != NULL": true, "passes == 7": true}
	for condition, want := range settings {
		if all.mustAsk(t, condition, want); filtered.about(condition, want) != nil || filtered.Dropped[HarnessSetting] != len(settings) {
			t.Errorf("`%s` was not dropped: %v", condition, filtered.Dropped)
		}
	}
	for _, condition := range []string{"p->flags & WIDE", "p->flags & TRIM", "p->head.version == 9", "first == 7"} {
		filtered.mustAsk(t, condition, true)
	}
}
