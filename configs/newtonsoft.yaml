# Json.NET 6.0.8, a C# library.
# Build it first: make build/newtonsoft/Fuzzers.dll
targets:
  newtonsoft:
    runtime: dotnet
    program: ../build/newtonsoft/Fuzzers.dll
    class: JsonFuzzer
    src_files: [../build/sources/newtonsoft-json/Src/Newtonsoft.Json]
    corpus: ../examples/newtonsoft/corpus/
