"""Hinge losses: they ask one score to beat another by a margin, and are 0 once it does.

Scores are subtracted before the margin is added, since a large score would round it away.
"""

from __future__ import annotations

from tinygrad_like import _C
from tinygrad_like._C import Tensor, require_same_shape
from tinygrad_like._common._checks import require_choice
from tinygrad_like._common._precision import loss_in_float32
from tinygrad_like._common._weighting import weighted
from tinygrad_like.nn._arguments import require_ndim, require_shape
from tinygrad_like.nn.functional._reduction import reduce, require_labels
from tinygrad_like.nn.functional.classification_losses import as_rows
from tinygrad_like.nn.functional.distances import cosine_similarity, pairwise_distance

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_margin_loss",
    "multilabel_margin_loss",
    "triplet_margin_loss",
]


def _is_alike(op: str, target: Tensor) -> Tensor:
    """Where `target` is 1. Labels of 0 and 1 are a common slip that would train nonsense."""
    if not _C.all_true(target.abs() == 1):
        raise ValueError(f"{op}: target must hold only 1 and -1; for 0 and 1 use 2 * target - 1")
    return target == 1


@loss_in_float32
def hinge_embedding_loss(
    input: Tensor, target: Tensor, margin: float = 1.0, *, reduction: str = "mean"
) -> Tensor:
    """x where the target is 1, and max(margin - x, 0) where it is -1."""
    require_same_shape("hinge_embedding_loss", input, target)
    alike = _is_alike("hinge_embedding_loss", target)
    return reduce(_C.where(alike, input, (margin - input).clamp_min(0)), reduction)


@loss_in_float32
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0, *, reduction: str = "mean"
) -> Tensor:
    """1 - cosine where the target is 1, and max(cosine - margin, 0) where it is -1."""
    op = "cosine_embedding_loss"
    require_same_shape(op, input1, input2)
    require_ndim(op, input1, (1, 2))
    require_shape(op, "target", target, input1.shape[:-1], (1,))
    cosine = cosine_similarity(input1, input2, -1, eps=1e-6)
    losses = _C.where(_is_alike(op, target), 1 - cosine, (cosine - margin).clamp_min(0))
    return reduce(losses, reduction)


@loss_in_float32
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0, *, reduction: str = "mean"
) -> Tensor:
    """max(margin - target * (input1 - input2), 0)"""
    require_same_shape("margin_ranking_loss", input1, input2)
    require_same_shape("margin_ranking_loss", input1, target)
    return reduce((margin - target * (input1 - input2)).clamp_min(0), reduction)


@loss_in_float32
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: str = "mean",
) -> Tensor:
    """max(margin + d(anchor, positive) - d(anchor, negative), 0)

    With `swap`, the negative's distance is to the nearer of the anchor and the positive.
    """
    require_same_shape("triplet_margin_loss", anchor, positive)
    require_same_shape("triplet_margin_loss", anchor, negative)
    near = pairwise_distance(anchor, positive, p, eps)
    far = pairwise_distance(anchor, negative, p, eps)
    if swap:
        far = far.minimum(pairwise_distance(positive, negative, p, eps))
    return reduce((margin + (near - far)).clamp_min(0), reduction)


@loss_in_float32
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    *,
    reduction: str = "mean",
) -> Tensor:
    """The sum of max(margin - x[label] + x[other], 0) ** p over the other classes, over C."""
    op = "multi_margin_loss"
    require_choice(op, "p", p, (1, 2))
    require_ndim(op, input, (1, 2))
    scores, labels = as_rows(op, input, target, weight)
    is_label = _C.one_hot(labels.long(), scores.shape[1]).bool()
    right = _C.pick_labels(scores, labels).unsqueeze(1)
    losses = (_C.relu(margin + (scores - right)) ** p).masked_fill(is_label, 0).mean(1)
    if weight is not None:
        losses = weighted(weight[labels.long()], losses)
    return reduce(losses.reshape(target.shape), reduction)


@loss_in_float32
def multilabel_margin_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """The sum of max(1 - x[label] + x[other], 0) over pairs of a right and a wrong class, over C.

    Each row of `target` lists its right classes, and ends early at a -1.
    """
    op = "multilabel_margin_loss"
    require_same_shape(op, input, target)
    require_ndim(op, input, (1, 2))
    require_labels(op, target)
    listed = (target.long() == -1).cumsum(-1) == 0
    labels = target.long() * listed
    right = input.gather(-1, labels)
    wrong = _C.zeros_like(labels).scatter_add(-1, labels, listed.long()) == 0
    hinges = _C.relu(1 + (input.unsqueeze(-2) - right.unsqueeze(-1)))
    pairs = listed.unsqueeze(-1) & wrong.unsqueeze(-2)
    return reduce(hinges.masked_fill(~pairs, 0).sum((-2, -1)) / input.shape[-1], reduction)
