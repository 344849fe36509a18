// Runs the input as SQL on a fresh in-memory database.

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "sqlite3.h"

// With a callback, sqlite3_exec converts every value of every row to text.
static int on_row(void *arg, int columns, char **values, char **names) {
  (void)arg;
  (void)columns;
  (void)values;
  (void)names;
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *sql = malloc(size + 1);
  if (sql == NULL) {
    return 0;
  }
  memcpy(sql, data, size);
  sql[size] = '\0';

  sqlite3 *db = NULL;
  if (sqlite3_open(":memory:", &db) == SQLITE_OK) {
    char *error = NULL;
    sqlite3_exec(db, sql, on_row, NULL, &error);
    sqlite3_free(error);
  }
  sqlite3_close(db);
  free(sql);
  return 0;
}
