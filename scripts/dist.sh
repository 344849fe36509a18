#!/usr/bin/env bash
# Builds the release archive and its checksum in dist/. Two builds of one commit
# with one toolchain give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/root
scripts/stage.sh "$root"

name=branchflip-$("$root/bin/branchflip" --version | awk '{ print $NF }')-linux-amd64
mv "$root" "$stage/$name"
mkdir -p dist
date=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 0)}
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$date" -c "$name" | gzip -9n >"$stage/$name.tar.gz"
(cd "$stage" && sha256sum "$name.tar.gz" >SHA256SUMS)
mv "$stage/$name.tar.gz" "$stage/SHA256SUMS" dist
echo "dist/$name.tar.gz"
