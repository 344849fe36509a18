#include "words.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  words_count(data, size);
  return 0;
}
