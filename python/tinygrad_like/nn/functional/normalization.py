"""Normalisation. The kinds differ in which elements share a mean and a variance."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor
from tinygrad_like._common._atomic import call_as_one
from tinygrad_like._common._precision import widened
from tinygrad_like.autograd import no_grad
from tinygrad_like.nn._arguments import require_shape

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "rms_norm"]


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last dimensions mean 0 and variance 1, then scale and shift them."""
    return _C.layer_norm(input, normalized_shape, weight, bias, eps)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Give the last dimensions a mean square of 1, then scale them.

    `eps` defaults to the precision of the dtype that the sum is taken in.
    """
    if eps is None:
        eps = 2.0**-52 if input.dtype == _C.float64 else 2.0**-23
    return _C.rms_norm(input, normalized_shape, weight, eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each group of channels of each sample of a (N, C, *) input."""
    return _C.group_norm(input, num_groups, weight, bias, eps)


def _running_statistics(
    op: str, input: Tensor, mean: Tensor | None, var: Tensor | None, needed: bool
) -> tuple[Tensor, Tensor] | None:
    """Check them before anything is computed, so that a bad call updates neither."""
    if input.ndim < 2:
        raise ShapeError(f"{op}: input must have shape (N, C, ...), got {tuple(input.shape)}")
    if mean is None and var is None and not needed:
        return None
    if mean is None or var is None:
        raise ValueError(f"{op}: needs both running_mean and running_var")
    require_shape(op, "running_mean", mean, input.shape[1:2])
    require_shape(op, "running_var", var, input.shape[1:2])
    return mean, var


def _require_several_values(op: str, input: Tensor, count: int, mend: str) -> None:
    if count == 1:
        raise ShapeError(
            f"{op}: input of shape {tuple(input.shape)} has one value for each channel, "
            f"which has no variance; {mend}"
        )


def _track(running: tuple[Tensor, Tensor], mean: Tensor, var: Tensor, momentum: float) -> None:
    with no_grad():
        call_as_one([(running[0].lerp_, mean, momentum), (running[1].lerp_, var, momentum)])


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of a (N, C, *) input.

    In training this uses the batch's statistics, and moves the running ones towards them by
    `momentum`. Otherwise it uses the running statistics.
    """
    running = _running_statistics("batch_norm", input, running_mean, running_var, not training)
    if running and not training:
        return _C.batch_norm_inference(input, *running, weight, bias, eps)
    count = len(input) * math.prod(input.shape[2:])
    _require_several_values("batch_norm", input, count, "use a larger batch, or eval()")
    output, mean, var = _C.batch_norm(input, weight, bias, eps)
    if running and count:
        _track(running, mean, var * (count / (count - 1)), momentum)
    return output


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each sample of a (N, C, *) input."""
    op = "instance_norm"
    running = _running_statistics(op, input, running_mean, running_var, not use_input_stats)
    if running and not use_input_stats:
        return _C.batch_norm_inference(input, *running, weight, bias, eps)
    _require_several_values(op, input, math.prod(input.shape[2:]), "use a larger input")
    output = _C.group_norm(input, input.shape[1], weight, bias, eps)
    if running and input.numel():
        values = widened(input.detach()).flatten(2)
        _track(running, values.mean((0, 2)), values.var(2).mean(0), momentum)
    return output
