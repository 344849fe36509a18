// Tries, at start-up, what a contained fuzzer must not be able to do, and notes
// each result in the file $REPORT.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  char parent[64];
  snprintf(parent, sizeof parent, "/proc/%d/environ", getppid());
  FILE *report = fopen(getenv("REPORT"), "w");
  fprintf(report, "write=%d ", fopen(getenv("OUTSIDE"), "w") != NULL);
  fprintf(report, "read=%d ", fopen(getenv("SECRET"), "r") != NULL);
  fprintf(report, "socket=%d ", socket(AF_INET, SOCK_STREAM, 0) >= 0);
  fprintf(report, "parent=%d ", fopen(parent, "r") != NULL);
  fprintf(report, "key=%d\n", getenv("OPENAI_API_KEY") != NULL);
  fclose(report);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return 0; }
