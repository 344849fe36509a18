#include <stddef.h>
int word_kind(const char *text, size_t size);
int word_digits(const char *text, size_t size);
