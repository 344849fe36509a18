.PHONY: dist test-install lint-packaging reference

reference: build ## Write docs/commands.md from the commands' help
	go test ./cmd/branchflip -run TestCommandReference -update

dist: deps-build ## Build the release archive, with a static binary, in dist/
	scripts/dist.sh

test-install: deps-demo dist ## Install from the archive and from a clone, and use both
	scripts/test-install.sh

build/actionlint:
	micromamba create -y -q -p "$(CURDIR)/$@" -c conda-forge actionlint

lint-packaging: build/actionlint ## Lint the Dockerfiles and the workflow (needs micromamba and npm)
	build/actionlint/bin/actionlint
	for file in Dockerfile oss-crs/*.Dockerfile; do npx --yes dockerfile-utils@0.16.3 lint "$$file" || exit; done
