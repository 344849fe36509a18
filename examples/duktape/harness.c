// Evaluates the input as a script in a fresh Duktape heap.

#include <stddef.h>
#include <stdint.h>

#include "duktape.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  duk_context *ctx = duk_create_heap_default();
  if (ctx == NULL) {
    return 0;
  }
  duk_peval_lstring(ctx, (const char *)data, size);
  duk_safe_to_string(ctx, -1);  // the result or the error
  duk_destroy_heap(ctx);
  return 0;
}
