# Lua 5.4, with the io and os libraries left in: inputs can reach for files and
# processes, which makes it a test of containment.
# Build it first: scripts/build-example.sh lua
targets:
  lua:
    program: ../build/lua/lua_fuzzer
    # The engine without the harness.
    src_files: [../build/lua/src/lua/]
    corpus: ../examples/lua/corpus/
    timeout: 2s
    deterministic: true  # fixes the clock and randomness
