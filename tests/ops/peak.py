"""Measures the memory that a call takes."""

from tinygrad_like import _C

MEGABYTE = 2**20


def peak_of(function):
    """The result, and the most bytes beyond those at the start that were held on the way."""
    _C.reset_peak_memory()
    before = _C.memory_stats()["live"]
    result = function()
    return result, _C.memory_stats()["peak"] - before
