// Narrow on purpose: it only parses, so printing, editing and cJSON_Utils are left for new harnesses.
#include <stddef.h>
#include <stdint.h>

#include "cJSON.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cJSON_Delete(cJSON_ParseWithLength((const char *)data, size));
  return 0;
}
