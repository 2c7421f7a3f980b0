"""Histograms with their bin edges, for plots of activations and gradients."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like._common._checks import require_tensor


class Histogram(NamedTuple):
    """The height of each bin, and one more edge than there are bins."""

    hist: Tensor
    bin_edges: Tensor


def histogram(
    input: Tensor, bins: int = 100, *, range: Sequence[float] | None = None, density: bool = False
) -> Histogram:
    """Counts all elements in equal bins over `range`; by default, from the least to the greatest.

    With `density`, the bars have a total area of 1. The result has no gradient.
    """
    require_tensor("histogram", "input", input)
    if not input.is_floating_point():
        raise DTypeError(f"histogram: needs floats, got {input.dtype.name}; convert with .float()")
    if isinstance(bins, Tensor):
        raise TypeError("histogram: bins must be a number of equal bins, not a tensor of edges")
    values = input.detach()
    if range is None:
        range = (values.min().item(), values.max().item()) if values.numel() else (0, 1)
    if bins < 1 or len(range) != 2 or not -math.inf < range[0] <= range[1] < math.inf:
        raise ShapeError(
            f"histogram: needs bins >= 1 and a finite range (low, high), got {bins} and {range}"
        )
    low, high = range
    if low == high:
        low, high = low - 0.5, high + 0.5
    # In float64, which holds every count exactly.
    heights = _C.histc(values.double(), bins, low, high)
    if density:
        heights = heights / (heights.sum() * (high - low) / bins)
    edges = _C.linspace(low, high, bins + 1, dtype=input.dtype, device=input.device)
    return Histogram(heights.to(input.dtype), edges)
