#include "pairs.h"

int pairs_count(const char *text, size_t size) {
  int count = 0;
  for (size_t i = 0; i < size; i++) {
    if (text[i] == ';')
      count++;
  }
  return count;
}

int pairs_sum(const char *text, size_t size) {
  int sum = 0, sign = 1;
  for (size_t i = 0; i < size; i++) {
    if (text[i] >= '0' && text[i] <= '9')
      sum += sign * (text[i] - '0');
    else
      sign = text[i] == '-' ? -1 : 1;
  }
  return sum;
}
