# Duktape, a JavaScript engine.
# Build it first: scripts/build-example.sh duktape
targets:
  duktape:
    program: ../build/duktape/duktape_fuzzer
    # The engine without the harness.
    src_files: [../build/duktape/src/duktape.c]
    corpus: ../examples/duktape/corpus/
    timeout: 2s
    deterministic: true  # fixes the clock and randomness
