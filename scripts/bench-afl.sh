#!/usr/bin/env bash
# Compares AFL++ alone with AFL++ plus the built-in solver, on Duktape.
#
# Each arm is pinned, with all that it starts, to one core. The arms run side by
# side and swap cores between trials. llvm-cov counts the branches of the
# fuzzer's own queue, so an answer counts only once AFL++ has imported it.
set -euo pipefail
shopt -s inherit_errexit # or a count that fails would be taken for 0
cd "$(dirname "$0")/.."

die() {
  echo "bench-afl: $*" >&2
  exit 1
}

trials=${1:-3} minutes=${2:-5}
[[ $trials =~ ^[1-9][0-9]*$ && $minutes =~ ^[1-9][0-9]*$ ]] || die "usage: bench-afl.sh [TRIALS [MINUTES]]"
branchflip=${BRANCHFLIP:-bin/branchflip}
work=${OUT:-$PWD/build/bench-afl}
sources=$PWD/build/duktape/src
coverage_binary=$PWD/build/duktape/duktape_fuzzer
cc=${CC:-$(command -v clang-19 || echo clang)}
command -v afl-clang-fast >/dev/null || die "AFL++ is missing (Debian: apt-get install afl++)"
[[ -x $coverage_binary ]] || die "run make example-duktape first"
mapfile -t cores < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)), sep="\n")')
((${#cores[@]} >= 2)) || die "it needs two cores"

mkdir -p "$work"
if [[ ! $work/duktape_afl -nt $sources/harness.c ]]; then
  echo "Compiling Duktape for AFL++" >&2
  AFL_QUIET=1 afl-clang-fast -O2 -fsanitize=fuzzer "$sources"/{duktape,harness}.c -lm -o "$work/duktape_afl"
fi
rm -rf "$work"/{seeds,trial-*}
mkdir "$work/seeds"
for seed in examples/duktape/corpus/*; do
  cp "$seed" "$work/seeds/$(sha1sum <"$seed" | cut -c 1-40)" # as branchflip names them
done

# branchflip sets these too.
export AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_NO_AFFINITY=1 AFL_SYNC_TIME=1 AFL_IMPORT_FIRST=1

# Prints how many of duktape.c's branches the files in directory $1 cover.
count_branches() {
  local profiles files i file
  profiles=$(mktemp -d "$work/profiles.XXXXXX")
  mapfile -t files < <(find "$1" -maxdepth 1 -type f)
  replay() { LLVM_PROFILE_FILE=$profiles/%m.profraw "$coverage_binary" -timeout=10 -artifact_prefix="$profiles/" "$@" >/dev/null 2>&1; }
  for ((i = 0; i < ${#files[@]}; i += 200)); do
    # A crash loses the profile of its whole batch.
    replay "${files[@]:i:200}" || for file in "${files[@]:i:200}"; do replay "$file" || true; done
  done
  "$("$cc" -print-prog-name=llvm-profdata)" merge -sparse "$profiles"/*.profraw -o "$profiles/all"
  "$("$cc" -print-prog-name=llvm-cov)" export -summary-only -instr-profile "$profiles/all" "$coverage_binary" "$sources/duktape.c" |
    python3 -c 'import json, sys; print(json.load(sys.stdin)["data"][0]["totals"]["branches"]["covered"])'
  rm -r "$profiles"
}

field() { awk -v key="$2" '$1 == key { print $3 }' "$1/default/fuzzer_stats"; }

trap 'jobs -p | xargs -r kill' EXIT
from_seeds=$(count_branches "$work/seeds")
echo "Duktape, $trials trials of $minutes minutes, one core per arm. The seeds cover $from_seeds branches."
row() { printf '%-6s %12s %14s %18s %20s %9s\n' "$@"; }
row trial 'AFL++ alone' 'with builtin' 'executions alone' 'executions, builtin' imported
sum_alone=0 sum_both=0
for ((trial = 1; trial <= trials; trial++)); do
  alone=$work/trial-$trial/alone both=$work/trial-$trial/builtin
  mkdir "$work/trial-$trial"
  taskset -c "${cores[trial % 2]}" timeout --preserve-status "${minutes}m" \
    afl-fuzz -i "$work/seeds" -o "$alone" -- "$work/duktape_afl" >"$alone.log" 2>&1 &
  first=$!
  # The same clock stops both, so our start-up counts against us.
  taskset -c "${cores[(trial + 1) % 2]}" timeout --foreground --preserve-status "${minutes}m" \
    "$branchflip" fuzz --config configs/duktape.yaml --model builtin -o "$both" --fuzz-binary "$work/duktape_afl" >"$both.log" 2>&1 &
  wait $! || (($? == 3)) || die "branchflip failed; see $both.log"
  wait "$first" || die "AFL++ failed; see $alone.log"
  count_branches "$alone/default/queue" >"$alone.count" &
  branches_both=$(count_branches "$both/default/queue")
  wait $!
  branches_alone=$(<"$alone.count")
  row "$trial" "$branches_alone" "$branches_both" "$(field "$alone" execs_done)" "$(field "$both" execs_done)" "$(field "$both" corpus_imported)"
  sum_alone=$((sum_alone + branches_alone)) sum_both=$((sum_both + branches_both))
done
row mean $((sum_alone / trials)) $((sum_both / trials)) '' '' ''
((sum_both >= sum_alone)) || die "AFL++ with builtin is behind"
