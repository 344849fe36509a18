/* Loom, a binary format for weaving patterns. It was invented for measuring prompts, so no
 * model has seen it. A file is read and checked as a whole, and only then woven. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TAG(a, b) ((a) << 8 | (b))
#define TAG_YARN TAG('y', 'n')
#define TAG_PICK TAG('p', 'k')
#define TAG_BORDER TAG('b', 'd')
#define TAG_REPEAT TAG('r', 'p')
#define TAG_TITLE TAG('t', 't')

enum { MAX_YARNS = 8, MAX_PICKS = 16, MAX_WIDTH = 64 };
enum weave { PLAIN = 1, TWILL = 2, SATIN = 5, LENO = 6 };
enum fibre { WOOL, SILK, FLAX, WIRE };
enum { MIRRORED = 1, FRINGED = 4 };

struct yarn { int fibre, twist; uint32_t colour; };
struct pick { int yarn, tension, lifts; uint8_t shafts[8]; };
struct cloth {
  int weave, options, width, edition;
  struct yarn yarns[MAX_YARNS];
  struct pick picks[MAX_PICKS];
  int yarn_count, pick_count, border, border_yarn, repeats, shift;
  char title[16];
};
struct reader { const uint8_t *next, *end; int failed; };

static volatile int output;

static unsigned take(struct reader *r) {
  if (r->next == r->end) {
    r->failed = 1;
    return 0;
  }
  return *r->next++;
}

/* Six bits at a time, the highest first. Bit 6 says that more follow. */
static unsigned take_number(struct reader *r) {
  unsigned n = 0, byte;
  do {
    byte = take(r);
    n = n << 6 | (byte & 0x3f);
  } while (byte & 0x40);
  return n;
}

static unsigned seal(const uint8_t *bytes, size_t size, unsigned state) {
  for (size_t i = 0; i < size; i++) state = ((state << 3 | state >> 13) ^ bytes[i] * 29) & 0xffff;
  return state;
}

static int sealed(struct reader *r, const uint8_t *start, unsigned salt) {
  unsigned computed = seal(start, r->next - start, salt);
  unsigned stored = take(r);
  stored |= take(r) << 8;
  return computed == stored && !r->failed;
}

static int read_head(struct reader *r, struct cloth *c) {
  const uint8_t *start = r->next;
  if (take(r) != 0xb7 || take(r) != 'L') return 0;
  unsigned packed = take(r);
  c->weave = packed >> 5;
  c->options = packed & 7;
  c->edition = take(r) ^ 0x5a;
  c->width = take_number(r);
  if (c->width < 1 || c->width > MAX_WIDTH) return 0;
  return sealed(r, start, 0x1d0f);
}

static int read_yarn(struct reader *r, struct cloth *c) {
  if (c->yarn_count == MAX_YARNS) return 0;
  struct yarn *y = &c->yarns[c->yarn_count++];
  unsigned packed = take(r);
  y->fibre = packed & 3;
  y->twist = (int)(packed >> 2) - 32;
  y->colour = take_number(r);
  return 1;
}

static int read_pick(struct reader *r, struct cloth *c) {
  if (c->pick_count == MAX_PICKS) return 0;
  struct pick *p = &c->picks[c->pick_count++];
  p->tension = take_number(r) * 5;
  p->yarn = take(r) - 1;
  if (p->yarn < 0 || p->yarn >= c->yarn_count) return 0;
  while (r->next < r->end && p->lifts < 8) p->shafts[p->lifts++] = take(r) ^ 0x80;
  return 1;
}

static int read_border(struct reader *r, struct cloth *c) {
  c->border_yarn = take(r) - 1;
  c->border = take(r) / 3;
  return c->border_yarn >= 0 && c->border_yarn < c->yarn_count;
}

static int read_repeat(struct reader *r, struct cloth *c) {
  unsigned packed = take(r);
  c->repeats = packed & 15;
  c->shift = packed >> 4;
  return 1;
}

static int read_title(struct reader *r, struct cloth *c) {
  for (size_t i = 0; r->next < r->end && i < sizeof c->title - 1; i++) c->title[i] = take(r) - i;
  return 1;
}

static int read_section(struct reader *file, struct cloth *c, unsigned index) {
  const uint8_t *start = file->next;
  size_t size = take_number(file);
  unsigned tag = take(file) << 8;
  tag |= take(file);
  if (size > (size_t)(file->end - file->next)) return 0;
  struct reader body = {file->next, file->next + size, 0};
  file->next += size;
  if (!sealed(file, start, index)) return 0;
  int ok = 1;
  switch (tag) {
  case TAG_YARN: ok = read_yarn(&body, c); break;
  case TAG_PICK: ok = read_pick(&body, c); break;
  case TAG_BORDER: ok = read_border(&body, c); break;
  case TAG_REPEAT: ok = read_repeat(&body, c); break;
  case TAG_TITLE: ok = read_title(&body, c); break;
  }
  return ok && !body.failed;
}

static int read_cloth(const uint8_t *data, size_t size, struct cloth *c) {
  struct reader file = {data, data + size, 0};
  if (!read_head(&file, c)) return 0;
  for (unsigned index = 1; file.next < file.end; index++) {
    if (!read_section(&file, c, index)) return 0;
  }
  return c->pick_count > 0;
}

static void dye(const struct yarn *y) {
  if (y->colour == 0xc0de) output += 1;
  if (y->colour > 4000) output += 2;
  switch (y->fibre) {
  case WOOL: output += 3; break;
  case SILK: output *= 3; break;
  case FLAX: output -= 5; break;
  case WIRE: output ^= 7; break;
  }
  if (y->twist < -20) output += 4;
}

static void throw_shuttle(const struct cloth *c, const struct pick *p) {
  if (p->tension == 385) output += 5;
  if (p->lifts > 5) output += 6;
  for (int i = 0; i < p->lifts; i++) {
    if (p->shafts[i] == 0x11) output += 7;
    if (p->shafts[i] >= c->width) output += 8;
  }
  if (p->yarn == 2) output += 9;
  dye(&c->yarns[p->yarn]);
}

static void finish(const struct cloth *c) {
  if (c->options & FRINGED) output += 10;
  if (c->border > 20) output += 11;
  if (c->border_yarn == 1) output += 12;
  if (strcmp(c->title, "tartan") == 0) output += 13;
  if (c->edition == 7) output += 14;
}

static void weave(const struct cloth *c) {
  switch (c->weave) {
  case PLAIN: output += 15; break;
  case TWILL: output *= 5; break;
  case SATIN: output -= 17; break;
  case LENO: output ^= 19; break;
  default: return;
  }
  if (c->width == MAX_WIDTH) output += 20;
  if (c->options & MIRRORED) output += 21;
  for (int pass = 0; pass <= c->repeats; pass++) {
    if (pass * c->shift > 40) output += 22;
    for (int i = 0; i < c->pick_count; i++) throw_shuttle(c, &c->picks[i]);
  }
  finish(c);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct cloth cloth = {0};
  if (read_cloth(data, size, &cloth)) weave(&cloth);
  return 0;
}
