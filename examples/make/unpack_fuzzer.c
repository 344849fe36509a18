#include <stdint.h>

#include "unpack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char out[256];
  unpack(data, size, out, sizeof out);
  return 0;
}
