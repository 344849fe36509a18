.PHONY: dist wheel test-install test-wheel lint-packaging reference

reference: build ## Write docs/commands.md from the commands' help
	go test ./cmd/branchflip -run TestCommandReference -update

dist: deps-build ## Build the release archive, with a static binary, in dist/
	scripts/dist.sh

wheel: deps-build ## Build the Python wheel, with the static binary, in dist/
	python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .
	@ls dist/branchflip-*.whl

test-install: deps-demo dist test-wheel ## Install from the wheel, the archive and a clone, and use each
	scripts/test-install.sh

test-wheel: deps-demo wheel ## Install the wheel in a clean virtual environment, and score a dataset
	scripts/test-wheel.sh

build/actionlint:
	micromamba create -y -q -p "$(CURDIR)/$@" -c conda-forge actionlint

lint-packaging: build/actionlint ## Lint the Dockerfiles and the workflows (needs micromamba and npm)
	build/actionlint/bin/actionlint .github/workflows/*.yml examples/github/*.yml
	for file in Dockerfile oss-crs/*.Dockerfile; do npx --yes dockerfile-utils@0.16.3 lint "$$file" || exit; done
