"""Pooling of inputs of shape ([N,] C, L), ([N,] C, H, W) or ([N,] C, D, H, W)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.nn._arguments import Sizes, per_dimension, require_ndim
from tinygrad_like.nn.functional._dimensions import for_dims

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
]

OutputSize: TypeAlias = int | Sequence[int | None] | None

_MAX = {1: _C.max_pool1d, 2: _C.max_pool2d, 3: _C.max_pool3d}
_MAX_WITH_INDICES = {
    1: _C.max_pool1d_with_indices,
    2: _C.max_pool2d_with_indices,
    3: _C.max_pool3d_with_indices,
}
_AVERAGE = {1: _C.avg_pool1d, 2: _C.avg_pool2d, 3: _C.avg_pool3d}
_ADAPTIVE_MAX = {1: _C.adaptive_max_pool1d, 2: _C.adaptive_max_pool2d, 3: _C.adaptive_max_pool3d}
_ADAPTIVE_AVERAGE = {
    1: _C.adaptive_avg_pool1d,
    2: _C.adaptive_avg_pool2d,
    3: _C.adaptive_avg_pool3d,
}


def _output_size(op: str, dims: int, input: Tensor, output_size: OutputSize) -> Sizes:
    sizes = per_dimension(op, "output_size", output_size, dims)
    if None not in sizes:
        return sizes
    require_ndim(op, input, (dims + 1, dims + 2))
    return [input.shape[dim] if size is None else size for dim, size in enumerate(sizes, -dims)]


def max_pool(
    dims: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest value of each window and, if asked, its flat place in its channel."""
    pool = (_MAX_WITH_INDICES if return_indices else _MAX)[dims]
    stride = kernel_size if stride is None else stride
    return pool(input, kernel_size, stride, padding, dilation, ceil_mode)


def avg_pool(
    dims: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window."""
    window = (kernel_size, kernel_size if stride is None else stride, padding, ceil_mode)
    return _AVERAGE[dims](input, *window, count_include_pad, divisor_override)


def adaptive_max_pool(
    dims: int, input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Max pooling with windows chosen to give `output_size`; None keeps a size."""
    sizes = _output_size(f"adaptive_max_pool{dims}d", dims, input, output_size)
    values, indices = _ADAPTIVE_MAX[dims](input, sizes)
    return (values, indices) if return_indices else values


def adaptive_avg_pool(dims: int, input: Tensor, output_size: OutputSize) -> Tensor:
    """Average pooling with windows chosen to give `output_size`; None keeps a size."""
    sizes = _output_size(f"adaptive_avg_pool{dims}d", dims, input, output_size)
    return _ADAPTIVE_AVERAGE[dims](input, sizes)


max_pool1d, max_pool2d, max_pool3d = for_dims(max_pool, "max_pool")
avg_pool1d, avg_pool2d, avg_pool3d = for_dims(avg_pool, "avg_pool")
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = for_dims(
    adaptive_max_pool, "adaptive_max_pool"
)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = for_dims(
    adaptive_avg_pool, "adaptive_avg_pool"
)
