# Copy this file to .github/workflows/ of a project that has a branchflip.yaml. List your targets
# under matrix, and set the repository's variable BRANCHFLIP_REPOSITORY to branchflip's git URL.
name: Fuzz

on:
  pull_request:
  push:
    branches: [main] # pull requests start from the corpus that these runs cache

permissions:
  actions: read # a private repository needs this to upload SARIF
  contents: read
  security-events: write

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [unpack_fuzzer]
    env:
      TARGET: ${{ matrix.target }}
      FUZZ_TIME: 5m
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # a pull request is checked out as a merge, whose first parent is its base
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - name: Install branchflip
        env:
          REPOSITORY: ${{ vars.BRANCHFLIP_REPOSITORY }}
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq clang libclang-rt-dev llvm
          git clone --depth 1 "$REPOSITORY" "$RUNNER_TEMP/branchflip"
          make -C "$RUNNER_TEMP/branchflip" install PREFIX="$HOME/.local"
          echo "$HOME/.local/bin" >>"$GITHUB_PATH"
      - uses: actions/cache@v4
        with:
          path: .branchflip/corpus
          key: corpus/${{ matrix.target }}/${{ github.run_id }}
          restore-keys: corpus/${{ matrix.target }}/

      - name: Replay the seeds
        run: branchflip replay "$TARGET"
      - name: Fuzz the changed lines
        run: branchflip run "$TARGET" --diff HEAD^ --time "$FUZZ_TIME"
      - name: Keep the cached corpus small
        run: |
          branchflip corpus minimize --target "$TARGET" --shrink-time 0 -o "$RUNNER_TEMP/corpus"
          rm -r ".branchflip/corpus/$TARGET"
          mv "$RUNNER_TEMP/corpus" ".branchflip/corpus/$TARGET"

      - name: List the findings
        if: ${{ !cancelled() }}
        run: branchflip findings --format sarif -o "$RUNNER_TEMP/findings.sarif"
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: ${{ runner.temp }}/findings.sarif
          category: ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        if: ${{ failure() }}
        with:
          name: findings-${{ matrix.target }}
          path: .branchflip/findings
          include-hidden-files: true
