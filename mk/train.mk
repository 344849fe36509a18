# Checks against the real trainers, and of the reward service under load. See docs/tested.md and docs/benchmarks.md.
TRAIN := build/train
TRAIN_MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
TRAIN_BINARY ?= bin/branchflip
TRAIN_PYTHON := OMP_WAIT_POLICY=passive HF_HUB_DISABLE_TELEMETRY=1 $(TRAIN)/venv/bin/python
TRAIN_EXPORT := $(TRAIN_BINARY) dataset export --config $(TRAIN)/demo/branchflip.yaml --with-targets

.PHONY: train-demo train-trl train-verl train-ray bench-service soak-service

$(TRAIN)/venv/installed: scripts/deps/train.pip
$(TRAIN)/ray-venv/installed: scripts/deps/train-ray.pip
$(TRAIN)/venv/installed $(TRAIN)/ray-venv/installed:
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	touch $@

bin/branchflip: build

train-demo: deps-demo $(TRAIN_BINARY)
	$(TRAIN_BINARY) demo -o $(TRAIN)/demo >/dev/null

train-trl: train-demo $(TRAIN)/venv/installed ## Run a few TRL GRPO steps on CPU (installs PyTorch)
	$(TRAIN_EXPORT) --sft --template plain --max-prompt-tokens 450 -o $(TRAIN)/short
	$(TRAIN_PYTHON) scripts/train/check_trl.py $(TRAIN)/short $(TRAIN_MODEL) $(TRAIN)/trl

train-verl: train-demo $(TRAIN)/venv/installed ## Check the bundle with verl's config, dataset and reward managers
	$(TRAIN_EXPORT) -o "$(TRAIN)/for verl"
	$(TRAIN_PYTHON) scripts/train/check_verl.py "$(TRAIN)/for verl" $(TRAIN_MODEL)

train-ray: train-demo $(TRAIN)/ray-venv/installed ## Score on a two-node Ray cluster that loses a node
	$(TRAIN_EXPORT) -o $(TRAIN)/ray
	$(TRAIN)/ray-venv/bin/python scripts/train/check_ray.py $(TRAIN)/ray $(TRAIN)/demo/questions.jsonl

build/duktape/duktape_fuzzer:
	$(MAKE) example-duktape

$(TRAIN)/duktape/manifest.json: build/duktape/duktape_fuzzer $(TRAIN_BINARY)
	$(TRAIN_BINARY) questions --config configs/duktape.yaml --limit 128 -o $(TRAIN)/duktape.jsonl
	$(TRAIN_BINARY) dataset export --config configs/duktape.yaml --questions $(TRAIN)/duktape.jsonl --with-targets -o $(@D)

bench-service: $(TRAIN)/duktape/manifest.json ## Compare reward serve and reward.py with reward score on Duktape
	python3 scripts/train/bench_hangs.py $(TRAIN)/duktape $(TRAIN)/duktape.jsonl
	python3 scripts/train/bench_service.py $(TRAIN)/duktape $(TRAIN)/duktape.jsonl

soak-service: $(TRAIN)/duktape/manifest.json ## Send 100,000 answers from 64 clients while workers are killed
	python3 scripts/train/soak_service.py $(TRAIN)/duktape $(TRAIN)/duktape.jsonl
