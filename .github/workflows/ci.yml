name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container:
      image: golang:1.26-bookworm
      # Docker's default filter keeps address randomisation on, which clang 14's sanitizers do not always survive.
      options: --security-opt seccomp=unconfined --init
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the API is compared with that of the releases
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
      - run: make test-install
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
