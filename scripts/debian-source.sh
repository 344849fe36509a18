#!/usr/bin/env bash
# Unpacks one of Debian's source packages into a directory, unless that exists.
# With UPSTREAM=1 it takes only the authors' archive, without Debian's patches.
set -euo pipefail

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

install_package() {
  have apt-get || die "$1 is missing, and this system has no apt-get"
  local apt_get=(apt-get)
  ((EUID == 0)) || apt_get=(sudo apt-get)
  say "$1 is missing; running: ${apt_get[*]} install $1"
  { "${apt_get[@]}" update -qq && "${apt_get[@]}" install -y --no-install-recommends "$1"; } >&2
}

# Runs a command, showing its output only if it fails.
quietly() {
  "$@" >"$tmp/log" 2>&1 && return
  cat "$tmp/log" >&2
  die "failed: $*"
}

# Writes a deb-src twin of each of the system's apt sources into directory $1.
derive_apt_sources() {
  local list='' parts='' file n=0
  eval "$(apt-config shell list Dir::Etc::sourcelist/f parts Dir::Etc::sourceparts/d)"
  for file in "$list" "$parts"/*.list "$parts"/*.sources; do
    [[ -f $file && -r $file ]] || continue
    n=$((n + 1))
    case $file in
      *.sources) sed -E 's/^Types:.*/Types: deb-src/I' "$file" >"$1/$n.sources" ;;
      *) sed -nE 's/^[[:space:]]*deb(-src)?[[:space:]]/deb-src /p' "$file" | sort -u >"$1/$n.list" ;;
    esac
  done
}

# Unpacks source package $1 into $tmp/package. The system's apt configuration
# and lists are left alone, so this needs no root.
unpack_source_package() {
  have apt-get || die "the $1 source package needs apt-get (Debian or Ubuntu)"
  have dpkg-source || install_package dpkg-dev
  local apt=$tmp/apt
  mkdir -p "$apt"/{sources,lists/partial,cache,download}
  derive_apt_sources "$apt/sources"
  local options=(
    -o Dir::Etc::sourcelist=/dev/null
    -o "Dir::Etc::sourceparts=$apt/sources"
    -o "Dir::State::Lists=$apt/lists"
    -o "Dir::Cache=$apt/cache"
    -o "APT::Sandbox::User=$(id -un)"
  )
  say "fetching the $1 source package"
  # Third-party repositories often have no sources; only the download must work.
  apt-get "${options[@]}" -qq update >&2 || say "some apt sources failed; trying the rest"
  # A mirror can list a security update whose sources it lacks; then the next newest version serves.
  local version
  for version in $(apt-cache "${options[@]}" showsrc --only-source "$1" | sed -n 's/^Version: //p' | sort -ruV) none; do
    [[ $version != none ]] || die "no version of the $1 source package could be fetched"
    rm -f "$apt"/download/*
    (cd "$apt/download" && quietly apt-get "${options[@]}" source --download-only ${UPSTREAM:+--tar-only} "$1=$version") && break
  done
  if [[ ${UPSTREAM:-} ]]; then
    mkdir "$tmp/package"
    quietly tar -xf "$apt"/download/*.orig.tar.* --strip-components 1 -C "$tmp/package"
  else
    quietly dpkg-source -x "$apt"/download/*.dsc "$tmp/package"
  fi
}

# build-example.sh takes only the functions.
[[ ${BASH_SOURCE[0]} == "$0" ]] || return 0

(($# == 2)) || die "usage: scripts/debian-source.sh PACKAGE DIRECTORY"
[[ ! -d $2 ]] || exit 0
mkdir -p "$(dirname "$2")"
tmp=$(mktemp -d "$(realpath "$2").XXXXXX")
trap 'rm -rf "$tmp"' EXIT
unpack_source_package "$1"
rm -rf "$tmp"/package/{.pc,debian}
mv "$tmp/package" "$2"
