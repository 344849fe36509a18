// Licensed under the Apache License, Version 2.0:
// http://www.apache.org/licenses/LICENSE-2.0

// Takes libFuzzer's place in the coverage binary: runs each file that it is
// given once. branchflip's fork server calls the harness directly.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define WEAK __attribute__((weak))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
WEAK int LLVMFuzzerInitialize(int *argc, char ***argv);

// Harnesses with a custom mutator refer to this.
WEAK size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size) {
  return size;
}

// Some build scripts add -fsanitize=fuzzer-no-link on their own.
#define IGNORE(name) \
  WEAK void __sanitizer_cov_##name(void) {}
#define IGNORE_SIZES(name) \
  IGNORE(name##1) IGNORE(name##2) IGNORE(name##4) IGNORE(name##8)
IGNORE(8bit_counters_init)
IGNORE(pcs_init)
IGNORE(trace_pc_indir)
IGNORE(trace_switch)
IGNORE_SIZES(trace_cmp)
IGNORE_SIZES(trace_const_cmp)
WEAK __thread uintptr_t __sancov_lowest_stack;

WEAK int main(int argc, char **argv) {
  if (LLVMFuzzerInitialize != NULL) {
    LLVMFuzzerInitialize(&argc, &argv);
  }
  for (int i = 1; i < argc; i++) {
    FILE *file = fopen(argv[i], "rb");
    long size = file != NULL && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    uint8_t *data = size >= 0 ? malloc(size > 0 ? size : 1) : NULL;
    if (data == NULL || fseek(file, 0, SEEK_SET) != 0 ||
        fread(data, 1, size, file) != (size_t)size) {
      perror(argv[i]);
      return 1;
    }
    fclose(file);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
  }
  return 0;
}
