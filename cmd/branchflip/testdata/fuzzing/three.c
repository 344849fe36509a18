// Three bugs that only sanitizers show, each behind a word and each reached in two ways.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static volatile int sink;
static void *volatile kept;

static void overflow(size_t size) {
  char *name = kept = malloc(4);
  sink = name[size]; // BUG
  free(name);
}

static void add(size_t size) {
  sink = INT32_MAX - 2 + (int)size; // BUG
}

static void leak(size_t size) {
  kept = malloc(size), kept = NULL; // BUG
}

static void dispatch(const uint8_t *data, size_t size) {
  if (size < 8) return;
  if (memcmp(data, "overflow", 8) == 0) overflow(4 + size % 8);
  if (memcmp(data, "addition", 8) == 0) add(size);
  if (memcmp(data, "leakleak", 8) == 0) leak(size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 0 && data[0] == '>') dispatch(data + 1, size - 1);
  else dispatch(data, size);
  return 0;
}
