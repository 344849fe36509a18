// A licence.

#include <geo/path.h>

int LLVMFuzzerTestOneInput(const unsigned char *data, unsigned long size) { return 0; }
