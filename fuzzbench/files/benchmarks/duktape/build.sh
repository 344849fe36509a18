#!/bin/bash -eu
# The compilers and flags come from the fuzzer, and are lists of words.
# shellcheck disable=SC2086

cd "$SRC/duktape/src"
$CC $CFLAGS -c duktape.c -o "$WORK/duktape.o"
$CC $CFLAGS -I. -c "$SRC/harness.c" -o "$WORK/harness.o"
$CXX $CXXFLAGS "$WORK"/{duktape,harness}.o $LIB_FUZZING_ENGINE -lm -o "$OUT/duktape_fuzzer"
cp -r "$SRC/seeds" "$OUT/"
