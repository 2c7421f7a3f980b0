"""Sizes that follow the free axes. The model is run at several sizes, and each of its numbers is
known by its value in every run."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Size: TypeAlias = "int | Varying"
Shape: TypeAlias = "tuple[Size, ...]"


def across_runs(values: Sequence[Any]) -> Any:
    """The value itself if every run agrees on it, and otherwise a `Varying`."""
    agree = values.count(values[0]) == len(values) or all(value != value for value in values)
    return values[0] if agree else Varying(tuple(values))


def _pairs(a: Size, b: Size) -> Iterable[tuple[int, int]]:
    sides = (
        size.values if isinstance(size, Varying) else itertools.repeat(size) for size in (a, b)
    )
    return zip(*sides, strict=False)


def _in_each_run(combine: Callable[[int, int], int]) -> Callable[[Varying, Size], Size]:
    def method(self: Varying, other: Size) -> Size:
        result: Size = across_runs([combine(a, b) for a, b in _pairs(self, other)])
        return result

    return method


def _in_all_runs(compare: Callable[[int, int], bool]) -> Callable[[Varying, Size], bool]:
    return lambda self, other: all(compare(a, b) for a, b in _pairs(self, other))


@dataclass(frozen=True)
class Varying:
    """A number that differs between the runs. A comparison is true if it holds in all of them."""

    values: tuple[Any, ...]

    __add__ = __radd__ = _in_each_run(operator.add)
    __mul__ = __rmul__ = _in_each_run(operator.mul)
    __sub__ = _in_each_run(operator.sub)
    __rsub__ = _in_each_run(lambda a, b: b - a)
    __floordiv__ = _in_each_run(operator.floordiv)
    __rfloordiv__ = _in_each_run(lambda a, b: b // a)
    __mod__ = _in_each_run(operator.mod)
    __rmod__ = _in_each_run(lambda a, b: b % a)
    __lt__ = _in_all_runs(operator.lt)
    __le__ = _in_all_runs(operator.le)
    __gt__ = _in_all_runs(operator.gt)
    __ge__ = _in_all_runs(operator.ge)


def first(size: Size) -> int:
    """The size in the first run."""
    return size.values[0] if isinstance(size, Varying) else size


def product(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def fixed(sizes: Iterable[Size]) -> list[int] | None:
    """The sizes as plain numbers, unless one of them varies."""
    listed = list(sizes)
    numbers = [size for size in listed if isinstance(size, int)]
    return numbers if len(numbers) == len(listed) else None
