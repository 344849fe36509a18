commit:
commit_date: 2022-12-28 00:00:00+00:00
fuzz_target: sqlite_fuzzer
project: sqlite
