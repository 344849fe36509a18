#!/usr/bin/env bash
# Writes the completions of PREFIX/bin/branchflip where shells look for them below PREFIX.
set -euo pipefail
prefix=${1:?usage: install-completions.sh PREFIX}

put() { "$prefix/bin/branchflip" completion "$1" | install -D -m 644 /dev/stdin "$prefix/share/$2"; }
put bash bash-completion/completions/branchflip
put zsh zsh/site-functions/_branchflip
put fish fish/vendor_completions.d/branchflip.fish
