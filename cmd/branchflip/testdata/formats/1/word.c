#include "word.h"
int word_kind(const char *text, size_t size) {
  if (size < 2) return 0;
  if (text[0] != 'K') return 0;
  if (text[1] == 'Y') return 1;
  if (text[1] == '!') __builtin_trap();
  return 2;
}
int word_digits(const char *text, size_t size) {
  int digits = 0;
  for (size_t i = 0; i < size; i++)
    if (text[i] >= '0' && text[i] <= '9') digits++;
  return digits;
}
