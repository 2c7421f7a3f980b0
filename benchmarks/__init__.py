"""Races tinygrad_like against NumPy, PyTorch and JAX on the CPU: `python -m benchmarks -h`."""
