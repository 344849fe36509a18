#!/usr/bin/env bash
# Builds the coverage binary of an example target from Debian's package.
set -euo pipefail

usage() {
  cat <<'END'
usage: scripts/build-example.sh duktape|sqlite|lua|libpng

Writes OUT/NAME_fuzzer and keeps its sources in OUT/src/.
  CC   the compiler (default: clang-19, else clang)
  OUT  the output directory (default: build/NAME in the repository)
END
}

# shellcheck source=scripts/debian-source.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian-source.sh"

# Each fetch_NAME puts the engine's sources into directory $1.

fetch_duktape() {
  [[ -f /usr/share/duktape/duktape.c ]] || install_package duktape-dev
  cp /usr/share/duktape/{duktape.c,duktape.h,duk_config.h} "$1"
}

fetch_sqlite() {
  have tclsh || install_package tcl
  have make || install_package make
  unpack_source_package sqlite3
  say "making the amalgamation"
  mkdir "$tmp/amalgamation"
  (
    cd "$tmp/amalgamation"
    quietly env CC="$cc" CFLAGS=-O0 ../package/configure
    quietly make sqlite3.c
  )
  cp "$tmp"/amalgamation/sqlite3.{c,h} "$1"
}

fetch_lua() {
  unpack_source_package lua5.4
  mkdir "$1/lua"
  cp "$tmp"/package/src/*.[ch] "$1/lua"
  rm "$1"/lua/{lua,luac}.c # each has a main
  # Debian's luaconf.h includes a header that the package's own build generates.
  echo "#define DEB_HOST_MULTIARCH \"$(dpkg-architecture -qDEB_HOST_MULTIARCH 2>/dev/null)\"" \
    >"$1/lua/lua5.4-deb-multiarch.h"
}

fetch_libpng() {
  [[ -f /usr/include/zlib.h ]] || install_package zlib1g-dev
  unpack_source_package libpng1.6
  mkdir "$1/libpng"
  cp "$tmp"/package/png*.[ch] "$1/libpng"
  rm "$1/libpng/pngtest.c" # it has a main
  cp "$tmp/package/scripts/pnglibconf.h.prebuilt" "$1/libpng/pnglibconf.h"
}

name=${1-}
cflags=(-g -O1 -fprofile-instr-generate -fcoverage-mapping)
# libFuzzer supplies main; the code itself gets no sanitizer coverage.
ldflags=(-fprofile-instr-generate -fsanitize=fuzzer -lm -ldl)
case $#:$name in
  1:duktape) main_source=duktape.c ;;
  1:sqlite)
    main_source=sqlite3.c
    cflags+=(-DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_ENABLE_MATH_FUNCTIONS)
    ;;
  1:lua)
    main_source=lua/lapi.c
    # The default string-hash seed mixes the time with addresses.
    cflags+=(-Ilua -DLUA_USE_LINUX '-Dluai_makeseed(L)=0x5eedU')
    ;;
  1:libpng)
    main_source=libpng/png.c
    cflags+=(-Ilibpng)
    ldflags+=(-lz)
    ;;
  1:-h | 1:--help)
    usage
    exit 0
    ;;
  *)
    usage >&2
    exit 2
    ;;
esac

cc=${CC:-$(command -v clang-19 || echo clang)}
cc=$(command -v "$cc") || die "compiler ${CC:-clang} not found; install clang or set CC"
[[ $cc == /* ]] || cc=$PWD/$cc

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
harness=$root/examples/$name/harness.c
out=${OUT:-$root/build/$name}
mkdir -p "$out"
out=$(cd "$out" && pwd -P)
binary=$out/${name}_fuzzer
src=$out/src
stamp_file=$out/$name.stamp

# The directory counts too: the coverage mapping records absolute paths.
stamp=$("$cc" --version && cksum <"$harness" && echo "$src ${cflags[*]} ${ldflags[*]}")
if [[ -x $binary && -f $src/$main_source && -f $stamp_file && $(<"$stamp_file") == "$stamp" ]]; then
  say "$binary is up to date"
  exit 0
fi

tmp=$(mktemp -d "$out/tmp.XXXXXX")
trap 'rm -rf "$tmp"' EXIT

if [[ ! -f $src/$main_source ]]; then
  [[ ! -e $src ]] || die "$src exists but holds no $name sources; remove it or set OUT"
  mkdir "$tmp/src"
  "fetch_$name" "$tmp/src"
  mv "$tmp/src" "$src"
fi

say "compiling $name with $cc"
rm -f "$stamp_file"
cp "$harness" "$src/harness.c"
cd "$src"
shopt -s nullglob
objects=()
for file in *.c lua/*.c libpng/*.c; do
  objects+=("$tmp/$(basename "$file" .c).o")
  "$cc" "${cflags[@]}" -c "$file" -o "${objects[-1]}"
done
"$cc" "${objects[@]}" "${ldflags[@]}" -o "$tmp/fuzzer" ||
  die "linking failed; it needs clang's runtime libraries (Debian: libclang-rt-VERSION-dev)"
mv "$tmp/fuzzer" "$binary"
echo "$stamp" >"$stamp_file"
say "built $binary"
