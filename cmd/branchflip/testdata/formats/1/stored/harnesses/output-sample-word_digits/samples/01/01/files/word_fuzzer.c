#include "word.h"
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  word_digits(data, size);
  return 0;
}
