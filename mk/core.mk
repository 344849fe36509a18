.PHONY: bench bench-scale bench-ranking bench-gaming test-oracle test-executors test-newest-clang fuzz-parsers

bench: deps-test example-duktape example-sqlite example-libpng ## Time scoring against the stock route, bare loops and afl-showmap
	python3 scripts/bench/rewards.py

bench-scale: example-duktape example-sqlite ## Time and memory for 1,000 and 10,000 seeds
	python3 scripts/bench/scale.py

bench-ranking: example-duktape example-sqlite ## How often held-out seeds flip the top questions
	go run ./scripts/bench/ranking configs/duktape.yaml configs/sqlite.yaml

bench-gaming: example-duktape example-sqlite example-libpng ## What replies earn that ignore their question
	go test ./internal/scoring -run '^$$' -bench Gaming -benchtime 1x -timeout 1h

test-oracle: deps-test build ## Compare outcomes with those that 60 random programs record
	go test ./questions -count 1 -timeout 1h -run Oracle -v -oracle.programs 60

test-executors: deps-test build ## Compare the executors on 100,000 answers, and watch memory over a million
	go test ./rewards -count 1 -timeout 2h -run Executors -v -executors.compared 100000 -executors.soaked 1000000

# conda-forge's llvm-cov can lag behind its clang, so the newest that has one is tested too.
build/llvm-newest:
	micromamba create -y -q -p "$(CURDIR)/$@" -c conda-forge clang clangxx compiler-rt
build/llvm-with-tools:
	version=$$(micromamba search -c conda-forge llvm-tools | awk '$$1 == "Version" { print int($$2); exit }'); \
	micromamba create -y -q -p "$(CURDIR)/$@" -c conda-forge clang=$$version clangxx=$$version compiler-rt=$$version llvm-tools=$$version

LLVM ?= build/llvm-newest build/llvm-with-tools
test-newest-clang: deps-test build $(LLVM) ## Test with conda-forge's newest clang, or with the prefixes in LLVM
	for prefix in $(abspath $(LLVM)); do \
		$$prefix/bin/clang --version && CI=true LLVM_BIN=$$prefix/bin \
		go test -count 1 -timeout 1h -skip Service ./llvmcov ./internal/covreport ./runner/... ./questions ./rewards || exit; \
	done

FUZZTIME ?= 30s
fuzz-parsers: deps-test build ## Run every Go fuzz test for FUZZTIME
	@git grep -oE '^func Fuzz\w+' -- '*_test.go' | sed -E 's|/[^/]*:func | |' | while read -r package name; do \
		echo "$$package $$name"; \
		log=$$(go test "./$$package" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) </dev/null) || { echo "$$log"; exit 1; }; \
	done
