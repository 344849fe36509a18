#include <stddef.h>

/* Counts the semicolons in text. */
int pairs_count(const char *text, size_t size);
/* Adds up the digits in text, and subtracts those after a minus sign. */
int pairs_sum(const char *text, size_t size);
