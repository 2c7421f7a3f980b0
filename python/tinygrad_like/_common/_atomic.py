"""Making several changes as one, so that Ctrl-C finds all of them made or none."""

import collections
import itertools
import operator
from collections.abc import Sequence
from typing import Any

from tinygrad_like import _C

Call = tuple[Any, ...]  # a function, then its arguments


def call_as_one(calls: Sequence[Call]) -> None:
    """Make the calls in order. Each function must be native, as `setattr` and `dict.update` are.

    Python handles a signal only between its own instructions, and this loop runs none. Nothing is
    undone, so check and allocate beforehand.
    """
    collections.deque(itertools.starmap(operator.call, calls), maxlen=0)


class at_exit(_C.Mode):
    """Makes native calls as its one `with` block ends. Unlike `finally`, Ctrl-C cannot skip it."""

    _exchange = staticmethod(next)  # Entering takes the first step, and leaving the second.

    def __init__(self, calls: Sequence[Call]) -> None:
        self._arguments = (map(list, [(), itertools.starmap(operator.call, calls)]), None)
