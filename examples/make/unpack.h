#ifndef UNPACK_H
#define UNPACK_H

#include <stddef.h>

/* Expands run-length text, in which 3a2b stands for aaabb. Returns its length, or -1 if it does not fit. */
int unpack(const unsigned char *text, size_t size, char *out, int capacity);

#endif
