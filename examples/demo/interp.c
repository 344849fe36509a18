// A tiny interpreter, bundled as branchflip's demo target.
//
//   let n = 3;                 # variables are the letters a to z
//   while n > 0 { push n * n; let n = n - 1; }
//   if pop == 1 { assert depth == 2; } else { clear; }
//   pragma strict;
//
// It holds one deliberate bug, in run_pragma.

#include <ctype.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SOURCE 4096
#define MAX_WORD 31
#define MAX_STEPS 5000
#define MAX_NESTING 24
#define MAX_VALUE 1000000
#define STACK_SIZE 8

#define IS_WORD_CHAR(c) (isalnum(c) || (c) == '_')
#define IN_RANGE(v) ((v) >= -MAX_VALUE && (v) <= MAX_VALUE)

enum token {
  T_END, T_NUMBER, T_WORD,
  T_LET, T_IF, T_ELSE, T_WHILE, T_PUSH, T_POP, T_DEPTH, T_CLEAR, T_ASSERT, T_PRAGMA,
  T_PLUS, T_MINUS, T_STAR, T_SLASH, T_PERCENT, T_LESS, T_GREATER, T_EQUAL, T_ASSIGN,
  T_LPAREN, T_RPAREN, T_LBRACE, T_RBRACE, T_SEMICOLON,
};

enum { FLAG_STRICT = 1, FLAG_SATURATE = 2 };

struct interp {
  const uint8_t *pos, *end;  // the source not yet read
  enum token token;
  int64_t number;            // the value of a T_NUMBER
  char word[MAX_WORD + 1];   // the text of a T_WORD
  int64_t vars[26], stack[STACK_SIZE];
  uint32_t defined;          // a bit for each variable
  int depth, steps, nesting, flags;
  int *trace_level;          // never allocated
  const char *error;
  jmp_buf on_error;
};

static void *checked_malloc(size_t size) {
  void *p = malloc(size);
  if (p == NULL) abort();
  return memset(p, 0, size);
}

static _Noreturn void fail(struct interp *in, const char *message) {
  in->error = message;
  longjmp(in->on_error, 1);
}

// 64-bit FNV-1a.
static uint64_t hash(const char *s) {
  uint64_t h = 0xcbf29ce484222325u;
  for (; *s != '\0'; s++) h = (h ^ (uint8_t)*s) * 0x100000001b3u;
  return h;
}

static enum token keyword(const char *word) {
  if (strcmp(word, "let") == 0) return T_LET;
  if (strcmp(word, "if") == 0) return T_IF;
  if (strcmp(word, "else") == 0) return T_ELSE;
  if (strcmp(word, "while") == 0) return T_WHILE;
  if (strcmp(word, "push") == 0) return T_PUSH;
  if (strcmp(word, "pop") == 0) return T_POP;
  if (strcmp(word, "depth") == 0) return T_DEPTH;
  if (strcmp(word, "clear") == 0) return T_CLEAR;
  if (strcmp(word, "assert") == 0) return T_ASSERT;
  if (strcmp(word, "pragma") == 0) return T_PRAGMA;
  return T_WORD;
}

static enum token scan_word(struct interp *in) {
  size_t length = 0;
  while (in->pos < in->end && IS_WORD_CHAR(*in->pos)) {
    if (length == MAX_WORD) fail(in, "word too long");
    in->word[length++] = (char)*in->pos++;
  }
  in->word[length] = '\0';
  return keyword(in->word);
}

static enum token scan_number(struct interp *in) {
  int base = 10;
  if (in->end - in->pos > 2 && memcmp(in->pos, "0b", 2) == 0) {
    base = 2;
    in->pos += 2;
  }
  in->number = 0;
  while (in->pos < in->end && isdigit(*in->pos)) {
    int digit = *in->pos++ - '0';
    if (digit >= base) fail(in, "bad digit");
    in->number = in->number * base + digit;
    if (in->number > MAX_VALUE) fail(in, "number too large");
  }
  return T_NUMBER;
}

static enum token scan(struct interp *in) {
  while (in->pos < in->end) {
    if (isdigit(*in->pos)) return scan_number(in);
    if (IS_WORD_CHAR(*in->pos)) return scan_word(in);
    switch (*in->pos++) {
      case ' ': case '\t': case '\n': break;
      case '#':
        while (in->pos < in->end && *in->pos != '\n') in->pos++;
        break;
      case '+': return T_PLUS;
      case '-': return T_MINUS;
      case '*': return T_STAR;
      case '/': return T_SLASH;
      case '%': return T_PERCENT;
      case '<': return T_LESS;
      case '>': return T_GREATER;
      case '(': return T_LPAREN;
      case ')': return T_RPAREN;
      case '{': return T_LBRACE;
      case '}': return T_RBRACE;
      case ';': return T_SEMICOLON;
      case '=':
        if (in->pos == in->end || *in->pos != '=') return T_ASSIGN;
        in->pos++;
        return T_EQUAL;
      default: fail(in, "unexpected character");
    }
  }
  return T_END;
}

// Every token read is a step, so every program ends.
static void advance(struct interp *in) {
  if (++in->steps > MAX_STEPS) fail(in, "too many steps");
  in->token = scan(in);
}

static int match(struct interp *in, enum token token) {
  if (in->token != token) return 0;
  advance(in);
  return 1;
}

static void expect(struct interp *in, enum token token) {
  if (!match(in, token)) fail(in, "unexpected token");
}

static int variable(struct interp *in) {
  if (in->token != T_WORD) fail(in, "expected a variable");
  if (!islower(in->word[0]) || in->word[1] != '\0') fail(in, "unknown name");
  int index = in->word[0] - 'a';
  advance(in);
  return index;
}

static int64_t limit(struct interp *in, int64_t value) {
  if (IN_RANGE(value)) return value;
  if (in->flags & FLAG_SATURATE) return value < 0 ? -MAX_VALUE : MAX_VALUE;
  fail(in, "overflow");
}

static int64_t expression(struct interp *in);

static int64_t operand(struct interp *in) {
  if (++in->nesting > MAX_NESTING) fail(in, "nested too deeply");
  int64_t value;
  if (in->token == T_NUMBER) {
    value = in->number;
    advance(in);
  } else if (match(in, T_MINUS)) {
    value = -operand(in);
  } else if (match(in, T_LPAREN)) {
    value = expression(in);
    expect(in, T_RPAREN);
  } else if (match(in, T_DEPTH)) {
    value = in->depth;
  } else if (match(in, T_POP)) {
    if (in->depth == 0) fail(in, "stack is empty");
    value = in->stack[--in->depth];
  } else {
    int index = variable(in);
    if ((in->flags & FLAG_STRICT) && !(in->defined >> index & 1)) fail(in, "undefined variable");
    value = in->vars[index];
  }
  in->nesting--;
  return value;
}

static int64_t product(struct interp *in) {
  int64_t left = operand(in);
  while (in->token == T_STAR || in->token == T_SLASH || in->token == T_PERCENT) {
    enum token op = in->token;
    advance(in);
    int64_t right = operand(in);
    if (op == T_STAR) {
      left = limit(in, left * right);
    } else {
      if (right == 0) fail(in, "division by zero");
      left = op == T_SLASH ? left / right : left % right;
    }
  }
  return left;
}

static int64_t sum(struct interp *in) {
  int64_t left = product(in);
  for (;;) {
    if (match(in, T_PLUS)) left = limit(in, left + product(in));
    else if (match(in, T_MINUS)) left = limit(in, left - product(in));
    else return left;
  }
}

static int64_t expression(struct interp *in) {
  int64_t left = sum(in);
  if (match(in, T_LESS)) return left < sum(in);
  if (match(in, T_GREATER)) return left > sum(in);
  if (match(in, T_EQUAL)) return left == sum(in);
  return left;
}

static void statement(struct interp *in);

// Runs a block, or only reads past it. Returns run.
static int block(struct interp *in, int run) {
  if (++in->nesting > MAX_NESTING) fail(in, "nested too deeply");
  expect(in, T_LBRACE);
  while (!match(in, T_RBRACE)) {
    if (in->token == T_END) fail(in, "unclosed block");
    if (run) statement(in);
    else if (in->token == T_LBRACE) block(in, 0);
    else advance(in);
  }
  in->nesting--;
  return run;
}

static void run_while(struct interp *in) {
  const uint8_t *condition = in->pos;
  do {
    in->pos = condition;
    advance(in);
  } while (block(in, expression(in) != 0));
}

static void run_pragma(struct interp *in) {
  if (in->token != T_WORD) fail(in, "expected a pragma");
  if (strcmp(in->word, "strict") == 0) {
    in->flags |= FLAG_STRICT;
  } else if (strcmp(in->word, "saturate") == 0) {
    in->flags |= FLAG_SATURATE;
  } else if (hash(in->word) == hash("trace_every_statement")) {
    // The bug: a write through a null pointer. Comparing hashes gives a fuzzer
    // no partial progress to follow, but the word is plain to a reader.
    *in->trace_level = 1;
  }
  advance(in);
}

static void statement(struct interp *in) {
  if (in->token == T_WHILE) {
    run_while(in);
    return;
  }
  if (match(in, T_IF)) {
    int taken = block(in, expression(in) != 0);
    if (match(in, T_ELSE)) block(in, !taken);
    return;
  }
  if (match(in, T_LET)) {
    int index = variable(in);
    expect(in, T_ASSIGN);
    in->vars[index] = expression(in);
    in->defined |= 1u << index;
  } else if (match(in, T_PUSH)) {
    int64_t value = expression(in);
    if (in->depth == STACK_SIZE) fail(in, "stack is full");
    in->stack[in->depth++] = value;
  } else if (match(in, T_CLEAR)) {
    in->depth = 0;
  } else if (match(in, T_ASSERT)) {
    if (expression(in) == 0) fail(in, "assertion failed");
  } else if (match(in, T_PRAGMA)) {
    run_pragma(in);
  } else {
    expression(in);
  }
  expect(in, T_SEMICOLON);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > MAX_SOURCE) return 0;
  struct interp *in = checked_malloc(sizeof *in);
  in->pos = data;
  in->end = data + size;
  if (setjmp(in->on_error) == 0) {
    advance(in);
    while (in->token != T_END) statement(in);
  }
  free(in);
  return 0;
}
