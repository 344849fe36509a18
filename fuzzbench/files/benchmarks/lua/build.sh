#!/bin/bash -eu
# The compilers and flags come from the fuzzer, and are lists of words.
# shellcheck disable=SC2086

cd "$SRC/lua/src"
objects=()
for file in *.c "$SRC"/{harness,libraries}.c; do
  case $file in
    lua.c | luac.c | linit.c | liolib.c | loslib.c | loadlib.c) continue ;; # see libraries.c
  esac
  objects+=("$WORK/$(basename "$file" .c).o")
  # The default string-hash seed mixes the time with addresses.
  $CC $CFLAGS -I. -DLUA_USE_POSIX '-Dluai_makeseed(L)=0x5eedU' -c "$file" -o "${objects[-1]}"
done
$CXX $CXXFLAGS "${objects[@]}" $LIB_FUZZING_ENGINE -lm -o "$OUT/lua_fuzzer"
cp -r "$SRC/seeds" "$OUT/"
