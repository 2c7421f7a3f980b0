"""Checks of plain arguments. `owner`, a name or an object, says whose arguments they are."""

import math
import operator
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any

from tinygrad_like._C import Tensor


def _complaint(owner: object, name: str, wanted: str, got: object) -> str:
    title = owner if isinstance(owner, str) else type(owner).__name__
    return f"{title}: {name} must be {wanted}, got {got}"


def broadcasts_to(shape: Sequence[int], whole: Sequence[int]) -> bool:
    """Whether a tensor of `shape` can be expanded to `whole`."""
    sizes = zip(reversed(shape), reversed(whole), strict=False)
    return len(shape) <= len(whole) and all(size in (1, full) for size, full in sizes)


def require_tensor(owner: object, name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        complaint = _complaint(owner, name, "a tensor", type(value).__name__)
        raise TypeError(f"{complaint}; tg.tensor(data) makes one")


def require_choice(owner: object, name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        options = ", ".join(map(repr, choices))
        raise ValueError(_complaint(owner, name, f"one of {options}", repr(value)))


def require_count(
    owner: object, name: str, value: Any, least: int = 1, most: int | None = None
) -> int:
    """`value` as an int, if it is a whole number from `least` to `most`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(_complaint(owner, name, f"an integer of at least {least}", repr(value)))
    if most is not None and value > most:
        raise ValueError(_complaint(owner, name, f"at most {most}", repr(value)))
    return operator.index(value)


def require_positive(owner: object, **values: Any) -> None:
    for name, value in values.items():
        if not (isinstance(value, Real | Tensor) and float(value) > 0):
            raise ValueError(_complaint(owner, name, "positive", repr(value)))


def require_range(owner: object, name: str, value: Any, high: float = math.inf) -> None:
    """Raise unless `value` is a number from 0 to `high`. A learning rate may be a tensor."""
    if name == "lr" and isinstance(value, Tensor) and value.numel() == 1:
        value = float(value)
    if not isinstance(value, Real):
        raise TypeError(_complaint(owner, name, "a number", repr(value)))
    if not 0 <= float(value) <= high:
        allowed = "at least 0" if high == math.inf else f"from 0 to {high}"
        raise ValueError(_complaint(owner, name, allowed, value))


def require_non_negative(owner: object, options: dict[str, Any], *names: str) -> None:
    """Raise unless each of the named options is a number of at least 0."""
    for name in names:
        require_range(owner, name, options[name])
