"""What the losses share: weighting the terms, and reducing them to one number."""

from __future__ import annotations

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like._common._checks import broadcasts_to
from tinygrad_like._common._weighting import weighted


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
    # The sums can overflow where their ratio does not.
    total = weights.sum(dtype=_C.float64)
    return (losses.sum(dtype=_C.float64) / total.masked_fill(total == 0, 1)).to(losses.dtype)


def require_weight(op: str, name: str, weight: Tensor, losses: Tensor) -> None:
    """A weight may broadcast, but the losses may not."""
    if not broadcasts_to(weight.shape, losses.shape):
        raise ShapeError(
            f"{op}: {name} of shape {tuple(weight.shape)} does not broadcast "
            f"to the input's shape {tuple(losses.shape)}"
        )


def weigh(op: str, losses: Tensor, weight: Tensor | None) -> Tensor:
    """`losses * weight`. A weight of 0 leaves out even an infinite loss."""
    if weight is None:
        return losses
    require_weight(op, "weight", weight, losses)
    return weighted(weight, losses)


def require_labels(op: str, target: Tensor) -> None:
    if target.is_floating_point() or target.dtype == _C.bool:
        raise DTypeError(
            f"{op}: class labels must be integers, got {target.dtype.name} of shape "
            f"{tuple(target.shape)}; use target.long()"
        )
