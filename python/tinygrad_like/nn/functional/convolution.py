"""Convolutions, and their transposes.

The 1-d and 2-d functions are one function each, with the number of dimensions filled in.
"""

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_choice
from tinygrad_like.nn._arguments import Sizes, require_ndim, require_size
from tinygrad_like.nn.functional._images import Images, for_dims

__all__ = ["conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d"]


def named_padding(
    op: str, name: str, kernel_size: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> list[tuple[int, int]]:
    """What 'same' or 'valid' padding adds before and after each dimension."""
    require_choice(op, "padding", name, ("same", "valid"))
    if name == "valid":
        return [(0, 0)] * len(kernel_size)
    if any(step != 1 for step in stride):
        raise ValueError(f"{op}: padding='same' needs a stride of 1; give the padding in numbers")
    totals = [gap * (size - 1) for size, gap in zip(kernel_size, dilation, strict=True)]
    return [(total // 2, total - total // 2) for total in totals]


def convolve(
    dims: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide a weight of shape (out, in / groups, *kernel) over an input of shape ([N,] in, *)."""
    op = f"conv{dims}d"
    images = Images(op, dims, input)
    require_ndim(op, weight, (dims + 2,), "weight")
    require_size(op, "input", input, -dims - 1, weight.shape[1] * groups, "channels")
    input, weight = images.input, images.lift(weight)
    steps, gaps = images.pair("stride", stride), images.pair("dilation", dilation)
    if isinstance(padding, str):
        (top, bottom), (left, right) = named_padding(op, padding, weight.shape[2:], steps, gaps)
        margins = (top, left)
        if margins != (bottom, right):  # The kernel pads both sides alike, so add the odd one.
            input = _C.pad(input, (0, right - left, 0, bottom - top))
    else:
        margins = images.pair("padding", padding, height=0)
    return images.restore(_C.conv2d(input, weight, bias, steps, margins, gaps, groups))


def convolve_transposed(
    dims: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """The gradient of a convolution for its input; the weight is (in, out / groups, *kernel)."""
    op = f"conv_transpose{dims}d"
    images = Images(op, dims, input)
    require_ndim(op, weight, (dims + 2,), "weight")
    require_size(op, "input", input, -dims - 1, weight.shape[0], "channels")
    output = _C.conv_transpose2d(
        images.input,
        images.lift(weight),
        bias,
        images.pair("stride", stride),
        images.pair("padding", padding, height=0),
        images.pair("output_padding", output_padding, height=0),
        groups,
        images.pair("dilation", dilation),
    )
    return images.restore(output)


conv1d = for_dims(convolve, 1, "conv1d")
conv2d = for_dims(convolve, 2, "conv2d")
conv_transpose1d = for_dims(convolve_transposed, 1, "conv_transpose1d")
conv_transpose2d = for_dims(convolve_transposed, 2, "conv_transpose2d")
