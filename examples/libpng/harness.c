// Decodes the input as a PNG image, with the checksums enforced.

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "png.h"

enum { MAX_SIDE = 1024 };

struct source {
  const uint8_t *next;
  size_t left;
};

static void read_bytes(png_structp png, png_bytep into, size_t size) {
  struct source *source = png_get_io_ptr(png);
  if (size > source->left) {
    png_error(png, "the input ends");
  }
  memcpy(into, source->next, size);
  source->next += size;
  source->left -= size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static png_byte row[MAX_SIDE * 8];  // RGBA at 16 bits
  struct source source = {data, size};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
  png_infop info = png_create_info_struct(png);
  if (info != NULL && setjmp(png_jmpbuf(png)) == 0) {
    png_set_read_fn(png, &source, read_bytes);
    png_set_user_limits(png, MAX_SIDE, MAX_SIDE);
    png_read_info(png, info);
    png_set_expand(png);
    png_set_gray_to_rgb(png);
    png_set_scale_16(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    for (png_uint_32 n = passes * png_get_image_height(png, info); n > 0; n--) {
      png_read_row(png, row, NULL);
    }
    png_read_end(png, info);
  }
  png_destroy_read_struct(&png, &info, NULL);
  return 0;
}
