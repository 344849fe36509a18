.PHONY: fuzzbench

fuzzbench: build ## Install the fuzzer and benchmarks into the FuzzBench checkout CHECKOUT=DIR
	@test -n "$$CHECKOUT" || { echo "usage: make fuzzbench CHECKOUT=DIR" >&2; exit 2; }
	bin/branchflip fuzzbench install "$$CHECKOUT"
