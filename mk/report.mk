.PHONY: bench-report lint-report

bench-report: deps-test example-duktape ## Time report pages of 100,000 questions in Chromium (5 GB of disk)
	go test ./internal/report -run '^$$' -bench Pages -benchtime 1x -timeout 1h

# The scripts share one scope, so they are linted as the page has them.
lint-report: ## Lint the report's JavaScript (needs npm)
	{ cat internal/report/assets/*.js; echo 'start();'; } | npx --yes eslint@9 --stdin --config internal/report/eslint.config.mjs
