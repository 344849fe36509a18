#!/bin/bash -eu
# The compilers and flags come from the fuzzer, and are lists of words.
# shellcheck disable=SC2086

cd "$SRC/sqlite"
$CC $CFLAGS -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_ENABLE_MATH_FUNCTIONS \
  -DSQLITE_EXTRA_INIT=keep_files_in_memory -DSQLITE_TEMP_STORE=3 -DSQLITE_MAX_MEMORY=250000000 \
  -c sqlite3.c -o "$WORK/sqlite3.o"
for name in harness memory_files; do
  $CC $CFLAGS -I. -c "$SRC/$name.c" -o "$WORK/$name.o"
done
$CXX $CXXFLAGS "$WORK"/{sqlite3,harness,memory_files}.o $LIB_FUZZING_ENGINE -lm -o "$OUT/sqlite_fuzzer"
cp -r "$SRC/seeds" "$OUT/"
