# The tests of the runtimes that are too slow for CI, or need toolchains that it lacks.
RUNTIMES := build/runtimes
# runtime-scripts runs the scripts in testdata/runtimes whose names begin with $(1).
runtime-scripts = go test ./cmd/branchflip -count 1 -timeout 1h -run 'TestScripts/^$(1)' -scripts runtimes

.PHONY: test-runtimes test-runtimes-rust test-runtimes-jvm test-runtimes-dotnet

test-runtimes: test-runtimes-rust test-runtimes-jvm test-runtimes-dotnet ## Test Rust, the JVM and .NET with their real tools

# Rust

RUST_PROGRAMS ?= 4

$(RUNTIMES)/bin/cargo-fuzz:
	cargo install -q --debug --locked cargo-fuzz --version 0.13.2 --root $(RUNTIMES)

# Stable Rust has no sanitizers, and without llvm-tools no llvm-profdata.
$(RUNTIMES)/crate/coverage-binary: $(RUNTIMES)/bin/cargo-fuzz
	cp -r cmd/branchflip/testdata/runtimes/crate $(RUNTIMES)/
	cd $(@D) && ../bin/cargo-fuzz coverage --sanitizer none --llvm-path /usr/lib/llvm-19/bin parse seeds
	cp $(@D)/target/*/coverage/*/release/parse $@

test-runtimes-rust: deps-test $(RUNTIMES)/crate/coverage-binary ## Only Rust (needs rustup, with stable and nightly)
	LIBFUZZER=$$(clang-19 -print-file-name=libclang_rt.fuzzer-x86_64.a) $(call runtime-scripts,rust)
	for rustc in 'rustc -Copt-level=0' 'rustc -Copt-level=3' 'rustc -Copt-level=1 -Cpanic=abort' 'rustc +nightly -Zcoverage-options=branch -Copt-level=1'; do \
	  go test ./questions -count 1 -run TestRustOutcomesAreTrue -rust-programs $(RUST_PROGRAMS) -rustc "$$rustc" || exit; done

# The JVM

JAZZER_VERSION := 0.24.0
JAZZER_JARS := $(foreach name,jazzer jazzer-api,$(RUNTIMES)/jazzer/$(name)-$(JAZZER_VERSION).jar)

$(JAZZER_JARS):
	mvn -q -B dependency:copy -DoutputDirectory="$(CURDIR)/$(@D)" \
	  -Dartifact=com.code-intelligence:$(subst -$(JAZZER_VERSION).jar,,$(@F)):$(JAZZER_VERSION)

build/gson/gson-sources.jar:
	for kind in jar jar:sources; do mvn -q -B dependency:copy -DoutputDirectory="$(CURDIR)/$(@D)" \
	  -Dmdep.stripVersion -Dartifact=com.google.code.gson:gson:2.11.0:$$kind || exit; done

build/gson/classes/GsonFuzzer.class: examples/gson/GsonFuzzer.java build/gson/gson-sources.jar
	mkdir -p build/gson/src && cd build/gson/src && jar -xf ../gson-sources.jar
	javac -g -cp build/gson/gson.jar -d $(@D) $<

test-runtimes-jvm: deps-test $(JAZZER_JARS) build/gson/classes/GsonFuzzer.class ## Only the JVM (needs a JDK, Maven and Gradle)
	go test ./internal/harness -count 1 -timeout 1h -tags runtimes -run Java
	$(call runtime-scripts,(jazzer|jvm))

# .NET

# The directory that has the command sharpfuzz, and SharpFuzz.dll in it or below it.
SHARPFUZZ ?= $(HOME)/.dotnet/tools
DOTNET_SDK := $(TOOLS)/dotnet/lib/dotnet
CSC = DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 $(DOTNET_SDK)/dotnet $(DOTNET_SDK)/sdk/*/Roslyn/bincore/csc.dll -nologo -optimize -debug:portable -target:library -warn:0 \
  $$(printf -- '-r:%s ' $(DOTNET_SDK)/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll)

build/newtonsoft/Fuzzers.dll: $(wildcard examples/newtonsoft/*.cs) | deps-test
	UPSTREAM=1 scripts/debian-source.sh newtonsoft-json build/sources/newtonsoft-json
	mkdir -p $(@D)
	@$(CSC) -out:$(@D)/Newtonsoft.Json.dll examples/newtonsoft/Permissions.cs -recurse:'build/sources/newtonsoft-json/Src/Newtonsoft.Json/*.cs'
	@$(CSC) -out:$@ -r:$(@D)/Newtonsoft.Json.dll examples/newtonsoft/JsonFuzzer.cs

test-runtimes-dotnet: build/newtonsoft/Fuzzers.dll ## Only .NET (needs SharpFuzz's command, in the directory SHARPFUZZ)
	PATH="$(SHARPFUZZ):$$PATH"; $(call runtime-scripts,dotnet)

# What the JVM and .NET have in common

.PHONY: test-runtimes-hosted bench-runtimes

test-runtimes: test-runtimes-hosted

test-runtimes-hosted: deps-test ## Only the tests that the JVM and .NET share, at full size
	go test ./internal/hosted/conformance -count 1 -timeout 1h -programs 10 -endings

bench-runtimes: deps-test build/gson/classes/GsonFuzzer.class build/newtonsoft/Fuzzers.dll ## A warm JVM and .NET against a process per answer (CONFIGS)
	go test ./internal/hosted/conformance -run '^$$' -bench Runtimes -benchtime 1x -timeout 1h -configs '$(abspath configs/gson.yaml configs/newtonsoft.yaml $(CONFIGS))'
