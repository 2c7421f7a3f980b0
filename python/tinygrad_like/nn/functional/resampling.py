"""Changing the size of signals, images and volumes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like._common._checks import require_choice, require_positive
from tinygrad_like._common._exporting import is_in_onnx_export
from tinygrad_like._common._precision import in_float32
from tinygrad_like.nn._arguments import Sizes, per_dimension, require_divisible, require_ndim
from tinygrad_like.nn.functional.pooling import adaptive_avg_pool

__all__ = ["interpolate", "pixel_shuffle", "pixel_unshuffle"]

# The numbers of dimensions that each mode takes, batch and channels included.
_NDIMS = {
    "nearest": (3, 4, 5),
    "nearest-exact": (3, 4, 5),
    "area": (3, 4, 5),
    "linear": (3,),
    "bilinear": (4,),
    "trilinear": (5,),
    "bicubic": (4,),
}
_CUBIC_SLOPE = -0.75  # Of the cubic kernel, one sample from its centre.


def _step_for(size: int, usual: float, special: dict[int, float]) -> Tensor | float:
    """The step, which a few sizes have of their own. An ONNX file must choose for each input."""
    if not is_in_onnx_export():
        return special.get(size, usual)
    step = _C.full((), usual, dtype=_C.float64)
    for other, own in special.items():
        step = step.masked_fill(_C.full((), size) == other, own)
    return step


def _pick_nearest(input: Tensor, dim: int, size: int, usual: float, centred: bool) -> Tensor:
    # PyTorch plainly copies or doubles an image whose size asks for that.
    is_plain = input.ndim == 4 and not centred
    step = _step_for(
        size, usual, {input.shape[dim]: 1, 2 * input.shape[dim]: 0.5} if is_plain else {}
    )
    # Rounding decides which of two equally near samples is taken; PyTorch's is that of float32.
    places = _C.arange(size, dtype=_C.float32, device=input.device) + (0.5 if centred else 0.0)
    places = places * _C.as_tensor(step, dtype=_C.float32, device=input.device)
    return input.index_select(dim, places.long().clamp_max(input.shape[dim] - 1))


def _cubic_weights(fraction: Tensor) -> dict[int, Tensor]:
    """The weights of the four samples around a point, by their offset from the one before it."""

    def inner(distance: Tensor) -> Tensor:
        return ((_CUBIC_SLOPE + 2) * distance - (_CUBIC_SLOPE + 3)) * distance**2 + 1

    def outer(distance: Tensor) -> Tensor:
        return _CUBIC_SLOPE * (distance - 1) * (distance - 2) ** 2

    return {
        -1: outer(1 + fraction),
        0: inner(fraction),
        1: inner(1 - fraction),
        2: outer(2 - fraction),
    }


def _blend(
    input: Tensor, dim: int, size: int, step: float, align_corners: bool, cubic: bool
) -> Tensor:
    """Resize one dimension: each output is a weighted sum of the samples around its place."""
    last = input.shape[dim] - 1
    if size == last + 1 and not cubic and not is_in_onnx_export():
        return input.clone()
    outputs = _C.arange(size, dtype=_C.float64, device=input.device)
    if align_corners:
        places = outputs * _step_for(size, last / max(size - 1, 1), {1: 0})
    else:
        places = (outputs + 0.5) * _step_for(size, step, {} if cubic else {last + 1: 1}) - 0.5
    # A place that is whole but for rounding must give its neighbours a weight of exactly 0.
    places = places.round().where(places.isclose(places.round(), 1e-15, 1e-15), places)
    before = places.floor()
    fraction = (places - before).to(input.dtype).reshape(size, *[1] * (input.ndim - dim - 1))

    def samples(offset: int) -> Tensor:
        return input.index_select(dim, (before.long() + offset).clamp(0, last))

    if not cubic:
        return samples(0).lerp(samples(1), fraction)
    weights = _cubic_weights(fraction).items()
    terms = (samples(offset).masked_fill(weight == 0, 0) * weight for offset, weight in weights)
    total: Tensor = functools.reduce(operator.add, terms)
    return total


@in_float32
def _blend_all(
    input: Tensor, sizes: Sequence[int], steps: Sequence[float], align_corners: bool, cubic: bool
) -> Tensor:
    is_bytes = input.dtype == _C.uint8
    output = input.float() if is_bytes else input
    for dim in _resized_dims(input):
        output = _blend(output, dim, sizes[dim - 2], steps[dim - 2], align_corners, cubic)
        if is_bytes:  # As in PyTorch and Pillow, each pass gives bytes, and halves go up.
            output = (output + 0.5).floor().clamp(0, 255)
    return output.to(input.dtype)


def _resized_dims(input: Tensor) -> range:
    """The last goes first: its samples are copied one by one, not in rows."""
    return range(input.ndim - 1, 1, -1)


def _sizes_and_steps(
    old: Sequence[int],
    size: Sizes | None,
    scale_factor: float | Sequence[float] | None,
    recompute_scale_factor: bool | None,
) -> tuple[Sequence[int], Sequence[float]]:
    """The new sizes, and for each how many input samples lie between two outputs."""
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: give either size or scale_factor")
    if size is not None and recompute_scale_factor:
        raise ValueError("interpolate: recompute_scale_factor needs scale_factor, not size")
    if size is None:
        factors = per_dimension("interpolate", "scale_factor", scale_factor, len(old))
        new = tuple(math.floor(n * factor) for n, factor in zip(old, factors, strict=True))
    else:
        new = tuple(map(operator.index, per_dimension("interpolate", "size", size, len(old))))
    if min(*old, *new) <= 0:
        raise ShapeError(f"interpolate: cannot resize {tuple(old)} to {new}")
    if size is None and not recompute_scale_factor:
        return new, [1 / factor for factor in factors]
    return new, [n / m for n, m in zip(old, new, strict=True)]


def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize the dimensions after (N, C), to `size` or by `scale_factor`.

    The modes are nearest, nearest-exact, area, linear, bilinear, trilinear and bicubic. With
    `align_corners` the first and last samples stay in place, otherwise the outer edges do.
    """
    require_choice("interpolate", "mode", mode, _NDIMS)
    require_ndim(f"interpolate(mode={mode!r})", input, _NDIMS[mode])
    nearest = mode.startswith("nearest")
    if align_corners is not None and (nearest or mode == "area"):
        raise ValueError(f"interpolate: mode {mode!r} takes no align_corners")
    if not (nearest or input.is_floating_point() or (input.dtype == _C.uint8 and mode != "area")):
        raise DTypeError(
            f"interpolate: mode {mode!r} takes no {input.dtype.name} input; convert with .float()"
        )
    sizes, steps = _sizes_and_steps(input.shape[2:], size, scale_factor, recompute_scale_factor)
    if mode == "area":
        return adaptive_avg_pool(len(sizes), input, sizes)
    if not nearest:
        return _blend_all(input, sizes, steps, bool(align_corners), cubic=mode == "bicubic")
    for dim in _resized_dims(input):
        input = _pick_nearest(input, dim, sizes[dim - 2], steps[dim - 2], mode == "nearest-exact")
    return input


def _image_shape(op: str, input: Tensor, factor: int) -> tuple[Sequence[int], int, int, int]:
    require_positive(op, factor=factor)
    if input.ndim < 3:
        raise ShapeError(f"{op}: input must have shape (..., C, H, W), got {tuple(input.shape)}")
    *batch, channels, height, width = input.shape
    return batch, channels, height, width


def _copy_as(input: Tensor, shape: Sequence[int]) -> Tensor:
    """Unlike `reshape`, it never gives a view of its input."""
    packed = input.contiguous()
    return (input.clone() if packed is input else packed).reshape(shape)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Spread channels out as pixels: (..., C r², H, W) to (..., C, H r, W r)."""
    r = upscale_factor
    batch, channels, height, width = _image_shape("pixel_shuffle", input, r)
    require_divisible("pixel_shuffle", "the channel count", channels, "factor squared", r * r)
    blocks = input.reshape(math.prod(batch) * channels // (r * r), r, r, height, width)
    shape = (*batch, channels // (r * r), height * r, width * r)
    return _copy_as(blocks.permute(0, 3, 1, 4, 2), shape)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Stack blocks of pixels as channels: (..., C, H r, W r) to (..., C r², H, W)."""
    r = downscale_factor
    batch, channels, height, width = _image_shape("pixel_unshuffle", input, r)
    require_divisible("pixel_unshuffle", "the height", height, "factor", r)
    require_divisible("pixel_unshuffle", "the width", width, "factor", r)
    blocks = input.reshape(math.prod(batch) * channels, height // r, r, width // r, r)
    shape = (*batch, channels * r * r, height // r, width // r)
    return _copy_as(blocks.permute(0, 2, 4, 1, 3), shape)
