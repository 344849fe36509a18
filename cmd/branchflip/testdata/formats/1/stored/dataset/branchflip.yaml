# The targets of the scorer that reward.py starts.
version: 1
targets:
  "word_fuzzer":
    program: "/srv/sample/.branchflip/build/default/coverage/out/word_fuzzer"
    read_paths: ["/srv/sample/.branchflip/build/default/libfuzzer/out","/srv/sample/.branchflip/build/default/coverage/out"]
    timeout: "2s"
    memory_mb: 1024
    max_input: 1048576
    deterministic: true
