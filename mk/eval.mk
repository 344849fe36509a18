BRANCHFLIP ?= bin/branchflip
EVAL_DIR := build/evaluations
EVAL_SIZE ?= --pick 8 --samples 3 --max-tokens 192

.PHONY: eval-small-model eval-builtin serve-small-model

eval-small-model: deps-demo build ## Evaluate SmolLM2-135M-Instruct, served by llama.cpp, on the demo
	rm -rf $(EVAL_DIR)/small-model
	$(BRANCHFLIP) demo -o $(EVAL_DIR)/demo >/dev/null
	scripts/serve-small-model.sh $(BRANCHFLIP) eval --config $(EVAL_DIR)/demo/branchflip.yaml \
	  --dataset $(EVAL_DIR)/demo/dataset --split train $(EVAL_SIZE) \
	  --model smollm2-135m --provider llama.cpp --base-url @URL@ --concurrency 1 --temperature 0.7 \
	  -o $(EVAL_DIR)/small-model

eval-builtin: example-duktape example-sqlite example-lua example-libpng ## Compare the built-in solver with random mutation on real targets
	rm -rf $(EVAL_DIR)/builtin
	$(BRANCHFLIP) eval --config configs/duktape.yaml --config configs/sqlite.yaml --config configs/lua.yaml --config configs/libpng.yaml \
	  --pick 300 --samples 16 --baselines mutation -o $(EVAL_DIR)/builtin

serve-small-model: ## Serve SmolLM2-135M-Instruct on the loopback interface until interrupted
	scripts/serve-small-model.sh
