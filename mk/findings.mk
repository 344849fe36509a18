RUNTIMES := build/runtimes
JAZZER_VERSION := 0.24.0
JAZZER_JARS := $(foreach name,jazzer jazzer-api,$(RUNTIMES)/jazzer/$(name)-$(JAZZER_VERSION).jar)

.PHONY: test-runtimes

$(JAZZER_JARS):
	mvn -q -B dependency:copy -DoutputDirectory="$(CURDIR)/$(@D)" \
	  -Dartifact=com.code-intelligence:$(subst -$(JAZZER_VERSION).jar,,$(@F)):$(JAZZER_VERSION)

$(RUNTIMES)/bin/cargo-fuzz:
	cargo install -q --debug --locked cargo-fuzz --version 0.13.2 --root $(RUNTIMES)

# Stable Rust has no sanitizers, and without llvm-tools no llvm-profdata.
$(RUNTIMES)/crate/coverage-binary: $(RUNTIMES)/bin/cargo-fuzz
	cp -r cmd/branchflip/testdata/runtimes/crate $(RUNTIMES)/
	cd $(@D) && ../bin/cargo-fuzz coverage --sanitizer none --llvm-path /usr/lib/llvm-19/bin parse seeds
	cp $(@D)/target/*/coverage/*/release/parse $@

test-runtimes: deps-test $(JAZZER_JARS) $(RUNTIMES)/crate/coverage-binary ## Test with real Jazzer and cargo-fuzz (needs a JDK, Maven and Rust)
	go test ./cmd/branchflip -count 1 -timeout 1h -run TestScripts -scripts runtimes
