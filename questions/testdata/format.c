/* A parser with one of each thing that questions have to get right. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "format.h"

#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define IS_MARK(c) ((c) == MARK)
#define MARK '#'
#define NEED(n) do { if (size < (n)) return -1; } while (0)
#define TRACE(what) do { } while (0)
#define EACH(i, n) for (size_t i = 0; i < (n); i++)

static volatile int sink;
static int verbose;
static int table[8];

static void fill_table(void) {
  for (int i = 0; i < 8; i++) {
    if (i > 100) sink = 0;
    table[i] = i;
  }
}

static int shared_helper(int value, int check) {
  if (!check) return 0;
  if (value == 'Z') sink = 1;
  return 1;
}

static void read_table(const uint8_t *data, size_t size) {
  EACH(i, size) {
    if (data[i] == '|') sink += table[i & 7];
    else if (data[i] == ',') sink--;
  }
}

static int read_text(const uint8_t *data, size_t size) {
  NEED(3);
  TRACE("text");
  char *copy = malloc(size);
  if (copy == NULL) return -1;
  assert(size > 0);
  if (verbose) sink = 2;
  if (data[0] == '~') {
    sink = 3; /* never executed */
  }
  EACH(i, size) {
    if (UNLIKELY(data[i] == '\\' || IS_MARK(data[i]))) sink = 4;
  }
  if (data[1] - '0' > max_depth) sink = 5;
  free(copy);
  return shared_helper(data[2], 1);
}

static int (*const readers[])(const uint8_t *, size_t) = {NULL, read_text};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fill_table();
  shared_helper(0, 0);
  if (size < 5) return 0;
  if (memcmp(data, "FMT", 3) != 0) return 0;
  uint8_t coin = 0;
  if (data[size - 1] == '?') getrandom(&coin, 1, 0);
  if (coin & 1) sink = 6;
  if (data[size - 1] == '!') abort();
  switch (data[3] - '0') {
  case KIND_TEXT:
    sink = readers[sink * 0 + 1](data + 4, size - 4);
    break;
  case KIND_IMAGE:
    sink = 7;
    break;
  case KIND_TABLE:
    read_table(data + 4, size - 4);
    break;
  }
  return 0;
}
