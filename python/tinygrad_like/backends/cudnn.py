"""Hints for NVIDIA's kernels. On the CPU neither can change a result."""

benchmark = False
deterministic = False
