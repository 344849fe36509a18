#!/usr/bin/env bash
# Installs branchflip from the release archive and from a clone of HEAD. Each must run
# the demo outside the checkout, and then score on the fast path with no compiler in reach.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d "${TMPDIR:-/tmp}/branchflip install.XXXXXX")
trap 'rm -rf "$work"' EXIT

check() (
  branchflip=$1/bin/branchflip
  bash -c '. "$1" && complete -p branchflip' - "$1/share/bash-completion/completions/branchflip" >/dev/null
  "$branchflip" demo -o "$1/demo" >"$1/demo.log" 2>&1 || { cat "$1/demo.log" && false; }
  cd "$1/demo"
  alone() { env -i PATH=/nonexistent "$branchflip" "$@"; }
  alone reward test >test.log 2>&1
  [ "$(tail -n 1 test.log)" = 'Reward test correct' ]
  alone doctor >doctor.log || true # it misses the compiler
  grep -E 'ok +demo: speed +executor snapshot' doctor.log
)

echo "== From the archive"
(cd dist && sha256sum --check --strict SHA256SUMS)
mkdir "$work/archive"
tar -C "$work/archive" --strip-components 1 -xf "dist/$(awk '{ print $2 }' dist/SHA256SUMS)"
if readelf --program-headers "$work/archive/bin/branchflip" | grep INTERP; then
  echo "The binary in the archive is not static." >&2
  exit 1
fi
check "$work/archive"

echo "== From a clone"
git clone -q "file://$checkout" "$work/clone"
make -s -C "$work/clone" install PREFIX="$work/prefix"

echo "== As Go packages"
mkdir "$work/importer"
(
  cd "$work/importer"
  go mod init example.com/importer 2>/dev/null
  sed 's/^package branchflip_test/package importer/' ../clone/example_test.go >example_test.go
  go mod edit -require branchflip@v0.0.0 -replace branchflip=../clone && go mod tidy
  go vet .
)
rm -rf "$work/clone"
check "$work/prefix"
echo "The installations work."
