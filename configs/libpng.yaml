# libpng, a binary format with checksums.
# Build it first: scripts/build-example.sh libpng
targets:
  libpng:
    program: ../build/libpng/libpng_fuzzer
    # The library without the harness.
    src_files: [../build/libpng/src/libpng]
    corpus: ../examples/libpng/corpus/
    timeout: 2s
