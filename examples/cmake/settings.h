#ifndef SETTINGS_H
#define SETTINGS_H

#include <stddef.h>

/* Returns the value of a key in lines of the form key=value or key="quoted value",
 * or NULL if there is none. The caller frees it. */
char *settings_get(const char *text, size_t size, const char *key);

#endif
