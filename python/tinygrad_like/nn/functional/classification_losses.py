"""Losses that compare predicted probabilities with labels or with other probabilities."""

from __future__ import annotations

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor, require_same_shape
from tinygrad_like._common._batching import over_batches
from tinygrad_like._common._checks import require_choice, require_tensor
from tinygrad_like._common._precision import loss_in_float32
from tinygrad_like._common._weighting import muted, weighted
from tinygrad_like.nn._arguments import require_ndim, require_shape
from tinygrad_like.nn.functional._reduction import (
    reduce,
    reduce_by_weight,
    require_labels,
    require_weight,
    weigh,
)

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "kl_div",
    "multilabel_soft_margin_loss",
    "nll_loss",
    "soft_margin_loss",
]


def _classes_last(op: str, input: Tensor, weight: Tensor | None) -> Tensor:
    """Turn scores of shape (C,) or (N, C, *) into (C,) or (N, *, C)."""
    if input.ndim == 0:
        raise ShapeError(f"{op}: input must have shape (C,) or (N, C, ...), got ()")
    scores = input.movedim(1, -1) if input.ndim > 2 else input
    if weight is not None:
        require_shape(op, "weight", weight, scores.shape[-1:])
    return scores


def as_rows(op: str, input: Tensor, target: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor]:
    """Check scores against their labels, and return them as (rows, C) and (rows,)."""
    scores = _classes_last(op, input, weight)
    if target.shape != scores.shape[:-1]:
        raise ShapeError(
            f"{op}: input of shape {tuple(input.shape)} needs labels of shape "
            f"{tuple(scores.shape[:-1])}, got {tuple(target.shape)}; "
            f"the classes go in dimension {min(input.ndim - 1, 1)}"
        )
    require_labels(op, target)
    return scores.reshape(target.numel(), scores.shape[-1]), target.reshape(target.numel())


def _weigh_rows(
    losses: Tensor, labels: Tensor, weight: Tensor | None, ignore_index: int
) -> tuple[Tensor, Tensor]:
    """Each row's loss times the weight of its class, and those weights: 0 for an ignored row."""
    if weight is None:
        return losses, labels.long() != ignore_index
    row_weights = _C.pick_labels(weight.expand(len(labels), -1), labels, ignore_index)
    return weighted(row_weights, losses), row_weights


def _label_loss(
    logits: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    """The cross-entropy of (rows, C) logits, with class weights or smoothing."""
    if not smoothing:
        losses = _C.cross_entropy(logits, labels, ignore_index, "none")
        return reduce_by_weight(*_weigh_rows(losses, labels, weight, ignore_index), reduction)
    ignored = labels.long() == ignore_index
    # An ignored row may be all -inf, and the NaNs of its softmax would reach the gradient.
    log_probs = _C.log_softmax(logits.masked_fill(ignored.unsqueeze(1), 0), 1)
    picked = -_C.pick_labels(log_probs, labels, ignore_index)
    losses, row_weights = _weigh_rows(picked, labels, weight, ignore_index)
    uniform = -weigh("cross_entropy", log_probs, weight).mean(1).masked_fill(ignored, 0)
    losses = uniform if smoothing == 1 else (1 - smoothing) * losses + smoothing * uniform
    return reduce_by_weight(losses, row_weights, reduction)


def _probability_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: str, smoothing: float
) -> Tensor:
    logits, shares = (_classes_last("cross_entropy", x, weight) for x in (input, target))
    if smoothing:
        shares = (1 - smoothing) * shares + smoothing / shares.shape[-1]
    if weight is not None:
        shares = weighted(shares, weight)
    log_probs = _C.log_softmax(muted(logits, shares.any(-1, keepdim=True)), -1)
    return reduce(-weighted(shares, log_probs).sum(-1), reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of logits of shape (C,) or (N, C, *) with `target`.

    `target` holds integer labels, in that shape less C, or probabilities, in that very shape.
    `weight` has one entry for each class. If every label is ignored, the mean is 0.
    """
    fused = weight is None and not label_smoothing
    if fused and type(input) is type(target) is Tensor and input.ndim == 2 and target.ndim == 1:
        return _C.cross_entropy(input, target, ignore_index, reduction)
    return _cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)


@loss_in_float32
def _cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
) -> Tensor:
    require_tensor("cross_entropy", "input", input)
    require_tensor("cross_entropy", "target", target)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"cross_entropy: label_smoothing must be in [0, 1], got {label_smoothing}")
    if target.is_floating_point() and target.shape == input.shape:
        if ignore_index >= 0:
            raise ValueError("cross_entropy: ignore_index needs labels, but got probabilities")
        return _probability_loss(input, target, weight, reduction, label_smoothing)

    logits, labels = as_rows("cross_entropy", input, target, weight)
    if weight is None and not label_smoothing:
        loss = _C.cross_entropy(logits, labels, ignore_index, reduction)
    else:
        loss = _label_loss(logits, labels, weight, ignore_index, reduction, label_smoothing)
    return loss.reshape(target.shape) if reduction == "none" else loss


@loss_in_float32
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Like `cross_entropy` with labels, but `input` holds log-probabilities."""
    require_tensor("nll_loss", "input", input)
    require_tensor("nll_loss", "target", target)
    log_probs, labels = as_rows("nll_loss", input, target, weight)
    losses = -_C.pick_labels(log_probs, labels, ignore_index)
    loss = reduce_by_weight(*_weigh_rows(losses, labels, weight, ignore_index), reduction)
    return loss.reshape(target.shape) if reduction == "none" else loss


def _require_probabilities(name: str, values: Tensor, mend: str) -> None:
    values = values.detach()

    def complain(values: Tensor) -> None:
        raise ValueError(
            f"binary_cross_entropy: {name} must lie in [0, 1], got values from "
            f"{values.min().item():g} to {values.max().item():g}; {mend}"
        )

    if not _C.all_true(values.clamp(0, 1) == values):
        over_batches(complain, values)


@loss_in_float32
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """-(t log(x) + (1 - t) log(1 - x)), with each logarithm kept above -100."""
    op = "binary_cross_entropy"
    require_same_shape(op, input, target)
    _require_probabilities("input", input, "for logits use binary_cross_entropy_with_logits")
    _require_probabilities("target", target, "label the two classes 0 and 1")
    return reduce(weigh(op, _C.binary_cross_entropy(input, target), weight), reduction)


@loss_in_float32
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The binary cross-entropy of sigmoid(input). `pos_weight` scales the positives' term."""
    op = "binary_cross_entropy_with_logits"
    require_same_shape(op, input, target)
    if pos_weight is None:
        losses = _C.binary_cross_entropy_with_logits(input, target)
    else:
        target = target if target.is_floating_point() else target.to(input.dtype)
        require_weight(op, "pos_weight", pos_weight, input)
        # Negatives over positives, the usual pos_weight, is infinite for a class with no positive.
        positives = weighted(weighted(target, pos_weight), _C.logsigmoid(input))
        losses = weighted(target - 1, _C.logsigmoid(-input)) - positives
    return reduce(weigh(op, losses, weight), reduction)


@loss_in_float32
def soft_margin_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """log(1 + exp(-target * input)), for targets of 1 and -1."""
    require_same_shape("soft_margin_loss", input, target)
    return reduce(-_C.logsigmoid(target * input), reduction)


@loss_in_float32
def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """The binary cross-entropy of (N, C) logits, averaged over the classes."""
    op = "multilabel_soft_margin_loss"
    require_same_shape(op, input, target)
    require_ndim(op, input, (1, 2))
    losses = weigh(op, _C.binary_cross_entropy_with_logits(input, target), weight)
    return reduce(losses.mean(-1), reduction)


@loss_in_float32
def kl_div(
    input: Tensor, target: Tensor, *, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """target * (log(target) - input), for log-probabilities `input`.

    "batchmean" gives the mean divergence of a batch; "mean" also divides by the classes.
    """
    require_same_shape("kl_div", input, target)
    require_choice("kl_div", "reduction", reduction, ("batchmean", "mean", "sum", "none"))
    if log_target:
        losses = weighted(target.exp(), target - input)
    else:
        losses = _C.xlogy(target, target) - weighted(target, input)
    if reduction == "batchmean":
        return losses.sum() / (len(input) if input.ndim else 1)
    return reduce(losses, reduction)
