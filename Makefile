# Each target does its own set-up in a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# For example CMAKE_ARGS=-DTG_WERROR=ON, which the build backend reads.
export CMAKE_ARGS

SOURCES := pyproject.toml CMakeLists.txt $(shell find cmake csrc python -type f -not -name '*.pyc')
CXX_SOURCES := $(shell find cmake csrc tests -name '*.cpp' -o -name '*.h' -o -name '*.cuh')
EXTRAS := images,learn,mpi,onnx,playground,plot
# Python compiles the few modules that it imports, and must be allowed to keep them.
PIP_INSTALL := $(BIN)/python -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
BUILD_ENV := PATH="$(abspath $(BIN)):$$PATH" PYTHONPATH="$(abspath $(VENV))/headers"
# pip would hide the progress. The tools keep their paths, so only what changed is compiled again.
BUILD_WHEEL := $(BUILD_ENV) $(BIN)/python tools/build_wheel.py
INSTALL_WHEEL := $(PIP_INSTALL) --compile --no-deps --force-reinstall
INSTALL_NEEDS_OF := $(PIP_INSTALL) --no-build-isolation --only-deps
PARALLEL_PYTEST := $(BIN)/python -m pytest -n auto --dist worksteal

.PHONY: demo wheel test test-extras test-peers lint format stubs bench clean

demo: $(VENV)/.demo-package
	$(BIN)/python -m tinygrad_like

wheel: build/wheel

test: $(VENV)/.package $(VENV)/.group-test
	$(PARALLEL_PYTEST) --ignore tests/extras --ignore tests/peers

test-extras: $(VENV)/.package $(VENV)/.extras $(VENV)/.group-test $(VENV)/.group-test-extras
	$(PARALLEL_PYTEST) tests/extras

test-peers: $(VENV)/.package $(VENV)/.extras $(VENV)/.group-test $(VENV)/.group-peers
	$(BIN)/python -m pytest tests/peers

lint: $(VENV)/.extras $(VENV)/.group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/mypy

format: $(VENV)/.group-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_SOURCES)

stubs: $(VENV)/.package $(VENV)/.group-lint
	$(BIN)/python tools/write_stubs.py
	$(BIN)/ruff format python/tinygrad_like/_C.pyi

# Races NumPy; with PEERS=1, also PyTorch and JAX. ARGS go to `python -m benchmarks`.
bench: $(VENV)/.package $(if $(PEERS),$(VENV)/.extras $(VENV)/.group-bench)
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build

$(VENV)/.pip:
	$(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) 'pip>=26.3'
	touch $@

.PRECIOUS: $(VENV)/.group-%
$(VENV)/.group-%: pyproject.toml $(VENV)/.pip
	$(PIP_INSTALL) --group $*
	touch $@

$(VENV)/.build-tools: $(VENV)/.group-build
	$(PIP_INSTALL) --no-deps --upgrade --target $(VENV)/headers --group headers
	$(INSTALL_NEEDS_OF) .
	touch $@

$(VENV)/.extras: $(VENV)/.build-tools
	$(INSTALL_NEEDS_OF) '.[$(EXTRAS)]'
	touch $@

build/wheel: $(SOURCES) $(VENV)/.build-tools
	$(BUILD_WHEEL) $@

$(VENV)/.package: build/wheel
	$(INSTALL_WHEEL) $</*.whl
	touch $@ $(VENV)/.demo-package

# The demo does without the kernels for other processors.
$(VENV)/.demo-package: $(SOURCES) $(VENV)/.build-tools
	TG_ONE_ISA=1 $(BUILD_WHEEL) build/demo-wheel
	rm -f $(VENV)/.package
	$(INSTALL_WHEEL) build/demo-wheel/*.whl
	touch $@

include $(wildcard mk/*.mk)
