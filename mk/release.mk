# What is too slow for every commit. docs/testing.md lists what each part needs.
RELEASE_PYTHONS ?= 3.11 3.12 3.13
RELEASE_BUILD ?= build/release
RELEASE_ENV = PATH="$(abspath $(BIN)):$$PATH" RELEASE_BUILD="$(abspath $(RELEASE_BUILD))"
RELEASE_PARTS := test-long test-wheels test-git-installs test-without-avx test-aarch64

.PHONY: test-release $(RELEASE_PARTS)

test-release: $(RELEASE_PARTS)

test-long: $(VENV)/.package $(VENV)/.group-test
	TG_TEST_PROFILE=thorough $(PARALLEL_PYTEST) tests/robustness

test-wheels: $(VENV)/.group-build
	$(RELEASE_ENV) tools/release/installs.sh wheel $(RELEASE_PYTHONS)

test-git-installs: $(VENV)/.group-build
	$(RELEASE_ENV) tools/release/installs.sh git $(RELEASE_PYTHONS)

test-without-avx: test-wheels
	$(RELEASE_ENV) tools/release/installs.sh without-avx $(firstword $(RELEASE_PYTHONS))

test-aarch64: $(VENV)/.build-tools
	$(RELEASE_ENV) PYTHONPATH="$(abspath $(VENV))/headers" tools/release/aarch64.sh
