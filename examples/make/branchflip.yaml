version: 1

build:
  command: make fuzzers
