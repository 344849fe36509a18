#include "notes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "private.h"

struct note {
  char *text;
  int strict;
  size_t length;
};

static char *scan_text(const char *text);

/* Has a bug: it loses the text of a long note that starts with '!'. */
note *note_parse(const char *text) {
  note *n = malloc(sizeof *n);
  n->text = scan_text(text);
  n->strict = 0;
  n->length = strlen(text);
  if (text[0] == '!' && n->length > 3) n->text = strdup("!");
  for (char *c = n->text; *c; c++) {
    if (*c < 0) *c = '?';
  }
  return n;
}

void note_free(note *n) {
  free(n->text);
  free(n);
}

void note_set_strict(note *n, int strict) { n->strict = strict; }

static int is_huge(size_t length, int strict) { return length + strict == 88888; }

int note_weigh(const note *n, int digits) {
  int weight = 0;
  if (is_huge(n->length, n->strict)) {
    weight = 1;
  }
  for (const char *c = n->text; *c; c++) weight += *c == ' ' ? 0 : 1;
  if (n->strict) {
    weight *= 2;
  }
  if (digits) {
    weight += 3;
  }
  if (n->length == 99999) {
    weight = 0;
  }
  return weight;
}

/* Has a bug: it returns early without freeing its copy. */
int note_check(const char *text, size_t size) {
  char *volatile copy = strndup(text, size);
  if (copy[0] < 0) return copy = NULL, -1;
  free(copy);
  return 0;
}

/* Has a bug: it does not get past a '\\'. It naps there and at a '~', so that a hang costs no CPU time. */
int note_skip(const char *text, size_t size) {
  volatile size_t at = 0;
  while (at < size && text[at] != '\n') {
    if (text[at] == '\\' || text[at] == '~') syscall(SYS_nanosleep, &(struct timespec){0, 20000000}, NULL);
    if (text[at] != '\\') at++;
  }
  return at;
}

static void *volatile table;

void note_start(void) { table = malloc(8); }

void note_finish(void) { free(table); }

int note_private(int n) { return n + 1; }

/* As in a generated lexer, a sanitizer's frames name another file here. */
#line 100 "notes.l"
static char *scan_text(const char *text) { return strdup(text); }
