# The tests under AddressSanitizer and UBSan, on one instruction set.
SANITIZE_ISA ?= $(if $(filter aarch64,$(shell uname -m)),neon,avx2)
SANITIZE_BUILD ?= build/sanitize
SANITIZE_TESTS ?= --ignore tests/extras --ignore tests/peers
SANITIZE_SITE = $(abspath $(SANITIZE_BUILD))/site

# These need another instruction set, or measure the reuse of memory, its size or time.
NOT_SANITIZED = ops/test_op_instruction_sets.py jit/test_jit_instruction_sets.py \
  engine/test_memory.py::test_the_cache_is_reused \
  jit/test_jit_cache.py::test_ever_changing_shapes_take_bounded_memory \
  jit/test_jit_cache.py::test_a_long_call_does_not_hold \
  jit/test_jit_cache.py::test_moving_work_does_not_keep_a_whole_loop_alive \
  robustness/test_long_runs.py::test_the_resident_size \
  robustness/test_long_runs.py::test_two_processes \
  robustness/test_memory_caps.py robustness/test_allocation_failures.py \
  engine/test_memory.py::test_the_peak_counts engine/test_memory.py::test_a_chosen_allocation \
  serialization/test_checkpoint_memory.py::test_under_a_cap ops/test_op_memory.py \
  ops/test_op_broadcast_gradients.py::test_the_peak_does_not_grow \
  ops/test_op_long_lines.py::test_a_small_result_takes_little_memory
# These hand 2**40 rows to Python loops, and rely on a cap on the address space to end them.
# AddressSanitizer reserves its heap beforehand, so the cap never applies.
NOT_SANITIZED += 'robustness/test_bad_arguments.py::test_every_public_function[tg.nn]' \
  'robustness/test_bad_arguments.py::test_every_public_function[tg.utils.data]'
# These train whole models or build huge inputs, and reach no native code that the others miss.
NOT_SANITIZED += test_examples.py test_readme.py \
  test_command_line.py::test_the_spiral_is_learnt test_command_line.py::test_mnist_is_learnt \
  test_benchmarks.py::test_losses_agree test_benchmarks.py::test_inference_agrees \
  jit/test_jit_models.py::test_a_benchmark_model \
  jit/test_jit_models.py::test_same_bits_for_any_number_of_threads \
  engine/test_memory.py::test_more_than_two_to_the_31 engine/test_memory.py::test_a_very_long_chain

# Python is not built with the sanitizer, so its runtime is preloaded, and with it the C++ library,
# whose exceptions it intercepts. Python does not free everything at exit, so leaks go unchecked.
SANITIZE_ENV = PYTHONPATH="$(SANITIZE_SITE)" TG_CPU_ISA=$(SANITIZE_ISA) \
  LD_PRELOAD="$(shell $(CXX) -print-file-name=libasan.so):$(shell $(CXX) -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2:quarantine_size_mb=64 \
  UBSAN_OPTIONS=print_stacktrace=1

.PHONY: build-sanitize test-sanitize

build-sanitize: $(VENV)/.build-tools
	$(BUILD_ENV) tools/build_package.sh $(SANITIZE_BUILD) $(SANITIZE_ISA) $(CMAKE_ARGS) -DTG_SANITIZE=ON

# A report goes straight to descriptor 2, which pytest must therefore leave alone.
test-sanitize: build-sanitize $(VENV)/.group-test
	$(SANITIZE_ENV) $(PARALLEL_PYTEST) --capture=sys $(SANITIZE_TESTS) \
	  $(addprefix --deselect tests/,$(NOT_SANITIZED))
