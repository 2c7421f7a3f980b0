"""Losses between predicted and true numbers. Input and target must have the same shape."""

from __future__ import annotations

import math

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor, require_same_shape, squared_error
from tinygrad_like._common._checks import require_positive
from tinygrad_like._common._precision import loss_in_float32
from tinygrad_like._common._weighting import weighted
from tinygrad_like.nn.functional._reduction import reduce, reduce_by_weight, weigh

__all__ = [
    "gaussian_nll_loss",
    "huber_loss",
    "l1_loss",
    "mse_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
]


def _difference(input: Tensor, target: Tensor) -> Tensor:
    if not (input.is_floating_point() or target.is_floating_point()):
        input = input.float()  # A difference of uint8 pixels would wrap around.
    return input - target


def _reduce_errors(op: str, errors: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is None:
        return reduce(errors, reduction)
    return reduce_by_weight(weigh(op, errors, weight), weight.expand_as(errors), reduction)


def mse_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None
) -> Tensor:
    """The squared error. With `weight`, the mean is a weighted mean."""
    if weight is None and reduction == "mean":
        return _C.mse_loss(input, target)
    return _mse_loss(input, target, reduction, weight)


@loss_in_float32
def _mse_loss(input: Tensor, target: Tensor, reduction: str, weight: Tensor | None) -> Tensor:
    require_same_shape("mse_loss", input, target)
    return _reduce_errors("mse_loss", squared_error(input, target), weight, reduction)


@loss_in_float32
def l1_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None
) -> Tensor:
    """The absolute error. With `weight`, the mean is a weighted mean."""
    require_same_shape("l1_loss", input, target)
    return _reduce_errors("l1_loss", _difference(input, target).abs(), weight, reduction)


@loss_in_float32
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared error up to `delta`, and linear with slope `delta` beyond it."""
    require_same_shape("huber_loss", input, target)
    require_positive("huber_loss", delta=delta)
    return reduce(weigh("huber_loss", _C.huber(input, target, delta), weight), reduction)


@loss_in_float32
def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """The absolute error, rounded off within `beta` of 0."""
    require_same_shape("smooth_l1_loss", input, target)
    if beta == 0:
        return l1_loss(input, target, reduction=reduction)
    require_positive("smooth_l1_loss", beta=beta)
    return reduce(_C.huber(input, target, beta), reduction) / beta


def _variance_for(input: Tensor, var: Tensor | float) -> Tensor:
    """`var`, checked and shaped to broadcast against `input`."""
    if not isinstance(var, Tensor):
        var = _C.full_like(input, var)
    if var.shape == input.shape[:-1] and input.ndim:
        var = var.unsqueeze(-1)
    shared = [size for size, full in zip(var.shape, input.shape, strict=False) if size != full]
    if var.ndim != input.ndim or shared not in ([], [1]):
        raise ShapeError(
            f"gaussian_nll_loss: var must have the input's shape {tuple(input.shape)}, "
            f"but for one size of 1 or without the last; got {tuple(var.shape)}"
        )
    if not _C.all_true(~(var < 0)):
        raise ValueError("gaussian_nll_loss: var has a negative entry; pass it through softplus")
    return var


@loss_in_float32
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of a normal distribution; `full` adds its constant term."""
    require_same_shape("gaussian_nll_loss", input, target)
    var = _variance_for(input, var)
    # The floor changes the value only: a variance below it still gets a gradient, and can recover.
    var = var.detach().clamp_min(eps) + (var - var.detach())
    losses = (var.log() + (_difference(input, target) / var.sqrt()).square()) / 2
    return reduce(losses + math.log(2 * math.pi) / 2 if full else losses, reduction)


@loss_in_float32
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    *,
    eps: float = 1e-8,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of counts; `full` adds Stirling's estimate of log(target!)."""
    require_same_shape("poisson_nll_loss", input, target)
    rate, log_rate = (input.exp(), input) if log_input else (input, (input + eps).log())
    if not full:
        return reduce(rate - weighted(target, log_rate), reduction)
    # log(n!) is about n (log(n) - 1) + log(2 pi n) / 2. The two large terms cancel before n joins.
    log_count, is_few = target.clamp(min=1).log(), target <= 1
    per_count = (log_count - 1).masked_fill(is_few, 0) - log_rate
    rest = ((log_count + math.log(2 * math.pi)) / 2).masked_fill(is_few, 0)
    return reduce(rate + weighted(target, per_count) + rest, reduction)
