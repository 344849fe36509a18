#!/bin/sh
# What a scripted agent does in its working copy: add-harness.sh NAME STATEMENT
set -eu
[ -e "fuzz-proj/$1.c" ] || echo "fuzzer $1" >>fuzz-proj/build.sh
sed "s/pairs_count(data, size);/$2/" fuzz-proj/count_fuzzer.c >"fuzz-proj/$1.c"
