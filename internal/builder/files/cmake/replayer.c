/* Runs a fuzz test on the files and directories that it is given, or else on the empty input.
 * It needs no fuzzing engine, and compiles as C and as C++. Part of branchflip, Apache-2.0. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include <dirent.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#ifdef __cplusplus
extern "C" {
#endif
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* A custom mutator refers to this. A replay never mutates. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size) {
  (void)data;
  (void)max_size;
  return size;
}
#ifdef __cplusplus
}
#endif

static unsigned long passed;

static void require(int good, const char *path) {
  if (!good) {
    perror(path);
    exit(1);
  }
}

static void run_file(const char *path, size_t size) {
  /* Exactly the input's size, so that AddressSanitizer sees a read past its end. */
  uint8_t *data = (uint8_t *)malloc(size);
  FILE *file = fopen(path, "rb");
  require(file && (size == 0 || (data && fread(data, 1, size, file) == size)), path);
  fclose(file);
  fprintf(stderr, "Running: %s\n", path);
  LLVMFuzzerTestOneInput(data, size);
  free(data);
  passed++;
}

static void run(const char *path) {
  struct stat info;
  struct dirent **entries;
  int count, i;
  require(stat(path, &info) == 0, path);
  if (!S_ISDIR(info.st_mode)) {
    run_file(path, (size_t)info.st_size);
    return;
  }
  count = scandir(path, &entries, NULL, alphasort);
  require(count >= 0, path);
  for (i = 0; i < count; i++) {
    size_t size = strlen(path) + strlen(entries[i]->d_name) + 2;
    char *inner = (char *)malloc(size);
    require(inner != NULL, path);
    snprintf(inner, size, "%s/%s", path, entries[i]->d_name);
    if (entries[i]->d_name[0] != '.') run(inner);
    free(inner);
    free(entries[i]);
  }
  free(entries);
}

int main(int argc, char **argv) {
  int i;
  if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
  if (argc < 2) run_file("/dev/null", 0);
  for (i = 1; i < argc; i++) run(argv[i]);
  fprintf(stderr, "Inputs that passed: %lu\n", passed);
  return 0;
}
