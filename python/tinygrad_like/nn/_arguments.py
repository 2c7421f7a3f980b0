"""Argument checks that several layers share."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor
from tinygrad_like._common._checks import require_tensor

Sizes: TypeAlias = int | Sequence[int]
Device: TypeAlias = _C.device | str | None
DType: TypeAlias = _C.dtype | None


def per_dimension(op: str, name: str, value: Any, count: int) -> tuple[Any, ...]:
    """Return `count` values: the given ones, or one value repeated."""
    if not isinstance(value, (tuple, list)):
        return (value,) * count
    if len(value) == 1:
        return (value[0],) * count
    if len(value) != count:
        raise ValueError(f"{op}: {name} needs one number or {count}, got {tuple(value)}")
    return tuple(value)


def as_shape(sizes: Sizes) -> tuple[int, ...]:
    """Return a shape that was given as one size or as several."""
    return tuple(sizes) if isinstance(sizes, Sequence) else (operator.index(sizes),)


def require_probability(op: str, p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"{op}: the dropout probability must be between 0 and 1, got {p}")


def require_divisible(op: str, name: str, value: int, divisor_name: str, divisor: int) -> None:
    if divisor <= 0 or value % divisor:
        raise ValueError(
            f"{op}: {name} ({value}) must be a multiple of a positive {divisor_name} ({divisor})"
        )


def require_ndim(op: str, input: Tensor, allowed: Sequence[int], name: str = "input") -> None:
    require_tensor(op, name, input)
    if input.ndim not in allowed:
        counts = " or ".join(map(str, allowed))
        raise ShapeError(
            f"{op}: {name} must have {counts} dimensions, got shape {tuple(input.shape)}"
        )


def require_shape(op: str, name: str, tensor: Tensor, *allowed: Sequence[int]) -> None:
    if tensor.shape not in allowed:
        shapes = " or ".join(str(tuple(shape)) for shape in allowed)
        raise ShapeError(f"{op}: {name} must have shape {shapes}, got {tuple(tensor.shape)}")


def require_size(op: str, name: str, tensor: Tensor, dim: int, size: int, what: str) -> None:
    if tensor.shape[dim] != size:
        raise ShapeError(
            f"{op}: {name} must have {size} {what} in dimension {dim % tensor.ndim}, "
            f"got shape {tuple(tensor.shape)}"
        )
