# Gson 2.11.0, a Java library.
# Build it first: make build/gson/classes/GsonFuzzer.class
targets:
  gson:
    runtime: jvm
    classpath: [../build/gson/classes, ../build/gson/gson.jar]
    class: GsonFuzzer
    src_files: [../build/gson/src, ../examples/gson]
    corpus: ../examples/gson/corpus/
