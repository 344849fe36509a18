#!/bin/bash -eu
# shellcheck disable=SC2086 # the flags are lists of words

$CXX $CXXFLAGS -c tinyxml2.cpp -o "$WORK/tinyxml2.o"

for harness in "$SRC"/*_fuzzer.cpp; do
  $CXX $CXXFLAGS -I. "$harness" "$WORK/tinyxml2.o" $LIB_FUZZING_ENGINE -o "$OUT/$(basename "$harness" .cpp)"
done

zip -qj "$OUT/parse_fuzzer_seed_corpus.zip" "$SRC"/seeds/*
cp "$SRC/parse_fuzzer.dict" "$OUT"
