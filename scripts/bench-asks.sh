#!/usr/bin/env bash
# Compares the kinds of ask on the example targets, at the same number of tokens.
#
# Every arm starts from the same AFL++ queue and runs without a fuzzer, so only
# the asks add coverage. Queues and finished arms are kept for the next run.
set -euo pipefail
cd "$(dirname "$0")/.."

die() {
  echo "bench-asks: $*" >&2
  exit 1
}

(($#)) || die "usage: [TARGETS=...] [ARMS=...] [TOKENS=N] bench-asks.sh --model NAME --base-url URL [FLAGS]"
branchflip=${BRANCHFLIP:-bin/branchflip}
work=${OUT:-$PWD/build/bench-asks}
tokens=${TOKENS:-30000}
read -ra targets <<<"${TARGETS:-duktape sqlite libpng}"
read -ra arms <<<"${ARMS-ladder branch gaps}"
command -v afl-clang-fast >/dev/null || die "AFL++ is missing (Debian: apt-get install afl++)"

export AFL_QUIET=1 AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_NO_AFFINITY=1

# Fuzzes target $1 for three minutes, into directory $2/afl.
make_queue() {
  local sources=build/$1/src flags
  case $1 in
    duktape) flags=("$sources/duktape.c") ;;
    sqlite) flags=("$sources/sqlite3.c" -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_ENABLE_MATH_FUNCTIONS) ;;
    libpng) flags=("-I$sources/libpng" "$sources"/libpng/*.c -lz) ;;
    *) die "unknown target $1" ;;
  esac
  echo "Making the queue of $1" >&2
  mkdir -p "$2"
  [[ -x $2/fuzzer ]] || afl-clang-fast -O1 -fsanitize=fuzzer "$sources/harness.c" "${flags[@]}" -lm -o "$2/fuzzer"
  rm -rf "$2/unfinished"
  # The target runs in a directory of its own, since SQL can write files.
  (seeds=$PWD/examples/$1/corpus && cd "$2" && afl-fuzz -V 180 -t 2000 -i "$seeds" -o unfinished -- ./fuzzer >afl.log 2>&1) ||
    die "AFL++ failed; see $2/afl.log"
  mv "$2/unfinished" "$2/afl"
}

row() { printf '%-8s %10s %8s  %-9s %8s %7s %12s\n' "$@"; }
row target executions outcomes asks requests tokens 'new outcomes'
for target in "${targets[@]}"; do
  dir=$work/$target
  [[ -d $dir/afl ]] || make_queue "$target" "$dir"
  executions=$(awk '$1 == "execs_done" { print $3 }' "$dir/afl/default/fuzzer_stats")
  for arm in "${arms[@]}"; do
    asks=() budget=$tokens
    [[ $arm == ladder ]] || asks=(--asks "$arm")
    # The other kinds shrink to fit the end of a budget. A question cannot, and reserves about this much more than it takes.
    [[ $arm != branch ]] || budget=$((tokens + 10000))
    if [[ ! -f $dir/$arm.json ]]; then
      "$branchflip" seeds --config "configs/$target.yaml" --corpus "$dir/afl/default/queue" -o "$dir/$arm" \
        --token-budget "$budget" --findings "$dir/$arm-findings" "${asks[@]}" "$@" --json >"$dir/$arm.part" 2>"$dir/$arm.log" ||
        (($? == 3)) || die "branchflip failed; see $dir/$arm.log"
      mv "$dir/$arm.part" "$dir/$arm.json"
    fi
    read -ra figures < <(python3 -c 'import json, sys
stats = json.load(sys.stdin)
print(stats["coverage"]["seeds"], *(sum(kind[key] for kind in stats["asks"].values()) for key in ("requests", "tokens", "new_outcomes")))' <"$dir/$arm.json")
    row "$target" "$executions" "${figures[0]}" "$arm" "${figures[@]:1}"
  done
done
