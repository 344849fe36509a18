# shellcheck shell=bash disable=SC2154
# The body of the compiler's wrapper. The lines before it set home, variant, language, compiler and always.

# The record lets a harness be built again without the rest.
printf '%s\0' "$language" "$PWD" "$@" >"$home/calls/${EPOCHREALTIME-}-$$"

args=() more=() engine='' links=yes
for arg; do
  case $arg in
    -c | -S | -E | -M | -MM | -fsyntax-only) links='' ;;
    -lFuzzingEngine | /usr/lib/libFuzzingEngine.a) arg=-fsanitize=fuzzer ;;
    # libFuzzer's runtime was built for the system's C++ library.
    -stdlib=libc++ | -lc++abi) continue ;;
    -lc++) arg=-lstdc++ ;;
    # A fuzzer finds the build's shared libraries from any directory.
    -L/*) more+=(-Xlinker -rpath -Xlinker "${arg#-L}") ;;
    -L?*) more+=(-Xlinker -rpath -Xlinker "$PWD/${arg#-L}") ;;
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
AFL_QUIET=1 exec "$compiler" "${always[@]}" "${args[@]}" "${more[@]}"
