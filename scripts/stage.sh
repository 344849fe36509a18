#!/usr/bin/env bash
# Fills a directory with what a release installs: a static binary, completions, the manual and licences.
set -euo pipefail
root=$(realpath -m "${1:?usage: stage.sh DIRECTORY}")
docs=$root/share/doc/branchflip
cd "$(dirname "$0")/.."
umask 022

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
