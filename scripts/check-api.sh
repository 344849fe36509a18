#!/usr/bin/env bash
# Fails if a program written against a release's Go API would not compile now.
set -euo pipefail
cd "$(dirname "$0")/.."
releases=(1dd8e91)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
apidiff -m -w "$work/now.api" branchflip
for release in "${releases[@]}"; do
  mkdir "$work/$release"
  git archive "$release" | tar -x -C "$work/$release" || {
    echo "This check needs the commit $release: run git fetch --unshallow" >&2
    exit 1
  }
  (cd "$work/$release" && apidiff -m -w "$work/release.api" branchflip)
  changes=$(apidiff -m -incompatible "$work/release.api" "$work/now.api" 2> >(grep -v '^Ignoring internal package' >&2))
  if [ -n "$changes" ]; then
    printf 'These changes break programs written against %s. Keep the old name, and mark it as deprecated:\n%s\n' "$release" "$changes" >&2
    exit 1
  fi
done
