// Records that end in a checksum, which neither a fuzzer nor a model gets right by hand.

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int sink;

static void draw_circle(const uint8_t *body) { sink = body[0] > 100 ? 1 : 2; }
static void draw_square(const uint8_t *body) { sink = body[0] % 3 == 0 ? 3 : 4; }
static void draw_text(const uint8_t *body) { sink = body[0] == ' ' ? 5 : 6; }
static void (*const shapes[])(const uint8_t *) = {draw_circle, draw_square, draw_text};

int save_picture(int fd) { return fd < 0 ? -1 : 0; }

static uint32_t checksum(const uint8_t *data, size_t size) {
  uint32_t sum = 7;
  while (size-- > 0) sum = sum * 31 + *data++;
  return sum;
}

static void read_record(const uint8_t *data, size_t size) {
  uint32_t stored;
  if (size != 8 || data[0] != 'S') return;
  memcpy(&stored, data + 4, 4);
  if (stored != checksum(data, 4)) {
    fputs("the checksum is wrong\n", stderr);
  } else if (data[1] < 3) {
    shapes[data[1]](data + 2);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size > 0 && data[0] == '!') abort();
  read_record(data, size);
  return 0;
}
