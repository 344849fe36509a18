# `make demo` to try it, `make test` to check it, `make help` for the rest.
PREFIX ?= /usr/local
TOOLS := $(CURDIR)/build/tools
export PATH := $(TOOLS)/bin:$(PATH)

.PHONY: build install demo test lint deps-build deps-demo deps-test help

build: deps-build ## Build bin/branchflip, with the fork server embedded
	go generate ./runner/...
	go build -o bin/branchflip ./cmd/branchflip

install: build ## Install the binary and its shell completions below PREFIX
	install -D bin/branchflip "$(PREFIX)/bin/branchflip"
	scripts/install-completions.sh "$(PREFIX)"

demo: deps-demo build ## Run the whole pipeline on the bundled interpreter
	bin/branchflip demo -o build/demo

example-%: deps-demo build ## Build duktape, sqlite, lua or libpng from Debian's package
	scripts/build-example.sh $*
	@echo "Next: bin/branchflip reward test --config configs/$*.yaml"

test: lint ## Install what the tests need, then lint and test everything
	go test -timeout 40m ./...

lint: deps-test build ## Run the linters and type checks
	scripts/lint.sh

deps-build deps-demo deps-test: deps-%:
	@scripts/install-deps.sh $*

help: ## List the targets
	@grep -hE '^[a-z%-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 22

include $(wildcard mk/*.mk)
