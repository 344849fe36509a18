version: 1

build:
  system: cmake
