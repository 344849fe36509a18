functions:
- name: "word_digits"
  params:
  - name: "text"
    type: "const char *"
  - name: "size"
    type: "size_t"
  return_type: "int"
  signature: "int word_digits(const char *text, size_t size)"
language: "c"
project: "sample"
target_name: "word_fuzzer"
target_path: "/src/word_fuzzer.c"
