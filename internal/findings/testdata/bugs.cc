// A harness with one bug for each first letter.
#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <vector>

static volatile int sink;
static void *volatile kept;

namespace shapes {
template <typename T> struct Box {
  std::vector<T> items = std::vector<T>(4);
  T operator[](size_t i) const { return items.data()[i]; }
};
} // namespace shapes

static void die() { abort(); }
static void *xmalloc(size_t size) { return malloc(size); }
static int odd(int n);
static int even(int n) { return odd(n + 1) + sink; }
static int odd(int n) { return even(n + 1) + sink; }

static void copy(const uint8_t *data, size_t size) {
  char name[4];
  memcpy(name, data, size + 4);
  sink = name[0];
}

static void reuse() {
  kept = malloc(4);
  free(kept);
  sink = *(int *)kept;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  switch (size > 0 ? data[0] : 0) {
  case 'h': sink = shapes::Box<int>()[3 + size]; break;
  case 'c': copy(data, size); break;
  case 'u': reuse(); break;
  case 'd': kept = malloc(4), free(kept), free(kept); break;
  case 's': sink = *(int *)(size << 4); break;
  case 'r': sink = even(0); break;
  case 'i': sink = INT32_MAX + (int)size; break;
  case 'z': sink = 1 / sink; break;
  case 'l': kept = xmalloc(7), kept = nullptr; break;
  case 'm': kept = xmalloc(size_t(3) << 30); break;
  case 't': while (sink == 0) {} break;
  case 'a': assert(size == 0); break;
  case 'b': die(); break;
  case 'x': throw std::runtime_error("no such key");
  case 'e': exit(2);
  }
  return 0;
}
