"""The 1-d, 2-d and 3-d forms of a function are one function, with that number filled in."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def for_dims(
    function: Callable[Concatenate[int, P], R], name: str
) -> tuple[Callable[P, R], Callable[P, R], Callable[P, R]]:
    """The three forms of `function`, named `name` and 1d, 2d or 3d."""

    def form(dims: int) -> Callable[P, R]:
        bound = partial(function, dims)
        vars(bound).update(__name__=f"{name}{dims}d", __doc__=function.__doc__)
        return bound

    return form(1), form(2), form(3)
