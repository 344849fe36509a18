# SQLite, on an in-memory database.
# Build it first: scripts/build-example.sh sqlite
targets:
  sqlite:
    program: ../build/sqlite/sqlite_fuzzer
    # The engine without the harness.
    src_files: [../build/sqlite/src/sqlite3.c]
    corpus: ../examples/sqlite/corpus/
    timeout: 2s
    deterministic: true  # fixes the clock and randomness
