#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void greet(const uint8_t *name, size_t size) {
  if (size == 5 && memcmp(name, "world", 5) == 0)
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 6 && memcmp(data, "hello ", 6) == 0)
    greet(data + 6, size - 6);
  return 0;
}
