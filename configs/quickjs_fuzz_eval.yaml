# QuickJS, from a FuzzBench coverage build:
#   export QUICKJS_BUILD=/path/to/build QUICKJS_CORPUS=/path/to/corpus
#   mkdir -p "$QUICKJS_BUILD"
#   tar -xzf coverage-build-quickjs_fuzz_eval.tar.gz -C "$QUICKJS_BUILD"
# The archive's own seeds are $QUICKJS_BUILD/fuzz_eval_seed_corpus.zip.
# `branchflip fuzzbench import` unpacks an archive and writes such a config in one step.
targets:
  quickjs_fuzz_eval:
    # The archive holds the build's /out at its top level, beside src/ and work/.
    program: $QUICKJS_BUILD/fuzz_eval
    # The coverage mapping names /src/... and /work/...
    file_path_prefix: $QUICKJS_BUILD/
    src_files: [$QUICKJS_BUILD/src/quickjs/]
    corpus: $QUICKJS_CORPUS
    timeout: 2s
    deterministic: true  # fixes the clock and randomness
