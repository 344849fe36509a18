#!/bin/bash -eu
# shellcheck disable=SC2086 # the flags are lists of words

$CC $CFLAGS -c cJSON.c -o "$WORK/cJSON.o"
$CC $CFLAGS -c cJSON_Utils.c -o "$WORK/cJSON_Utils.o"
ar rcs "$WORK/libcjson.a" "$WORK/cJSON.o" "$WORK/cJSON_Utils.o"

for harness in "$SRC"/*_fuzzer.c; do
  name=$(basename "$harness" .c)
  $CC $CFLAGS -I. -c "$harness" -o "$WORK/$name.o"
  $CXX $CXXFLAGS "$WORK/$name.o" "$WORK/libcjson.a" $LIB_FUZZING_ENGINE -o "$OUT/$name"
done

zip -qj "$OUT/parse_fuzzer_seed_corpus.zip" "$SRC"/seeds/*
cp "$SRC"/parse_fuzzer.{dict,options} "$OUT"
