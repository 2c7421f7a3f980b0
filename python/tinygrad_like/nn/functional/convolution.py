"""Convolutions over one to three dimensions, and their transposes."""

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_choice
from tinygrad_like.nn._arguments import Sizes, per_dimension, require_ndim
from tinygrad_like.nn.functional._dimensions import for_dims

__all__ = ["conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]

_CONVOLVE = {1: _C.conv1d, 2: _C.conv2d, 3: _C.conv3d}
_CONVOLVE_TRANSPOSED = {1: _C.conv_transpose1d, 2: _C.conv_transpose2d, 3: _C.conv_transpose3d}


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
    if isinstance(padding, str):
        op = f"conv{dims}d"
        require_ndim(op, weight, (dims + 2,), "weight")
        steps = per_dimension(op, "stride", stride, dims)
        gaps = per_dimension(op, "dilation", dilation, dims)
        margins = named_padding(op, padding, weight.shape[2:], steps, gaps)
        padding = [before for before, _ in margins]
        # The kernel pads both sides alike, so add the odd ones.
        odd = [width for before, after in reversed(margins) for width in (0, after - before)]
        if any(odd):
            input = _C.pad(input, odd)
    return _CONVOLVE[dims](input, weight, bias, stride, padding, dilation, groups)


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
    settings = (stride, padding, output_padding, groups, dilation)
    return _CONVOLVE_TRANSPOSED[dims](input, weight, bias, *settings)


conv1d, conv2d, conv3d = for_dims(convolve, "conv")
conv_transpose1d, conv_transpose2d, conv_transpose3d = for_dims(
    convolve_transposed, "conv_transpose"
)
