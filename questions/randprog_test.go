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
	cpp       bool
	kind      programKind
	coroutine bool // the function being written is one
	leaves    int
	labels    int
	function  int
	cases     map[int][2]int // by the id of a label: its switch's id and its value
}

// programKind says in which further ways a program leaves its functions.
type programKind int

const (
	plainExits   programKind = iota
	builtinJumps             // __builtin_longjmp, asm goto, computed goto and raw exits
	fibers                   // those with a hand-written longjmp, and a second stack
	coroutines
)

const builtinPrelude = `#define YIELD
__attribute__((noinline)) static void unwind(void *buffer) { __builtin_longjmp(buffer, 1); }
#define UNWIND unwind(handler)
`

const fiberPrelude = `#define UNWIND restore(handler)
#define YIELD if (in_fiber) other_stack()
__attribute__((returns_twice)) int save(void *buffer);
void restore(void *buffer), swap(void **from, void *to);
__asm__(".text\nsave: mov %rbx, (%rdi); mov %rbp, 8(%rdi); mov %r12, 16(%rdi); mov %r13, 24(%rdi); mov %r14, 32(%rdi); mov %r15, 40(%rdi);"
        "lea 8(%rsp), %rax; mov %rax, 48(%rdi); mov (%rsp), %rax; mov %rax, 56(%rdi); xor %eax, %eax; ret\n"
        "restore: mov (%rdi), %rbx; mov 8(%rdi), %rbp; mov 16(%rdi), %r12; mov 24(%rdi), %r13; mov 32(%rdi), %r14; mov 40(%rdi), %r15;"
        "mov 48(%rdi), %rdx; mov %rdx, %rsp; mov $1, %eax; jmp *56(%rdi)\n"
        "swap: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi); mov %rsi, %rsp;"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
static int in_fiber;
static void other_stack(void);
`

// fiberSwitch starts the function fiber, or goes on with it or with the main stack.
const fiberSwitch = `static void other_stack(void) {
  static void *stack[1 << 15] __attribute__((aligned(16))), *waiting[2];
  jmp_buf *own = handler;
  if (!waiting[1]) stack[(1 << 15) - 2] = (void *)fiber, waiting[1] = &stack[(1 << 15) - 8];
  in_fiber = !in_fiber;
  swap(&waiting[!in_fiber], waiting[in_fiber]);
  handler = own;
}
`

// A task is resumed a few times, and then destroyed or forgotten.
const coroutinePrelude = `#include <coroutine>
struct may_throw : std::suspend_never {
  void await_resume() {}
};
template <class Start> struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    Start initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int) { return {}; }
    void return_value(int value) { sink = value; }
    void unhandled_exception() { failed = true; }
    bool failed = false;
  };
  std::coroutine_handle<promise_type> handle;
};
template <class Start> static int drive(Task<Start> task) {
  for (int turns = next() & 7; turns && !task.handle.done(); turns--) task.handle.resume();
  bool failed = task.handle.promise().failed;
  if (next() & 1) task.handle.destroy();
  if (failed) throw 1;
  return next();
}
`

const randomPrelude = `#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define JUMP_IF_LOW(value, label) asm volatile goto("cmp $128, %0; jb %l1" : : "r"(value) : "cc" : label)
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
#ifdef YIELD
  if (kind == 14) __asm__ volatile("syscall" : : "a"(231), "D"(0) : "memory");
  if (kind > 200) YIELD;
#endif
  return kind;
}
__attribute__((noinline)) static int far_hazard(int kind) { return hazard(kind); }
static int (*volatile indirect)(int) = far_hazard;
`

const randomFunctions = 7

func generateProgram(seed uint64, cpp bool, kind programKind) *randomProgram {
	p := &randomProgram{Rand: rand.New(rand.NewPCG(seed, 0)), cpp: cpp, kind: kind, cases: map[int][2]int{}}
	switch {
	case cpp:
		p.printf("#define UNWIND throw 1\nstruct Guard { ~Guard() { static volatile int n; n = n + 1; } };\n")
	case kind == builtinJumps:
		p.WriteString(builtinPrelude)
	case kind == fibers:
		p.WriteString(fiberPrelude)
	default:
		p.printf("#define UNWIND longjmp(*handler, 1)\n")
	}
	p.WriteString(randomPrelude)
	if kind == coroutines {
		p.WriteString(coroutinePrelude)
	}
	for p.function = 0; p.function < randomFunctions; p.function++ {
		p.writeFunction()
	}
	if kind == fibers {
		p.printf("static void fiber(void) {\nfor (;;) {\n")
		p.protected(func() { p.printf("sink = f%d(next());\n", randomFunctions-1) })
		p.printf("other_stack();\n}\n}\n%s", fiberSwitch)
	}
	if cpp {
		p.printf(`extern "C" `)
	}
	p.printf("int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {\nmemcpy(bytes, data, size & 255);\n")
	for range 3 {
		p.protected(func() { p.printf("sink = f%d(next());\n", randomFunctions-1-p.IntN(3)) })
		p.printf("if (%s) sink++;\n", p.leaf())
		if kind == fibers {
			p.printf("if (%s) other_stack();\n", p.leaf())
		}
	}
	p.printf("return 0;\n}\n")
	return p
}

func (p *randomProgram) writeFunction() {
	attribute, n := p.pick("", "", "__attribute__((noinline)) "), p.function
	if p.coroutine = p.kind == coroutines && p.IntN(3) > 0; p.coroutine {
		p.printf("static int f%d(int arg);\n%sstatic Task<%s> task%d(int arg) {\n",
			n, attribute, p.pick("std::suspend_always", "std::suspend_never", "std::suspend_never", "may_throw"), n)
	} else {
		p.printf("%sstatic int f%d(int arg) {\n", attribute, n)
	}
	p.printf("burn();\n")
	if p.cpp && p.IntN(2) == 0 {
		p.printf("Guard guard;\n")
	}
	p.statements(3, false)
	p.printf("%s %s;\n}\n", p.returns(), p.pick("next()", "arg", p.call()))
	if p.coroutine {
		p.printf("static int f%d(int arg) { return drive(task%[1]d(arg)); }\n", n)
	}
	p.coroutine = false
}

func (p *randomProgram) returns() string {
	if p.coroutine {
		return "co_return"
	}
	return "return"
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
	save := [...]string{plainExits: "setjmp(here)", builtinJumps: "__builtin_setjmp((void **)here)", fibers: "save(here)"}[p.kind]
	p.printf("{\njmp_buf here, *volatile outer = handler;\nhandler = &here;\nif («%d:%s == 0») {\n", p.leaves, save)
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
	if p.kind != plainExits && p.IntN(10) == 0 {
		p.unseenJump(depth, block, inLoop)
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
		jump := p.returns() + p.pick(" arg", " "+p.call(), " 1")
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

// unseenJump suspends a coroutine, or jumps over a block in a way that clang does not count.
func (p *randomProgram) unseenJump(depth int, block func(inLoop bool), inLoop bool) {
	if p.coroutine {
		p.printf("%s;\n", p.pick("co_await std::suspend_always{}", "co_yield 1"))
	}
	if p.cpp || depth == 0 {
		return
	}
	p.labels++
	label := fmt.Sprint("label", p.labels)
	p.printf("%s\n", strings.ReplaceAll(p.pick(
		`__asm__ goto("cmp $128, %0; jb %l1" : : "r"(next()) : "cc" : LABEL);`,
		`JUMP_IF_LOW(next(), LABEL);`,
		`{ void *volatile to = &&LABEL; if (`+p.leaf()+`) goto *to; }`,
		`sink += ({ if (bytes[1] & 1) { sink++; } if (bytes[cursor++ & 255] & 1) goto LABEL; 1; }) && `+p.leaf()+`;`,
	), "LABEL", label))
	block(inLoop)
	p.printf("%s: sink++;\n", label)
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
