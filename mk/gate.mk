.PHONY: test-gate
test-gate: ## Put harnesses with every kind of fault through the gate
	go test ./internal/harness -every-verdict
