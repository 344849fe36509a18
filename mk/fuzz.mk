TRIALS ?= 3
MINUTES ?= 5
INPUTS ?= 50000

.PHONY: bench-afl bench-queue

bench-afl: example-duktape ## AFL++ alone against AFL++ with builtin (TRIALS, MINUTES)
	scripts/bench-afl.sh $(TRIALS) $(MINUTES)

bench-queue: example-duktape ## CPU time and memory of following a long queue (INPUTS)
	python3 scripts/bench-queue.py --inputs $(INPUTS)
