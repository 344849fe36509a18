/* A record is a kind, a 16-bit length, a spare byte and a checksum of those four. */
#include <stddef.h>
#include <stdint.h>
#include <sys/random.h>

static volatile int sink;
int64_t wide = -2;

__attribute__((noinline)) static int intact(const uint8_t *data) {
  unsigned sum = 1;
  for (int i = 0; i < 4; i++) sum = (sum * 7 + data[i]) & 0xff;
  return sum == data[4];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 5 || !intact(data)) return 0;
  unsigned length = data[1] | data[2] << 8, coin = 0;
  if (data[0] == 'K') sink = 1;
  if (length == 1000) sink = 2;
  for (size_t i = 0; i < size - 3; i++)
    if (data[i] == 0xee) sink = 3;
  if (wide == 5) wide++;
  if (data[0] * 0.37 + sink == 9.5) sink = 4;
  getrandom(&coin, sizeof coin, 0);
  if (coin == 12345) sink = 5;
  if ((data[0] == 'a') + (length == 2) * sink == 2) sink = 6;
  switch (data[3]) {
  case 0: sink = 7; break;
  case 1: sink += 8; break;
  case 9: sink *= 9; break;
  }
  return 0;
}
