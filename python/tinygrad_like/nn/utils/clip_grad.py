"""Gradient clipping. Call it between `backward()` and `optimizer.step()`."""

import math
import warnings
from collections.abc import Iterable, Iterator

from tinygrad_like import _C
from tinygrad_like._C import Tensor

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale all gradients alike, so that their joint norm is at most `max_norm`.

    Returns the norm from before, in float32 or wider. `norm_type` may be "inf".
    """
    limit = _limit("clip_grad_norm_", "max_norm", max_norm)
    grads = _gradients("clip_grad_norm_", parameters)
    if not grads:
        return _C.tensor(0.0)
    norm = _C.total_norm(grads, float(norm_type))  # In float64, where it cannot overflow.
    if error_if_nonfinite and not math.isfinite(norm.item()):
        raise RuntimeError(
            f"clip_grad_norm_: the gradients' norm is {norm.item()}, which is non-finite, so they "
            "were left as they are; skip this step or lower the learning rate"
        )
    if limit < math.inf:
        _C.scale_(grads, (limit / (norm + 1e-6)).clamp_max(1.0))
    return norm if any(grad.dtype is _C.float64 for grad in grads) else norm.float()


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamp every element of every gradient to [-clip_value, clip_value]."""
    limit = _limit("clip_grad_value_", "clip_value", clip_value)
    for grad in _gradients("clip_grad_value_", parameters):
        grad.clamp_(-limit, limit)


def _limit(op: str, name: str, value: float) -> float:
    if not float(value) >= 0:
        raise ValueError(f"{op}: {name} must be at least 0, got {value}")
    return float(value)


def _gradients(op: str, parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    """The gradients that exist, detached; once each, however often a parameter is listed."""
    distinct = dict.fromkeys([parameters] if isinstance(parameters, Tensor) else parameters)
    if not distinct and isinstance(parameters, Iterator):
        warnings.warn(f"{op}: got an empty or used-up generator of parameters", stacklevel=3)
    grads = []
    for param in distinct:
        if not isinstance(param, Tensor):
            raise TypeError(
                f"{op}: needs tensors, got {type(param).__name__}; pass model.parameters()"
            )
        if (grad := param.grad) is not None:
            grads.append(grad.detach())
    return grads
