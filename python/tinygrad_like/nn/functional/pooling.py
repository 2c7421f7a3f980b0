"""Pooling of inputs of shape ([N,] C, L) or ([N,] C, H, W).

The 1-d and 2-d functions are one function each, with the number of dimensions filled in.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.nn._arguments import Sizes
from tinygrad_like.nn.functional._images import Images, for_dims

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "avg_pool1d",
    "avg_pool2d",
    "max_pool1d",
    "max_pool2d",
]

OutputSize: TypeAlias = int | Sequence[int | None] | None


def _window(
    images: Images, kernel_size: Sizes, stride: Sizes | None, padding: Sizes
) -> tuple[Any, Any, Any]:
    kernel = images.pair("kernel_size", kernel_size)
    steps = kernel if stride is None else images.pair("stride", stride)
    return kernel, steps, images.pair("padding", padding, height=0)


def _output_size(images: Images, output_size: OutputSize) -> tuple[int, int]:
    height, width = images.pair("output_size", output_size)
    return (
        images.input.shape[2] if height is None else height,
        images.input.shape[3] if width is None else width,
    )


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
    images = Images(f"max_pool{dims}d", dims, input)
    window = (*_window(images, kernel_size, stride, padding), images.pair("dilation", dilation))
    if return_indices:
        values, indices = _C.max_pool2d_with_indices(images.input, *window, ceil_mode)
        return images.restore(values), images.restore(indices)
    return images.restore(_C.max_pool2d(images.input, *window, ceil_mode))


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
    images = Images(f"avg_pool{dims}d", dims, input)
    window = _window(images, kernel_size, stride, padding)
    output = _C.avg_pool2d(images.input, *window, ceil_mode, count_include_pad, divisor_override)
    return images.restore(output)


def adaptive_max_pool(
    dims: int, input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Max pooling with windows chosen to give `output_size`; None keeps a size."""
    images = Images(f"adaptive_max_pool{dims}d", dims, input)
    values, indices = _C.adaptive_max_pool2d(images.input, _output_size(images, output_size))
    if return_indices:
        return images.restore(values), images.restore(indices)
    return images.restore(values)


def adaptive_avg_pool(dims: int, input: Tensor, output_size: OutputSize) -> Tensor:
    """Average pooling with windows chosen to give `output_size`; None keeps a size."""
    images = Images(f"adaptive_avg_pool{dims}d", dims, input)
    return images.restore(_C.adaptive_avg_pool2d(images.input, _output_size(images, output_size)))


max_pool1d = for_dims(max_pool, 1, "max_pool1d")
max_pool2d = for_dims(max_pool, 2, "max_pool2d")
avg_pool1d = for_dims(avg_pool, 1, "avg_pool1d")
avg_pool2d = for_dims(avg_pool, 2, "avg_pool2d")
adaptive_max_pool1d = for_dims(adaptive_max_pool, 1, "adaptive_max_pool1d")
adaptive_max_pool2d = for_dims(adaptive_max_pool, 2, "adaptive_max_pool2d")
adaptive_avg_pool1d = for_dims(adaptive_avg_pool, 1, "adaptive_avg_pool1d")
adaptive_avg_pool2d = for_dims(adaptive_avg_pool, 2, "adaptive_avg_pool2d")
