"""Making several changes as one, so that Ctrl-C finds all of them made or none."""

import collections
import itertools
import operator
from collections.abc import Sequence
from typing import Any

Call = tuple[Any, ...]  # a function, then its arguments


def call_as_one(calls: Sequence[Call]) -> None:
    """Make the calls in order. Each function must be native, as `setattr` and `dict.update` are.

    Python handles a signal only between its own instructions, and this loop runs none. Nothing is
    undone, so check and allocate beforehand.
    """
    collections.deque(itertools.starmap(operator.call, calls), maxlen=0)
