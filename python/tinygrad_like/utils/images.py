"""Looking at batches of images, as with `torchvision.utils`."""

import math
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like._common._extras import needs


def _as_batch(images: Tensor | Sequence[Tensor]) -> Tensor:
    """The images as (count, channels, height, width), with grey ones as three equal channels."""
    batch = images if isinstance(images, Tensor) else _C.stack(images)
    if not 2 <= batch.ndim <= 4 or batch.numel() == 0:
        raise ShapeError(
            "make_grid: needs images of shape (N, C, H, W), (C, H, W) or (H, W) "
            f"with at least one pixel, got {tuple(batch.shape)}"
        )
    batch = batch.detach()[(None,) * (4 - batch.ndim)]
    return batch.expand(-1, 3, -1, -1) if batch.shape[1] == 1 else batch


def _stretched(batch: Tensor, value_range: tuple[float, float] | None, each: bool) -> Tensor:
    """Maps `value_range`, or else the range of the values, to [0, 1]."""
    if value_range is not None:
        low, high = value_range
        if not low < high:
            raise ValueError(f"make_grid: value_range must be (low, high), got {value_range}")
        return (batch.clamp(low, high) - low) / (high - low)
    dims = (1, 2, 3) if each else (0, 1, 2, 3)
    shifted = batch - batch.amin(dims, keepdim=True)
    span = shifted.amax(dims, keepdim=True)
    return shifted / span.masked_fill(span == 0, 1)


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """One image (channels, height, width) that shows a batch, `nrow` images to a row.

    `normalize` maps `value_range` to [0, 1]. By default that is the range of the whole batch,
    or with `scale_each` of each image. A lone image gets no border.
    """
    if nrow < 1 or padding < 0:
        raise ValueError(f"make_grid: needs nrow >= 1 and padding >= 0, got {nrow} and {padding}")
    batch = _as_batch(tensor)
    if normalize:
        floats = batch if batch.is_floating_point() else batch.float()
        batch = _stretched(floats, value_range, scale_each)
    elif scale_each or value_range is not None:
        raise ValueError("make_grid: value_range and scale_each need normalize=True")
    count, channels, height, width = batch.shape
    if count == 1:
        return batch[0].clone()
    columns = min(nrow, count)
    down, across = height + padding, width + padding
    size = (channels, math.ceil(count / columns) * down + padding, columns * across + padding)
    grid = batch.new_full(size, pad_value)
    for position, image in enumerate(batch):
        row, column = divmod(position, columns)
        top, left = row * down + padding, column * across + padding
        grid[:, top : top + height, left : left + width] = image
    return grid


def save_image(
    tensor: Tensor | Sequence[Tensor],
    fp: str | os.PathLike[str] | BinaryIO,
    format: str | None = None,
    **options: Any,
) -> None:
    """Writes `make_grid(tensor, **options)`, with 0 as black and 1 as white. Needs Pillow."""
    with needs("images"):
        from PIL import Image

    grid = make_grid(tensor, **options)
    if not grid.is_floating_point():
        raise DTypeError(
            f"save_image: needs floats in [0, 1], got {grid.dtype.name}; divide bytes by 255"
        )
    pixels = (grid.float() * 255 + 0.5).clamp(0, 255).to(_C.uint8)
    Image.fromarray(pixels.permute(1, 2, 0).cpu().numpy()).save(fp, format=format)
