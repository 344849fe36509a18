/* The yardsticks for `make bench`: the least that it can cost to run each input
 * in a fresh fork, or to run them all in one process without any reset. Preloaded
 * into a coverage binary, it runs every length-prefixed input on stdin and copies
 * the counters to shared memory. It contains nothing and checks nothing.
 *
 * The arguments are link-time addresses in hex: the entry point,
 * LLVMFuzzerTestOneInput, and the start and the end of the counters.
 * With a fifth argument, it forks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int loop(int argc, char **argv, char **envp) {
  uintptr_t address[4];
  for (int i = 0; i < 4; i++) address[i] = strtoul(argv[1 + i], NULL, 16);
  uintptr_t bias = getauxval(AT_ENTRY) - address[0];
  size_t size = address[3] - address[2];
  void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

  mallopt(M_TRIM_THRESHOLD, 64 << 20); /* or else each input would grow the heap again */

  static uint8_t input[1 << 20];
  uint32_t length;
  while (fread(&length, sizeof length, 1, stdin) == 1 && fread(input, 1, length, stdin) == length) {
    int forks = argc > 5, status = 0;
    if (!forks || fork() == 0) {
      ((int (*)(const uint8_t *, size_t))(bias + address[1]))(input, length);
      memcpy(shared, (void *)(bias + address[2]), size);
      if (forks) _exit(0);
    }
    if (forks && (wait(&status) < 0 || status != 0)) _exit(1);
  }
  _exit(0);
}

int __libc_start_main(void *main, int argc, char **argv, void *init, void *fini, void *rtld_fini, void *stack_end) {
  __typeof__(&__libc_start_main) next = dlsym(RTLD_NEXT, "__libc_start_main");
  return next(loop, argc, argv, init, fini, rtld_fini, stack_end);
}
