/* The false side of `depth > 3` is derived by subtraction, so leaving parse()
 * early makes it look taken although the condition was never evaluated.
 *
 * An input is three bytes: how to leave before the condition, the depth, and how
 * to leave after it. The file is also compiled as C++, and with CHECK_ATTRIBUTE
 * set so that check() is inlined. */
#include <pthread.h>
#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static jmp_buf on_error;
static volatile int sink;

static int recurse(int n) { return sink ? 0 : (sink = 0, recurse(n + 1) * sink); }

__attribute__((CHECK_ATTRIBUTE)) static inline int check(uint8_t kind) {
  if (kind == 'J') longjmp(on_error, 1);
  if (kind == 'X') exit(0);
  if (kind == 'Q') _exit(3);
  if (kind == 'C') abort();
  if (kind == 'S') *(volatile int *)0 = 0;
  if (kind == 'P') pthread_exit(NULL);
  if (kind == 'W') pause();
  if (kind == 'R') sink = 0, recurse(0);
  while (kind == 'T') sink = sink + 1;
#ifdef __cplusplus
  if (kind == 'E') throw 1;
#endif
  return 0;
}

__attribute__((noinline)) static void parse(const uint8_t *data) {
  int depth = data[1] - '0';
  check(data[0]);
  if (depth > 3) sink = 1;
  if (data[2] == '!') abort();
  if (check(data[2]) == 0 && sink < 5) sink = 2;
}

static void *run(void *data) {
#ifdef __cplusplus
  try {
    if (!setjmp(on_error)) parse((const uint8_t *)data);
  } catch (int) {
  }
#else
  if (!setjmp(on_error)) parse(data);
#endif
  return NULL;
}

#ifdef __cplusplus
extern "C"
#endif
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  pthread_t thread;
  if (size < 3) return 0;
  if (size == 3) return run((void *)data) != NULL;
  pthread_create(&thread, NULL, run, (void *)data);
  return pthread_join(thread, NULL);
}

#ifdef WITH_MAIN
int main(int argc, char **argv) {
  uint8_t data[8];
  return LLVMFuzzerTestOneInput(data, read(0, data, sizeof data));
}
#endif
