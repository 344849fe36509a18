AUTO_TIME ?= 10m

.PHONY: test-auto bench-auto

test-auto: build ## auto without a model on five of Debian's libraries (needs meson, autoconf, automake and libtool)
	rm -rf build/test-auto/[!s]*
	python3 scripts/bench-auto.py --work build/test-auto --time 1m --run-timeout 2

bench-auto: build ## The harnesses of auto against those of cJSON and expat (MODEL, BASE_URL, MODEL_FLAGS, AUTO_TIME)
	python3 scripts/bench-auto.py --libraries giflib,cjson,libyaml,expat,tinyxml2 --compare 120 \
		--time $(AUTO_TIME) --model '$(MODEL)' --base-url '$(BASE_URL)' $(MODEL_FLAGS)
