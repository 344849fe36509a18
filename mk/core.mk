.PHONY: bench bench-scale bench-ranking test-oracle test-newest-clang fuzz-parsers

bench: example-duktape ## Time reward score against the stock route and a bare fork loop
	python3 scripts/bench/rewards.py

bench-scale: example-duktape example-sqlite ## Time and memory for 1,000 and 10,000 seeds
	python3 scripts/bench/scale.py

bench-ranking: example-duktape example-sqlite ## How often held-out seeds flip the top questions
	go run ./scripts/bench/ranking configs/duktape.yaml configs/sqlite.yaml

test-oracle: deps-test build ## Compare outcomes with those that 60 random programs record
	go test ./questions -count 1 -timeout 1h -run Oracle -v -oracle.programs 60

LLVM_BIN ?= $(CURDIR)/build/llvm/bin
$(CURDIR)/build/llvm/bin/clang:
	micromamba create -y -q -p build/llvm -c conda-forge clang clangxx compiler-rt llvm-tools

test-newest-clang: deps-test build $(LLVM_BIN)/clang ## Test with conda-forge's newest clang, or the one in LLVM_BIN
	$(LLVM_BIN)/clang --version
	LLVM_BIN=$(LLVM_BIN) go test -count 1 -timeout 1h ./llvmcov ./internal/covreport ./runner/... ./questions ./rewards

FUZZTIME ?= 30s
fuzz-parsers: deps-test build ## Run every Go fuzz test for FUZZTIME
	@git grep -oE '^func Fuzz\w+' -- '*_test.go' | sed -E 's|/[^/]*:func | |' | while read -r package name; do \
		echo "$$package $$name"; go test "./$$package" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) </dev/null >/dev/null || exit; \
	done
