#include "pairs.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  pairs_count(data, size);
  return 0;
}
