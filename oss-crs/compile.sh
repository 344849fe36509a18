#!/usr/bin/env bash
# Runs in a builder image: makes the address or the coverage build, and hands it to oss-crs.
set -euo pipefail
export SANITIZER=${1:?name the build: address or coverage} FUZZING_ENGINE=libfuzzer

# oss-crs passes a compose file's additional_env on to builds, and an agent writes their scripts.
for name in $(compgen -e); do
  case ${name^^} in *KEY* | *TOKEN* | *SECRET* | *PASSWORD* | *CREDENTIAL*) unset "$name" ;; esac
done

if ! compile; then
  # Not every project has a working coverage build. That must not stop the run phase from starting.
  [ "$SANITIZER" = coverage ] && [ -z "${OSS_CRS_REBUILD_ID:-}" ] || exit 1
  exec libCRS skip-build-output coverage/build
fi
libCRS submit-build-output "$OUT" "$SANITIZER/build"
# A coverage build has its sources in $OUT already.
if [ "$SANITIZER" = address ]; then
  libCRS submit-build-output "$SRC" address/src
fi
