package questions

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

// randomProgram writes a harness full of early exits. Each leaf condition is
// written as «id:text», to be rendered with or without a call that records it.
type randomProgram struct {
	*rand.Rand
	strings.Builder
	cpp      bool
	leaves   int
	labels   int
	function int
	cases    map[int][2]int // by the id of a label: its switch's id and its value
}

const randomPrelude = `#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static uint8_t bytes[256];
static unsigned cursor, fuel;
static volatile int sink;
static jmp_buf *handler;
static int next(void) { return bytes[cursor++ & 255]; }
static int burn(void) { if (++fuel > 150) exit(0); return 0; }
__attribute__((noinline)) static int record(int id, int value) {
  uint16_t entry[2] = {(uint16_t)id, (uint16_t)value};
  write(2, entry, sizeof entry);
  return value;
}
static int hazard(int kind) {
  if (kind < 10) UNWIND;
  if (kind == 10) exit(0);
  if (kind == 11) abort();
  if (kind == 12) *(volatile int *)0 = 0;
  if (kind == 13) _exit(1);
  return kind;
}
__attribute__((noinline)) static int far_hazard(int kind) { return hazard(kind); }
static int (*volatile indirect)(int) = far_hazard;
`

const randomFunctions = 7

func generateProgram(seed uint64, cpp bool) *randomProgram {
	p := &randomProgram{Rand: rand.New(rand.NewPCG(seed, 0)), cpp: cpp, cases: map[int][2]int{}}
	if cpp {
		p.printf("#define UNWIND throw 1\nstruct Guard { ~Guard() { static volatile int n; n = n + 1; } };\n")
	} else {
		p.printf("#define UNWIND longjmp(*handler, 1)\n")
	}
	p.WriteString(randomPrelude)
	for p.function = 0; p.function < randomFunctions; p.function++ {
		p.printf("%sstatic int f%d(int arg) {\nburn();\n", p.pick("", "", "__attribute__((noinline)) "), p.function)
		if cpp && p.IntN(2) == 0 {
			p.printf("Guard guard;\n")
		}
		p.statements(3, false)
		p.printf("return %s;\n}\n", p.pick("next()", "arg", p.call()))
	}
	if cpp {
		p.printf(`extern "C" `)
	}
	p.printf("int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {\nmemcpy(bytes, data, size & 255);\n")
	for range 3 {
		p.protected(func() { p.printf("sink = f%d(next());\n", randomFunctions-1-p.IntN(3)) })
		p.printf("if (%s) sink++;\n", p.leaf())
	}
	p.printf("return 0;\n}\n")
	return p
}

func (p *randomProgram) printf(format string, args ...any) { _, _ = fmt.Fprintf(p, format, args...) }

func (p *randomProgram) pick(choices ...string) string { return choices[p.IntN(len(choices))] }

func (p *randomProgram) call() string {
	if p.function > 0 && p.IntN(2) == 0 {
		return fmt.Sprintf("f%d(next())", p.IntN(min(p.function+1, randomFunctions)))
	}
	return p.pick("hazard", "far_hazard", "indirect") + "(next())"
}

func (p *randomProgram) leaf() string {
	p.leaves++
	operand := p.pick("next()", "next()", "next()", "bytes[cursor & 255]", "bytes[3]")
	if p.IntN(5) == 0 && p.function < randomFunctions {
		operand = p.call()
	}
	return fmt.Sprintf("«%d:%s > %d»", p.leaves, operand, 60+p.IntN(140))
}

func (p *randomProgram) condition(depth int) string {
	if depth == 0 || p.IntN(3) > 0 {
		return p.leaf()
	}
	return fmt.Sprintf("%s(%s %s %s)", p.pick("", "", "!"), p.condition(depth-1), p.pick("&&", "||"), p.condition(depth-1))
}

func (p *randomProgram) statements(depth int, inLoop bool) {
	for n := 1 + p.IntN(2) + depth/3*2; n > 0; n-- {
		p.statement(depth, inLoop)
	}
}

// protected runs code so that unwinding out of it ends here.
func (p *randomProgram) protected(body func()) {
	if p.cpp {
		p.printf("try {\n")
		body()
		p.printf("} catch (int) {\nsink++;\n}\n")
		return
	}
	p.leaves++
	p.printf("{\njmp_buf here, *volatile outer = handler;\nhandler = &here;\nif («%d:setjmp(here) == 0») {\n", p.leaves)
	body()
	p.printf("}\nhandler = outer;\n}\n")
}

func (p *randomProgram) statement(depth int, inLoop bool) {
	block := func(inLoop bool) {
		p.printf("{\n")
		p.statements(depth-1, inLoop)
		p.printf("}\n")
	}
	loopBody := func() {
		p.printf("{\nburn();\n")
		p.statements(depth-1, true)
		p.printf("}\n")
	}
	kind := p.IntN(16)
	if depth == 0 {
		kind = p.IntN(7)
	}
	switch kind {
	case 0, 1:
		p.printf("sink += %s;\n", p.call())
	case 2:
		p.printf("if (%s) sink++;\n", p.condition(2))
	case 3:
		p.printf("sink += %s ? %s : 2;\n", p.condition(1), p.pick("1", p.call()))
	case 4:
		jump := p.pick("return arg", "return "+p.call(), "return 1")
		if inLoop {
			jump = p.pick(jump, "break", "continue")
		}
		p.printf("if (%s) %s;\n", p.condition(1), jump)
	case 5:
		p.printf("if (%s && %s) %s;\n", p.leaf(), p.leaf(), p.pick("UNWIND", "UNWIND", "UNWIND", "abort()", "*(volatile int *)0 = 0", "exit(0)"))
	case 6:
		p.printf("sink += far_hazard(%s ? next() : 99);\n", p.leaf())
	case 7, 8:
		p.printf("if (%s) ", p.condition(2))
		if block(inLoop); p.IntN(2) == 0 {
			p.printf("else ")
			block(inLoop)
		}
	case 9:
		p.printf("while (%s) ", p.condition(1))
		loopBody()
	case 10:
		p.leaves++
		p.printf("for (int i = 0; «%d:i < %s»; i++%s) ", p.leaves, p.pick("2", "(bytes[5] & 3)"), p.pick("", ", "+p.call()))
		loopBody()
	case 11:
		p.printf("do ")
		loopBody()
		p.printf("while (%s);\n", p.condition(1))
	case 12:
		p.leaves++
		operand := p.leaves
		p.printf("switch («%d:%s & 3») {\n", operand, p.pick("next()", p.call()))
		for value := range 1 + p.IntN(3) {
			p.leaves++
			p.cases[p.leaves] = [2]int{operand, value}
			p.printf("«%d:case %d»: ", p.leaves, value)
			block(false)
			p.printf("%s", p.pick("break;\n", "break;\n", ""))
		}
		p.printf("}\n")
	case 13:
		p.labels++
		label := p.labels
		p.printf("if (%s) goto label%d;\n", p.condition(1), label)
		block(inLoop)
		p.printf("label%d: sink++;\n", label)
	default:
		p.protected(func() { p.printf("sink += %s;\nif (%s) sink++;\n", p.call(), p.leaf()) })
	}
}

var leafMark = regexp.MustCompile(`«(\d+):([^»]*)»`)

// render returns the source, and the id of the leaf at each line and column.
func (p *randomProgram) render(recording bool) (string, map[[2]int]int) {
	ids, lines := map[[2]int]int{}, strings.Split(p.String(), "\n")
	for i, line := range lines {
		for m := leafMark.FindStringSubmatchIndex(line); m != nil; m = leafMark.FindStringSubmatchIndex(line) {
			id, _ := strconv.Atoi(line[m[2]:m[3]])
			text := line[m[4]:m[5]]
			if recording && !strings.HasPrefix(text, "case") {
				text = fmt.Sprintf("record(%d, %s)", id, text)
			}
			ids[[2]int{i + 1, m[0] + 1}], line = id, line[:m[0]]+text+line[m[1]:]
		}
		lines[i] = line
	}
	return strings.Join(lines, "\n"), ids
}
