# shellcheck shell=bash disable=SC2154
# The body of the compiler's wrapper. The lines before it set home, variant, language and compiler,
# and the arrays first and last, which go before and after the project's arguments.

# The record lets a harness be built again without the rest.
printf '%s\0' "$language" "$PWD" "$@" >"$home/calls/${EPOCHREALTIME-}-$$"

# A response file may hold flags too. A long one is a list of objects that would not fit the command line.
given=()
for arg; do
  if [[ $arg == @* && -f ${arg#@} ]] && (($(wc -c <"${arg#@}") < 65536)); then
    mapfile -d '' -O "${#given[@]}" given < <(tr -d '\r' <"${arg#@}" | xargs -r printf '%s\0')
    wait $! || exit
  else
    given+=("$arg")
  fi
done

args=() more=() engine='' shared='' links=yes held=''

# to_linker passes on the linker's arguments, except for those that refuse or hide instrumentation: a shared
# library leaves the runtimes' symbols to the fuzzer, the runtimes cause warnings, and stacks need symbols.
to_linker() {
  local word
  for word; do
    case $held$word in
      -z | --exclude-libs) held="$word " && continue ;;
      '-z defs' | -zdefs | -no-undefined | --no-undefined | --no-allow-shlib-undefined | --unresolved-symbols=report-all) ;;
      --exclude-libs[\ =]* | -fatal-warnings | --fatal-warnings | -s | -S | --strip-all | --strip-debug) ;;
      *,*) args+=(${held:+"-Wl,${held% }"} -Xlinker "$word") ;;
      *) args+=("-Wl,${held/ /,}$word") ;; # AFL++ would take a bare -E for the compiler's
    esac
    held=''
  done
}

for ((i = 0; i < ${#given[@]}; i++)); do
  arg=${given[i]}
  case $arg in
    -c | -S | -E | -M | -MM | -fsyntax-only) links='' ;;
    -shared | --shared) shared=yes ;;
    -lFuzzingEngine | /usr/lib/libFuzzingEngine.a) arg=-fsanitize=fuzzer ;;
    # libFuzzer's runtime was built for the system's C++ library.
    -stdlib=libc++ | -lc++abi) continue ;;
    -lc++) arg=-lstdc++ ;;
    # A fuzzer finds the build's shared libraries from any directory.
    -L/*) more+=(-Xlinker -rpath -Xlinker "${arg#-L}") ;;
    -L?*) more+=(-Xlinker -rpath -Xlinker "$PWD/${arg#-L}") ;;

    # Coverage and stacks must name the sources where they are. __FILE__ stays as the project wants it.
    -ffile-prefix-map=*) arg=-fmacro-prefix-map=${arg#*=} ;;
    -fdebug-prefix-map=* | -fcoverage-prefix-map=* | -f*-compilation-dir=*) continue ;;
    -fdebug-compilation-dir) ((i += 1)) && continue ;;
    -Xclang)
      case ${given[++i]} in
        -fdebug-prefix-map=* | -fcoverage-prefix-map=* | -f*-compilation-dir=*) ;;
        -f*-compilation-dir) ((i += 2)) ;;
        *) args+=(-Xclang "${given[i]}") ;;
      esac
      continue
      ;;
    # They need the debug information in the fuzzer, and the sanitizers need the dynamic loader.
    -s | -g0 | -gsplit-dwarf* | -static | --static | -static-pie) continue ;;

    -Wl,*) IFS=, read -ra words <<<"${arg#-Wl,}"; to_linker "${words[@]}"; continue ;;
    -Xlinker) to_linker "${given[++i]}"; continue ;;
    -z) to_linker -z "${given[++i]}"; continue ;;
    --no-undefined) continue ;;
  esac
  if [[ $arg == -fsanitize=* ]]; then
    list=,${arg#*=},
    [[ $list != *,fuzzer,* ]] || engine=yes
    if [[ $variant != libfuzzer ]]; then
      list=${list//,fuzzer,/,}
      list=${list//,fuzzer-no-link,/,}
      [[ $list != , && $variant != coverage ]] || continue
      arg=-fsanitize=${list:1:-1}
    fi
  fi
  args+=("$arg")
done

if [[ $engine && $links ]]; then
  case $variant in
    coverage) more+=(-fsanitize=fuzzer '-fno-sanitize-coverage=inline-8bit-counters,indirect-calls,trace-cmp,pc-table,stack-depth') ;;
    afl | cmplog) more+=(-fsanitize=fuzzer -lstdc++) ;;
    replayer)
      # Compiled apart from the project's flags, which may be for C++.
      driver=$home/tmp/replayer-$$.o
      "$compiler" -O1 -fPIC -c "$home/tools/cmake/replayer.c" -o "$driver" || exit
      more+=(-Xlinker "$driver" -lstdc++)
      ;;
  esac
  more+=(-lm -ldl -pthread)
fi
[[ $links ]] || more=()
[[ $variant != cmplog ]] || export AFL_LLVM_CMPLOG=1
call=("$compiler" "${first[@]}" "${args[@]}" "${more[@]}" "${last[@]}")
[[ $variant == coverage && $links && $engine$shared ]] || AFL_QUIET=1 exec "${call[@]}"

# Every fuzzer imports pthread_create for libFuzzer's sake, so only the linker can tell whether the
# project's own code starts threads. If it does, the builder starts again with atomic counters.
starters=(pthread_create thrd_create __kmpc_fork_call g_thread_new g_thread_try_new g_thread_pool_new uv_thread_create
  _ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE)
names="($(IFS='|' && echo "${starters[*]}")|std::thread::_M_start_thread)"
trace=$home/tmp/link-$$ traced=": (reference to|(shared |lazy |common )?definition of) $names"
LC_ALL=C "${call[@]}" "${starters[@]/#/-Wl,--trace-symbol=}" >"$trace.out" 2>"$trace.err"
status=$?
grep -avE "$traced" "$trace.out"
grep -avE "$traced" "$trace.err" >&2
if grep -ahE ": reference to $names" "$trace.out" "$trace.err" | grep -qavE '/libclang_rt\.|\.so[.0-9]*: reference to '; then
  : >"$home/calls/threads"
fi
rm -f "$trace.out" "$trace.err"
exit $status
