"""The CPU kernels."""

from tinygrad_like import _C


def get_cpu_capability() -> str:
    """The instruction set in use: AVX512, AVX2, BASELINE or NEON."""
    return _C.cpu_isa().upper()
