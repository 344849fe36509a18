#!/usr/bin/env bash
# Linters run on all code; type checks on source, not on tests.
set -euo pipefail
cd "$(dirname "$0")/.."

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

unformatted=$(files '*.go' | xargs -0 gofmt -l)
if [ -n "$unformatted" ]; then
  echo "Run gofmt -w on: $unformatted" >&2
  exit 1
fi
go mod tidy -diff
go vet ./...
# A cache shared with another checkout replays findings under that checkout's paths.
GOLANGCI_LINT_CACHE=$PWD/build/tools/lint-cache golangci-lint run ./...
scripts/check-api.sh
gcc -fsyntax-only -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Werror runner/internal/shim/src/*.c
files '*.sh' .ci/run | xargs -0 shellcheck
files '*.py' | xargs -0 -r ruff check --quiet
files '*.py' | xargs -0 -r ruff format --check --quiet
# One at a time, since files that stand alone may share a name.
files '*.py' ':!*/test_*' ':!*/conftest.py' ':!*/testdata/*' | xargs -0 -r -n 1 mypy --strict --ignore-missing-imports --no-error-summary
