// FuzzBench runs inputs as root in a privileged container, so ATTACH and
// VACUUM INTO must not reach real files.

#include "sqlite3.h"

// SQLite calls this at the end of its initialization (SQLITE_EXTRA_INIT).
int keep_files_in_memory(const char *unused) {
  (void)unused;
  return sqlite3_vfs_register(sqlite3_vfs_find("memdb"), 1);
}
