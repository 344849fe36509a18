/* Brisk, a small language that is compiled to bytecode and then run. It was invented for
 * measuring prompts, so no model has seen it. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum token {
  T_END, T_BAD, T_NUMBER, T_NAME, T_OPEN, T_CLOSE, T_STOP, T_INTO, T_PLUS, T_LESS, T_TIMES, T_REST, T_SAME,
  T_BELOW, T_FLIP, T_SHOW, T_WHEN, T_LOOP, T_DONE, T_PUSH, T_POP, T_COUNT, T_LARGER, T_QUIT, T_MODE
};
enum op {
  OP_HALT, OP_CONST, OP_LOAD, OP_STORE, OP_ADD, OP_SUB, OP_MUL, OP_MOD, OP_EQ, OP_LT, OP_NEG, OP_MAX,
  OP_PRINT, OP_SKIP, OP_JUMP, OP_ENQUEUE, OP_DEQUEUE, OP_LENGTH, OP_ABORT, OP_OPTION
};
enum { MAX_CODE = 256, MAX_QUEUE = 4, MAX_DEPTH = 24, MAX_STEPS = 2000 };

static const struct { const char *word; enum token token; } keywords[] = {
  {"tell", T_SHOW}, {"given", T_WHEN}, {"whilst", T_LOOP}, {"fin", T_DONE}, {"stow", T_PUSH},
  {"fetch", T_POP}, {"tally", T_COUNT}, {"atop", T_LARGER}, {"bail", T_QUIT}, {"mood", T_MODE},
};

struct compiler {
  const uint8_t *next, *end;
  enum token token;
  int value, size, depth, failed;
  struct instruction { enum op op; int argument; } code[MAX_CODE];
};

static volatile int output;

static int accept(struct compiler *c, int byte) {
  if (c->next == c->end || *c->next != byte) return 0;
  c->next++;
  return 1;
}

static enum token scan_word(struct compiler *c) {
  const uint8_t *start = c->next - 1;
  while (c->next < c->end && *c->next >= 'a' && *c->next <= 'z') c->next++;
  size_t length = c->next - start;
  for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++) {
    if (strlen(keywords[i].word) == length && memcmp(keywords[i].word, start, length) == 0) return keywords[i].token;
  }
  return T_BAD;
}

/* Numbers are written in base 7. */
static enum token scan_number(struct compiler *c) {
  for (c->value = 0; c->next < c->end && *c->next >= '0' && *c->next <= '6'; c->next++) {
    c->value = (c->value * 7 + *c->next - '0') % 100000;
  }
  return T_NUMBER;
}

static enum token scan(struct compiler *c) {
  while (accept(c, ' ') || accept(c, '\n')) continue;
  if (c->next == c->end) return T_END;
  int byte = *c->next++;
  if (byte >= 'a' && byte <= 'z') return scan_word(c);
  if (byte >= 'A' && byte <= 'H') {
    c->value = 'H' - byte;
    return T_NAME;
  }
  switch (byte) {
  case '#': return scan_number(c);
  case '[': return T_OPEN;
  case ']': return T_CLOSE;
  case '.': return T_STOP;
  case '&': return T_PLUS;
  case '~': return accept(c, '>') ? T_INTO : T_LESS;
  case '@': return accept(c, '@') ? T_REST : T_TIMES;
  case '?': return accept(c, ':') ? T_SAME : T_BELOW;
  case '^': return T_FLIP;
  }
  return T_BAD;
}

static int take(struct compiler *c, enum token token) {
  if (c->token != token) return 0;
  c->token = scan(c);
  return 1;
}

static void expect(struct compiler *c, enum token token) {
  if (!take(c, token)) c->failed = 1;
}

static int emit(struct compiler *c, enum op op, int argument) {
  if (c->size == MAX_CODE - 1) c->failed = 1;
  else c->code[c->size++] = (struct instruction){op, argument};
  return c->size - 1;
}

static void expression(struct compiler *c);

static void operand(struct compiler *c) {
  int value = c->value;
  if (++c->depth > MAX_DEPTH) c->failed = 1;
  else if (take(c, T_NUMBER)) emit(c, OP_CONST, value);
  else if (take(c, T_NAME)) emit(c, OP_LOAD, value);
  else if (take(c, T_POP)) emit(c, OP_DEQUEUE, 0);
  else if (take(c, T_COUNT)) emit(c, OP_LENGTH, 0);
  else {
    expect(c, T_OPEN);
    expression(c);
    expect(c, T_CLOSE);
  }
  if (take(c, T_FLIP)) emit(c, OP_NEG, 0);
  c->depth--;
}

static enum op operator_of(enum token token) {
  switch (token) {
  case T_PLUS: return OP_ADD;
  case T_LESS: return OP_SUB;
  case T_TIMES: return OP_MUL;
  case T_REST: return OP_MOD;
  case T_SAME: return OP_EQ;
  case T_BELOW: return OP_LT;
  case T_LARGER: return OP_MAX;
  default: return OP_HALT;
  }
}

static void expression(struct compiler *c) {
  operand(c);
  for (enum op op; !c->failed && (op = operator_of(c->token)) != OP_HALT; emit(c, op, 0)) {
    take(c, c->token);
    operand(c);
  }
}

static void statement(struct compiler *c);

static void block(struct compiler *c, int start, int loops) {
  int skip = emit(c, OP_SKIP, 0);
  while (!c->failed && !take(c, T_DONE)) statement(c);
  if (loops) emit(c, OP_JUMP, start);
  c->code[skip].argument = c->size;
}

/* A statement is an expression, and then what to do with it. */
static void statement(struct compiler *c) {
  int start = c->size;
  expression(c);
  if (take(c, T_INTO)) {
    emit(c, OP_STORE, c->value);
    expect(c, T_NAME);
  } else if (take(c, T_SHOW)) emit(c, OP_PRINT, 0);
  else if (take(c, T_PUSH)) emit(c, OP_ENQUEUE, 0);
  else if (take(c, T_QUIT)) emit(c, OP_ABORT, 0);
  else if (take(c, T_MODE)) emit(c, OP_OPTION, 0);
  else if (take(c, T_WHEN)) block(c, start, 0);
  else if (take(c, T_LOOP)) block(c, start, 1);
  else c->failed = 1;
  expect(c, T_STOP);
}

struct machine { int stack[MAX_CODE], top, slots[8], queue[MAX_QUEUE], queued, verbosity; };

static void print(struct machine *m, int value) {
  if (value == 1000) output += 1;
  if (value < 0) output += 2;
  if (m->verbosity == 9) output += 3;
  if (m->queued > 2) output += 4;
}

static int arithmetic(enum op op, int64_t a, int64_t b) {
  switch (op) {
  case OP_ADD: return (a + b) % 100000;
  case OP_SUB: return (a - b) % 100000;
  case OP_MUL: return a * b % 100000;
  case OP_MOD: return b == 0 ? 0 : a % b;
  case OP_EQ: return a == b;
  case OP_LT: return a < b;
  case OP_MAX: return a > b ? a : b;
  default: return 0;
  }
}

static void run(const struct instruction *code) {
  struct machine m = {0};
  for (int pc = 0, steps = 0; steps < MAX_STEPS; steps++) {
    struct instruction in = code[pc++];
    switch (in.op) {
    case OP_HALT: return;
    case OP_CONST: m.stack[m.top++] = in.argument; break;
    case OP_LOAD: m.stack[m.top++] = m.slots[in.argument]; break;
    case OP_STORE:
      if (in.argument == 2) output += 5;
      m.slots[in.argument] = m.stack[--m.top];
      break;
    case OP_NEG: m.stack[m.top - 1] *= -1; break;
    case OP_PRINT: print(&m, m.stack[--m.top]); break;
    case OP_SKIP:
      if (m.stack[--m.top] == 0) pc = in.argument;
      break;
    case OP_JUMP: pc = in.argument; break;
    case OP_ENQUEUE:
      if (m.queued == MAX_QUEUE) return;
      m.queue[m.queued++] = m.stack[--m.top];
      break;
    case OP_DEQUEUE: m.stack[m.top++] = m.queued > 0 ? m.queue[--m.queued] : 0; break;
    case OP_LENGTH: m.stack[m.top++] = m.queued; break;
    case OP_ABORT: return;
    case OP_OPTION: m.verbosity = m.stack[--m.top]; break;
    default:
      m.top--;
      m.stack[m.top - 1] = arithmetic(in.op, m.stack[m.top - 1], m.stack[m.top]);
    }
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct compiler c = {.next = data, .end = data + size};
  c.token = scan(&c);
  while (!c.failed && c.token != T_END) statement(&c);
  if (!c.failed) run(c.code);
  return 0;
}
