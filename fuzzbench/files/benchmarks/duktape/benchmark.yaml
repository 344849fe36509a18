commit:
commit_date: 2022-02-19 00:00:00+00:00
fuzz_target: duktape_fuzzer
project: duktape
