/* Stands for <cifuzz/cifuzz.h>, so that fuzz tests written for cifuzz build as they are. */
#ifndef BRANCHFLIP_CIFUZZ_H
#define BRANCHFLIP_CIFUZZ_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define BRANCHFLIP_EXPORT extern "C"
#else
#define BRANCHFLIP_EXPORT
#endif

#define FUZZ_TEST                                                                  \
  static void fuzz_test(const uint8_t *, size_t);                                  \
  BRANCHFLIP_EXPORT int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { \
    fuzz_test(data, size);                                                         \
    return 0;                                                                      \
  }                                                                                \
  static void fuzz_test

#define FUZZ_TEST_SETUP()                                               \
  static void fuzz_test_setup(void);                                    \
  BRANCHFLIP_EXPORT int LLVMFuzzerInitialize(int *argc, char ***argv) { \
    (void)argc, (void)argv;                                             \
    fuzz_test_setup();                                                  \
    return 0;                                                           \
  }                                                                     \
  static void fuzz_test_setup(void)

#endif
