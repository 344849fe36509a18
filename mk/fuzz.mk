TRIALS ?= 3
MINUTES ?= 5
INPUTS ?= 50000

.PHONY: bench-afl bench-asks bench-queue

bench-afl: example-duktape ## AFL++ alone against AFL++ with builtin (TRIALS, MINUTES)
	scripts/bench-afl.sh $(TRIALS) $(MINUTES)

bench-asks: build example-duktape example-sqlite example-libpng ## The ladder of asks against single kinds (MODEL, BASE_URL, MODEL_FLAGS)
	scripts/bench-asks.sh --model '$(MODEL)' --base-url '$(BASE_URL)' $(MODEL_FLAGS)

bench-queue: example-duktape ## CPU time and memory of following a long queue (INPUTS)
	python3 scripts/bench-queue.py --inputs $(INPUTS)
