// Templates, lambdas, constructors and exceptions.
#include <iostream>
#include <stdexcept>
#include <string>

namespace shapes {
template <typename T> T clamp(T x, T top) {
  if constexpr (sizeof(T) == 1) x |= 1;
  return x > top ? top : x;
}
template <typename T> T never_instantiated(T x) { return x ? x : 1; }

struct Counter {
  explicit Counter(int start) : value(start > 2 ? start : 0) {}
  ~Counter() { if (value < 0) std::cout << value; }
  Counter &operator+=(char c) {
    if (c == '!') throw std::runtime_error("stop");
    value += c == 'a' || c == 'b';
    return *this;
  }
  int value;
};
}  // namespace shapes

int main() {
  std::string line;
  std::getline(std::cin, line);
  shapes::Counter counter(line.size());
  auto is_space = [](auto c) { return c == ' ' ? true : false; };
  try {
    for (char c : line)
      if (!is_space(c)) counter += shapes::clamp<char>(c, 'y');
  } catch (const std::exception &) {
    counter.value = 0;
  }
  return shapes::clamp(counter.value, 9) > 9 && is_space(1L);
}
