"""Dropout, of single elements or of whole channels."""

from __future__ import annotations

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.nn._arguments import require_ndim, require_probability

__all__ = ["dropout", "dropout1d", "dropout2d"]


def _drop_slices(
    op: str, input: Tensor, dims: int, p: float, training: bool, inplace: bool
) -> Tensor:
    """Keep or drop, as a whole, each slice that the first `dims` indices pick."""
    require_probability(op, p)
    if not training or p == 0:
        return input
    mask_shape = (*input.shape[:dims], *[1] * (input.ndim - dims))
    dropped = _C.dropout(_C.ones(mask_shape, dtype=input.dtype, device=input.device), p) == 0
    kept = input.masked_fill_(dropped, 0) if inplace else input.masked_fill(dropped, 0)
    return kept.mul_(1 / (1 - p)) if p < 1 else kept


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the rest by 1 / (1 - p)."""
    if training and 0 < p <= 1 and not inplace:
        return _C.dropout(input, p)
    return _drop_slices("dropout", input, input.ndim, p, training, inplace)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels of a (N, C, L) or (C, L) input."""
    require_ndim("dropout1d", input, (2, 3))
    return _drop_slices("dropout1d", input, input.ndim - 1, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels. The first two dimensions are always the batch and the channels."""
    require_ndim("dropout2d", input, (2, 3, 4))
    return _drop_slices("dropout2d", input, 2, p, training, inplace)
