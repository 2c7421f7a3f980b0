"""Dropout, of single elements or of whole channels."""

from __future__ import annotations

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.nn._arguments import require_ndim, require_probability

__all__ = ["dropout", "dropout1d", "dropout2d", "dropout3d"]


def _drop_slices(
    op: str, input: Tensor, dims: int, p: float, training: bool, inplace: bool
) -> Tensor:
    """Keep or drop, as a whole, each slice over the last `dims` dimensions."""
    require_probability(op, p)
    if not training or p == 0:
        return input
    output = _C.dropout(input, p, dims)
    return input.copy_(output) if inplace else output


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the rest by 1 / (1 - p)."""
    if training and 0 < p <= 1 and not inplace:
        return _C.dropout(input, p)
    return _drop_slices("dropout", input, 0, p, training, inplace)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels of a (N, C, L) or (C, L) input."""
    require_ndim("dropout1d", input, (2, 3))
    return _drop_slices("dropout1d", input, 1, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels. The first two dimensions are always the batch and the channels."""
    require_ndim("dropout2d", input, (2, 3, 4))
    return _drop_slices("dropout2d", input, input.ndim - 2, p, training, inplace)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels of a (N, C, D, H, W) or (C, D, H, W) input."""
    require_ndim("dropout3d", input, (4, 5))
    return _drop_slices("dropout3d", input, 3, p, training, inplace)
