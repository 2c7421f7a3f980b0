# The CUDA backend. docs/gpu.md says what each target checks.
.PHONY: cuda-package test-cuda test-gpu sanitize-gpu bench-gpu

# The stamps go, so that the other targets install the default build again.
cuda-package: $(VENV)/.cuda $(VENV)/.group-test
	TG_CUDA=1 $(BUILD_WHEEL) build/cuda-wheel
	rm -f $(VENV)/.package $(VENV)/.demo-package
	$(INSTALL_WHEEL) build/cuda-wheel/*.whl

$(VENV)/.cuda: $(VENV)/.build-tools $(VENV)/.group-cuda-build
	$(INSTALL_NEEDS_OF) '.[cuda]'
	touch $@

# Needs no GPU.
test-cuda: cuda-package
	TG_TEST_GPU=stand-in $(PARALLEL_PYTEST) tests/cuda
	$(BIN)/python tests/cuda/compile_with_nvrtc.py

SANITIZER ?= $(VENV)/lib/python3*/site-packages/nvidia/cu13/bin/compute-sanitizer
# Exact sizes let it see a small overrun. The backend checks the driver's answers itself.
SANITIZE = TG_TEST_GPU=real TG_CUDA_EXACT_SIZES=1 $(SANITIZER) --error-exitcode 1 \
  --report-api-errors no
# Races and barriers are checked in our own kernels only.
OURS = --kernel-name kns=tg_

test-gpu: cuda-package $(VENV)/.group-gpu
	$(BIN)/python -c 'import tinygrad_like as tg; print(tg.cuda.get_device_properties())'
	TG_TEST_GPU=real $(BIN)/python -m pytest tests/cuda
	$(MAKE) sanitize-gpu bench-gpu

sanitize-gpu: cuda-package $(VENV)/.group-gpu
	$(SANITIZE) --tool memcheck $(BIN)/python -m pytest -q tests/cuda/test_cuda_ops.py \
	  tests/cuda/test_cuda_models.py tests/cuda/test_cuda_jit.py -k 'not random_program'
	for tool in racecheck synccheck; do \
	  $(SANITIZE) --tool $$tool $(OURS) $(BIN)/python -m pytest -q tests/cuda/test_cuda_ops.py \
	    tests/cuda/test_cuda_models.py -k 'small_inputs or test_layers and not pieces' || exit; \
	done

# ARGS go to `python -m benchmarks.gpu`.
bench-gpu: cuda-package $(VENV)/.group-gpu
	$(BIN)/python -m benchmarks.gpu $(ARGS)
