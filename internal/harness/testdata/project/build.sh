#!/bin/bash -eu
# shellcheck disable=SC2086
$CC $CFLAGS -c words.c -o "$WORK/words.o"
for harness in "$SRC"/*_fuzzer.c; do
  $CC $CFLAGS -I. "$harness" "$WORK/words.o" $LIB_FUZZING_ENGINE -o "$OUT/$(basename "$harness" .c)"
done
