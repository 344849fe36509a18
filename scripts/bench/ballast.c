/* Preloaded into a target, this gives its start-up a heap of 200 MB in small blocks. */
#include <stdlib.h>

void *ballast;

__attribute__((constructor)) static void fill_heap(void) {
  for (int i = 0; i < 200000; i++) {
    void **block = malloc(1000);
    *block = ballast;
    ballast = block;
  }
}
