"""What the losses share: weighting the terms, and reducing them to one number."""

from __future__ import annotations

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like._checks import broadcasts_to


def reduce(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "mean":
        return losses.mean()
    if reduction == "sum":
        return losses.sum()
    if reduction == "none":
        return losses
    raise ValueError(f"a loss's reduction must be 'mean', 'sum' or 'none', got {reduction!r}")


def reduce_by_weight(losses: Tensor, weights: Tensor, reduction: str) -> Tensor:
    """Reduce weighted losses. Their mean divides by the total weight, and is 0 if that is 0."""
    if reduction != "mean":
        return reduce(losses, reduction)
    # The sums of a large float16 batch would overflow where their ratio does not.
    wide = _C.float64 if losses.dtype == _C.float64 else _C.float32
    total = weights.sum(dtype=wide)
    return (losses.sum(dtype=wide) / total.masked_fill(total == 0, 1)).to(losses.dtype)


def weigh(op: str, losses: Tensor, weight: Tensor | None, name: str = "weight") -> Tensor:
    """`losses * weight`, where the weight may broadcast but the losses may not."""
    if weight is None:
        return losses
    if not broadcasts_to(weight.shape, losses.shape):
        raise ShapeError(
            f"{op}: {name} of shape {tuple(weight.shape)} does not broadcast "
            f"to the input's shape {tuple(losses.shape)}"
        )
    return losses * weight


def require_labels(op: str, target: Tensor) -> None:
    if target.is_floating_point() or target.dtype == _C.bool:
        raise DTypeError(
            f"{op}: class labels must be integers, got {target.dtype.name} of shape "
            f"{tuple(target.shape)}; use target.long()"
        )
