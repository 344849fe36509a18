#!/usr/bin/env bash
# Installs the newest wheel in dist/ into a clean virtual environment outside the checkout. Its binary
# must export a dataset, and its module must score that with neither a compiler nor branchflip on the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d "${TMPDIR:-/tmp}/branchflip wheel.XXXXXX")
trap 'rm -rf "$work"' EXIT
wheel=$(find "$checkout/dist" -name 'branchflip-*.whl' | sort -V | tail -n 1)
cp python/test_branchflip.py "$work"
cd "$work"

python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check "$wheel"
venv/bin/branchflip demo -o demo >demo.log 2>&1 || { cat demo.log && false; }
venv/bin/branchflip dataset export --config demo/branchflip.yaml -o dataset
env -i PATH=/nonexistent venv/bin/python test_branchflip.py dataset
env -i PATH=/nonexistent venv/bin/python dataset/reward.py

# The manual's example runs as it is written, and passes a strict check of types.
awk '/^```/ { if (on) exit; on = /python/; next } on' "$checkout/docs/python.md" >example.py
env -i PATH=/nonexistent venv/bin/python example.py | grep '^inverted'
venv/bin/pip install --quiet --disable-pip-version-check mypy
venv/bin/mypy --strict example.py
echo "The wheel works."
