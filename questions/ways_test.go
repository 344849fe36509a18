package questions

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/runnertest"
	"branchflip/llvmcov"
	"branchflip/runner"
)

var (
	rustPrograms = flag.Int("rust-programs", 1, "how many random Rust programs to test")
	rustCommand  = flag.String("rustc", "rustc -Copt-level=1", "the command that compiles them")
)

// claim is a question: a condition's text and its value.
type claim struct {
	text string
	want bool
}

// rustWriter writes a random program for testdata/recorder.rs.
type rustWriter struct {
	*rand.Rand
	ids int
	// proofs has, for each question that may be asked, the records of which any one shows that an input answers it.
	proofs map[claim][]string
}

// scope says what a statement may do.
type scope struct {
	depth, function int
	inLoop, async   bool
}

func (w *rustWriter) call(name string) (text string, record func(values ...int) []string) {
	w.ids++
	id := w.ids
	return fmt.Sprintf("%s(%d)", name, id), func(values ...int) (records []string) {
		for _, value := range values {
			records = append(records, fmt.Sprintf("%d=%d", id, value))
		}
		return records
	}
}

func (w *rustWriter) define(text string, yes, no []string) string {
	w.proofs[claim{text, true}], w.proofs[claim{text, false}], w.proofs[claim{"!(" + text + ")", true}] = yes, no, no
	return text
}

func (w *rustWriter) test() (text string, yes, no []string) {
	text, record := w.call("t")
	if yes, no = record(1), record(0); w.IntN(4) == 0 {
		text, yes, no = "!"+text, no, yes
	}
	return w.define(text, yes, no), yes, no
}

func (w *rustWriter) binding() string {
	text, record := w.call("o")
	return w.define("let Some(x) = "+text, record(1), record(0))
}

func (w *rustWriter) condition() string {
	kind := w.IntN(5)
	if kind == 0 {
		return w.binding()
	}
	a, aYes, aNo := w.test()
	b, bYes, bNo := w.test()
	switch kind {
	case 1:
		return w.define(a+" && "+b, bYes, slices.Concat(aNo, bNo))
	case 2:
		return w.define(a+" || "+b, slices.Concat(aYes, bYes), bNo)
	}
	return a
}

func (w *rustWriter) try() string {
	text, record := w.call("o")
	w.define(text+"? returns early", record(0), nil)
	w.define(text+"? goes on", record(1), nil)
	return text + "?"
}

func (w *rustWriter) jump(s scope) string {
	jumps := []string{"return None;", "panic!();", "break;", "continue;"}
	if !s.inLoop {
		jumps = jumps[:2]
	}
	return jumps[w.IntN(len(jumps))]
}

func (w *rustWriter) statements(s scope) (text string) {
	s.depth++
	for range 1 + w.IntN(2) {
		text += w.statement(s) + "\n"
	}
	return text
}

func (w *rustWriter) block(s scope) string {
	if w.IntN(5) == 0 {
		return "{\n" + w.statements(s) + w.jump(s) + "\n}"
	}
	return "{\n" + w.statements(s) + "}"
}

func (w *rustWriter) match(s scope) string {
	value, record := w.call("m")
	first, rest := w.block(s), record(3)
	pattern, proof := "2", record(2)
	if w.IntN(2) == 0 {
		guard, yes, no := w.test()
		pattern, proof, rest = "2 if "+guard, yes, append(rest, no...)
	}
	w.define(value+" matches 0 | 1", record(0, 1), nil)
	w.define(value+" matches "+pattern, proof, nil)
	w.define(value+" matches _", rest, nil)
	return fmt.Sprintf("match %s {\n0 | 1 => %s\n%s => %s\n_ => %s\n}", value, first, pattern, w.block(s), w.block(s))
}

func (w *rustWriter) matchText(s scope) string {
	value, record := w.call("s")
	w.define(value+` matches "a"`, record(0), nil)
	w.define(value+` matches no arm before "b"`, record(1, 2, 3), nil)
	w.define(value+` matches "b"`, record(1), nil)
	w.define(value+` matches no arm before "cc"`, record(2, 3), nil)
	w.define(value+` matches "cc"`, record(2), nil)
	w.define(value+" matches _", record(3), nil)
	return fmt.Sprintf("match %s {\n\"a\" => %s\n\"b\" => %s\n\"cc\" => %s\n_ => %s\n}", value, w.block(s), w.block(s), w.block(s), w.block(s))
}

func (w *rustWriter) statement(s scope) string {
	loop, inner := s, scope{depth: s.depth, function: s.function}
	loop.inLoop = true
	kinds := 17
	if s.depth > 2 {
		kinds = 6
	}
	switch w.IntN(kinds) {
	case 0:
		return "let x = " + w.try() + ";"
	case 1:
		return "drop(" + w.try() + ");"
	case 2:
		return w.binding() + " else { " + w.jump(s) + " };"
	case 3:
		if s.function > 0 {
			return fmt.Sprintf([]string{"f%d();", "catch_unwind(f%d);", "let _d = Dropped(f%d);"}[w.IntN(3)], w.IntN(s.function))
		}
	case 4:
		if s.async {
			return "Pause.await;"
		}
	case 6, 7:
		return "if " + w.condition() + " " + w.block(s)
	case 8, 9:
		return "if " + w.condition() + " " + w.block(s) + " else " + w.block(s)
	case 10:
		return w.match(s)
	case 11:
		return w.matchText(s)
	case 12:
		return "while " + w.condition() + " " + w.block(loop)
	case 13:
		items, record := w.call("range")
		w.define(items+" has an element", record(1, 2), nil)
		return "for i in " + items + " " + w.block(loop)
	case 14:
		return "loop {\nif " + w.condition() + " { break; }\n" + w.statements(loop) + "}"
	case 15:
		return "(|| -> Option<u8> {\n" + w.statements(inner) + "None })();"
	case 16:
		inner.async = true
		return "drive(async {\n" + w.statements(inner) + w.statements(inner) + "None::<u8> });"
	}
	return "step();"
}

func (w *rustWriter) program() (text string) {
	const functions = 12
	names := ""
	for i := range functions {
		s := scope{function: i}
		text += fmt.Sprintf("fn f%d() -> Option<u8> {\n%s%sSome(step())\n}\n", i, w.statements(s), w.statements(s))
		names += fmt.Sprintf("f%d, ", i)
	}
	return text + "const FUNCTIONS: &[fn() -> Option<u8>] = &[" + names + "];\n"
}

// Each question that can be asked of a Rust program is compared with what the program says that it did.
func TestRustOutcomesAreTrue(t *testing.T) {
	cctest.Tool(t, "rustc")
	recorder, err := os.ReadFile("testdata/recorder.rs")
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(*rustPrograms) {
		w, dir := &rustWriter{Rand: rand.New(rand.NewPCG(seed, 1)), proofs: map[claim][]string{}}, t.TempDir()
		source := cctest.WriteFile(t, dir, "random.rs", w.program())
		words := append(strings.Fields(*rustCommand), "--edition=2021", "-Cinstrument-coverage", "-Cdebuginfo=1", "--out-dir", dir,
			cctest.WriteFile(t, dir, "main.rs", string(recorder)+`include!("random.rs");`))
		cctest.Run(t, exec.Command(words[0], words[1:]...))
		t.Run(fmt.Sprint(seed), func(t *testing.T) { w.check(t, filepath.Join(dir, "main"), source) })
	}
}

func (w *rustWriter) check(t *testing.T, program, source string) {
	target := runnertest.Open(t, runner.Config{Program: program})
	tree := newSourceTree(Sources{}, target.Coverage(), nil)
	asked, answered, paid := map[claim]bool{}, 0, 0
	for range 300 {
		input := make([]byte, 200)
		for i := range input {
			input[i] = byte(w.Uint32())
		}
		run, err := target.Run(t.Context(), input)
		if err != nil {
			t.Fatal(err)
		}
		records := strings.Fields(string(run.Stderr))
		panicked := slices.Contains(records, "0=0")
		for _, mapped := range target.Coverage().Functions {
			if mapped.Files[0] != source || mapped.NumCounters() == 0 {
				continue
			}
			f := tree.function(mapped)
			for i, tally := range f.tallies(run) {
				for _, want := range []bool{true, false} {
					c := claim{f.condition(i).text, want}
					if c.text == "" || f.Branches[i].Kind == llvmcov.Arm && !want {
						continue
					}
					proofs, known := w.proofs[c]
					did, times := slices.ContainsFunc(proofs, func(p string) bool { return slices.Contains(records, p) }), tally.Side(want)
					if !known || times.Min > 0 && !did || times.Max == 0 && did || !panicked && times.Min != times.Max {
						t.Fatalf("line %d, %+v: counted %+v in a run that recorded %s\n%s", f.Branches[i].Start.Line, c, times, records, f.source.text[f.lo:f.hi])
					}
					if asked[c] = true; did && panicked {
						answered, paid = answered+1, paid+int(min(times.Min, 1))
					}
				}
			}
		}
	}
	t.Logf("%d questions; in runs that panicked, %d of %d answers were sure", len(asked), paid, answered)
	if len(asked) < 100 || answered < 100 || paid < answered*8/10 {
		t.Error("that is too few")
	}
}
