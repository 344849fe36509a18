#!/bin/sh -e
for harness in *_fuzzer.c; do
  # shellcheck disable=SC2086
  $CC $CFLAGS $LIB_FUZZING_ENGINE word.c "$harness" -o "$OUT/${harness%.c}"
done
