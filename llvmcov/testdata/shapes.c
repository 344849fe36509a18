/* Conditions of every shape that clang maps in C. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define IS_DIGIT(c) ((c) >= '0' && (c) <= '9')
#define COUNT_IF(c, n) do { if (c) (n)++; } while (0)
#define DEFINE_SIGN(name) static int name(int x) { return x < 0 ? -1 : x > 0; }

int library_score(int c);

DEFINE_SIGN(sign)

static inline int never_used(int x) { return x ? 1 : 2; }

static int classify(int c) {
  switch (c) {
  case 'a':
  case 'b': return 1;
  case 'c': c++; /* falls through */
  case 'd': break;
  }
  switch (c & 3) {
  case 0: return 2;
  default: break;
  }
  return !(c == 'x' || c == 'y') && sign(c - 'm') > 0;
}

int main(void) {
  char line[256] = "";
  int total = 0;
  size_t size = fread(line, 1, sizeof line - 1, stdin);
  assert(size < sizeof line);
  for (size_t i = 0; i < size; i++) {
    if (LIKELY(line[i] != ' ' && line[i] != '\t')) total += classify(line[i]);
    else continue;
    COUNT_IF(IS_DIGIT(line[i]), total);
    if (line[i] == '!') goto done;
#if 0
    if (total) total = 0;
#endif
    if (sizeof(int) == 1 || total > 40) break;
  }
  do total -= 7;
  while (total > 0);
  while (1) {
    if (0) total++;
    break;
  }
done:
#ifdef WITH_LIBRARY
  total += library_score(line[0]);
#endif
  return total > 1000;
}
