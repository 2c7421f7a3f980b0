"""Checks of the options that optimizers and schedulers are given."""

import math
from numbers import Integral, Real
from typing import Any

from tinygrad_like._C import Tensor


def check_range(owner: object, name: str, value: Any, high: float = math.inf) -> None:
    """Raise unless `value` is a number from 0 to `high`."""
    if name == "lr" and isinstance(value, Tensor) and value.numel() == 1:
        value = float(value)
    if not isinstance(value, Real):
        raise TypeError(f"{type(owner).__name__}: {name} must be a number, got {value!r}")
    if not 0 <= float(value) <= high:
        allowed = "at least 0" if high == math.inf else f"from 0 to {high}"
        raise ValueError(f"{type(owner).__name__}: {name} must be {allowed}, got {value}")


def check_non_negative(owner: object, options: dict[str, Any], *names: str) -> None:
    """Raise unless each of the named options is a number of at least 0."""
    for name in names:
        check_range(owner, name, options[name])


def check_positive(owner: object, name: str, value: Any) -> None:
    """Raise unless `value` is a number above 0."""
    if not (isinstance(value, Real) and float(value) > 0):
        raise ValueError(f"{type(owner).__name__}: {name} must be above 0, got {value!r}")


def check_count(owner: object, name: str, value: Any, least: int = 1) -> None:
    """Raise unless `value` is an integer of at least `least`."""
    if not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(
            f"{type(owner).__name__}: {name} must be an integer of at least {least}, got {value!r}"
        )


def check_choice(owner: object, name: str, value: Any, *choices: str | None) -> None:
    """Raise unless `value` is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{type(owner).__name__}: {name} must be one of {choices}, got {value!r}")
