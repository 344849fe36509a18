// A harness whose first byte picks a behaviour.
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static volatile int sink;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  unsigned char coin = 1;
  if (size < 2) return 0;
  if (data[0] == 'C') abort();
  if (data[0] == 'H') sleep(3600);
  if (data[0] == 'S') usleep(500000);
  if (data[0] == 'F') sink = getrandom(&coin, 1, 0);
  char key = data[1] * (coin & 1);
  if (key == '!') sink = 1;
  return 0;
}
