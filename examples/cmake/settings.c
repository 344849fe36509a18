/* A reader of settings, with a bug for `branchflip run` to find. */
#include "settings.h"

#include <stdlib.h>
#include <string.h>

static char *unquote(const char *text, size_t size) {
  char *value = malloc(size + 1), *end = value;
  for (size_t i = 1; i < size && text[i] != '"'; i++) {
    if (text[i] != '\\' || i + 1 == size) {
      *end++ = text[i];
    } else if (text[++i] == 't') {
      memset(end, ' ', 4); /* the bug: two bytes become four */
      end += 4;
    } else {
      *end++ = text[i];
    }
  }
  *end = '\0';
  return value;
}

static char *read_value(const char *text, size_t size) {
  if (size > 0 && text[0] == '"') return unquote(text, size);
  char *value = calloc(size + 1, 1);
  return memcpy(value, text, size);
}

char *settings_get(const char *text, size_t size, const char *key) {
  size_t key_size = strlen(key);
  while (size > 0) {
    const char *newline = memchr(text, '\n', size);
    size_t length = newline ? (size_t)(newline - text) : size;
    if (length > key_size && memcmp(text, key, key_size) == 0 && text[key_size] == '=') {
      return read_value(text + key_size + 1, length - key_size - 1);
    }
    if (!newline) break;
    text += length + 1;
    size -= length + 1;
  }
  return NULL;
}
