#!/bin/bash -eu
# shellcheck disable=SC2086
$CC $CFLAGS -c pairs.c -o "$WORK/pairs.o"

fuzzer() {
  $CC $CFLAGS -I. -c "$SRC/$1.c" -o "$WORK/$1.o"
  $CXX $CXXFLAGS $LIB_FUZZING_ENGINE "$WORK/$1.o" "$WORK/pairs.o" -o "$OUT/$1"
}
fuzzer count_fuzzer
