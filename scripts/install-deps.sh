#!/usr/bin/env bash
# Installs what is missing for one purpose, and says so first:
#   build  a C compiler
#   demo   that, and the system packages in deps/demo*.apt
#   test   those, deps/test*.apt, and below build/tools deps/test*.pip, golangci-lint, apidiff and the .NET SDK
set -euo pipefail
cd "$(dirname "$0")/.."
purpose=${1:?usage: install-deps.sh build|demo|test}
tools=build/tools
golangci=2.12.2
dotnet=10.0
apidiff=v0.0.0-20261121134650-e1094eeca1b5

listed() { sed -e 's/#.*//' -e '/^[[:space:]]*$/d' "$@"; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
  local package missing=()
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get; make sure that it has the equivalents of: ${missing[*]}" >&2
    return 0
  fi
  echo "Installing with apt-get: ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# True if some clang links a libFuzzer harness with coverage.
have_clang() {
  local clang
  for clang in clang clang-{23..14}; do
    echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' |
      "$clang" -fprofile-instr-generate -fsanitize=fuzzer -x c - -o /dev/null 2>/dev/null && return 0
  done
  return 1
}

install_tools() {
  local stamp
  stamp=$(cat scripts/deps/test*.pip | sha256sum)
  if [ "$(cat "$tools/python.stamp" 2>/dev/null)" != "$stamp" ]; then
    echo "Installing Python packages into $tools" >&2
    python3 -m venv "$tools"
    listed scripts/deps/test*.pip | "$tools/bin/pip" install -q --disable-pip-version-check -r /dev/stdin
    echo "$stamp" >"$tools/python.stamp"
  fi
  if [ "$(cat "$tools/golangci.stamp" 2>/dev/null)" != "$golangci" ]; then
    echo "Installing golangci-lint $golangci into $tools" >&2
    # Compiling it takes minutes.
    if command -v micromamba >/dev/null && micromamba create -y -q -p "$PWD/$tools/golangci" -c conda-forge "golangci-lint=$golangci"; then
      ln -sf ../golangci/bin/golangci-lint "$tools/bin"
    else
      GOBIN=$PWD/$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci"
    fi
    echo "$golangci" >"$tools/golangci.stamp"
  fi
  if [ "$(cat "$tools/apidiff.stamp" 2>/dev/null)" != "$apidiff" ]; then
    echo "Installing apidiff into $tools" >&2
    GOBIN=$PWD/$tools/bin go install "golang.org/x/exp/cmd/apidiff@$apidiff"
    echo "$apidiff" >"$tools/apidiff.stamp"
  fi
  if [ "$(cat "$tools/dotnet.stamp" 2>/dev/null)" != "$dotnet" ]; then
    echo "Installing the .NET SDK $dotnet into $tools" >&2
    if command -v micromamba >/dev/null; then
      micromamba create -y -q -p "$PWD/$tools/dotnet" -c conda-forge "dotnet-sdk=$dotnet"
    else
      curl -fsSL https://dot.net/v1/dotnet-install.sh | bash -s -- --channel "$dotnet" --install-dir "$tools/dotnet/lib/dotnet"
    fi
    ln -sf ../dotnet/lib/dotnet/dotnet "$tools/bin"
    echo "$dotnet" >"$tools/dotnet.stamp"
  fi
}

packages=()
command -v gcc >/dev/null && command -v g++ >/dev/null || packages+=(g++)
if [ "$purpose" != build ]; then
  have_clang || [ "$purpose" = test ] || packages+=(clang libclang-rt-dev)
  mapfile -t -O ${#packages[@]} packages < <(listed scripts/deps/demo*.apt)
fi
if [ "$purpose" = test ]; then
  command -v rustc >/dev/null || packages+=(rustc-web) # Debian's plain rustc is too old
  mapfile -t -O ${#packages[@]} packages < <(listed scripts/deps/test*.apt)
fi
install_packages "${packages[@]}"
if [ "$purpose" = test ]; then
  install_tools
fi
