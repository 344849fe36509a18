/* A run-length decoder, with a bug for `branchflip run` to find. */
#include "unpack.h"

#include <string.h>

int unpack(const unsigned char *text, size_t size, char *out, int capacity) {
  int length = 0, count = 0;
  for (size_t i = 0; i < size; i++) {
    if (text[i] >= '0' && text[i] <= '9') {
      count = count * 10 + (text[i] - '0'); /* the bug: nothing bounds the count */
      continue;
    }
    if (count > capacity - length) return -1;
    memset(out + length, text[i], count);
    length += count;
    count = 0;
  }
  return length;
}
