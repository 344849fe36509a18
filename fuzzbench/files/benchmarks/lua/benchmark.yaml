commit:
commit_date: 2022-01-13 00:00:00+00:00
fuzz_target: lua_fuzzer
project: lua
