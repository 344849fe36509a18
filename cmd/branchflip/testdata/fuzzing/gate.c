// A bug that is easy for a fuzzer, behind a gate that is not: at -O2 the password
// is folded into its hash, which gives no partial progress to follow.

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

static inline __attribute__((always_inline)) uint64_t hash(const char *s) {
  uint64_t h = 0xcbf29ce484222325u;
  for (; *s != '\0'; s++) h = (h ^ (uint8_t)*s) * 0x100000001b3u;
  return h;
}

static volatile int opened;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char word[32] = {0};
  size_t n = 0;
  for (; n < size && n < 31 && data[n] != ' '; n++) word[n] = (char)data[n];
  if (hash(word) == hash("open_sesame_now")) {
    opened = 1;
    for (; n < size; n++) {
      if (data[n] > 0xf0) abort();
    }
  }
  return 0;
}
