#!/usr/bin/env bash
# Builds the release archive and its checksum in dist/. Two builds of one commit
# with one toolchain give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/root
docs=$root/share/doc/branchflip

# With Go's own resolver and user database, nothing needs glibc's plug-ins at run time.
tags=netgo,osusergo
go generate ./runner/...
go build -trimpath -tags "$tags" -ldflags '-s -w -linkmode external -extldflags -static' -o "$root/bin/branchflip" ./cmd/branchflip
scripts/install-completions.sh "$root"

mkdir -p "$docs"
cp -r README.md LICENSE docs "$docs"
go list -deps -tags "$tags" -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/branchflip | sort -u |
  while read -r module directory; do
    mkdir -p "$docs/licenses/$module"
    find "$directory" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' -exec install -m 644 -t "$docs/licenses/$module" {} +
  done
install -D -m 644 "$(go env GOROOT)/LICENSE" "$docs/licenses/go/LICENSE"
if [ -f /usr/share/doc/libc6/copyright ]; then
  install -D -m 644 /usr/share/doc/libc6/copyright "$docs/licenses/glibc/copyright"
fi

name=branchflip-$("$root/bin/branchflip" --version | awk '{ print $NF }')-linux-amd64
mv "$root" "$stage/$name"
mkdir -p dist
date=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 0)}
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$date" -c "$name" | gzip -9n >"$stage/$name.tar.gz"
(cd "$stage" && sha256sum "$name.tar.gz" >SHA256SUMS)
mv "$stage/$name.tar.gz" "$stage/SHA256SUMS" dist
echo "dist/$name.tar.gz"
