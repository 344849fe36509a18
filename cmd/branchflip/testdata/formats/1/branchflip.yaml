version: 1
build:
  command: ./build.sh
  ignore: [stored]
targets:
  word_fuzzer:
    corpus: seeds
    src_files: [word.c]
    timeout: 2s
    deterministic: true
models:
  - {name: scripted, base_url: "http://127.0.0.1:8765/v1", api_key_env: SAMPLE_KEY}
