#include <stdint.h>
#include <stdlib.h>

#include "settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  free(settings_get((const char *)data, size, "title"));
  return 0;
}
