"""Finding wild values, such as a typo or the -9999 that stands for "missing".

A wild value is told by the gap before it, so a long tail is not wild, and a sentinel is found
however many rows hold it.
"""

import math

from tinygrad_like import _C
from tinygrad_like._C import Tensor

_GAP = 5  # a wild value is this many times as far from the middle as any ordinary one
_SAMPLE = 256  # the rows that show which columns are worth sorting
_SUPPORT = 10  # the rows that must differ from the commonest, for ordinary values to have a range


def fences(table: Tensor, least: Tensor, greatest: Tensor) -> Tensor:
    """Two rows of bounds on each column's ordinary values: infinite if it has no wild ones."""
    sample = table[:: math.ceil(len(table) / _SAMPLE)].double()
    found = _fences(_C.cat([sample, _C.stack([least, greatest])]))
    if len(sample) < len(table):
        for column in found[1].isfinite().nonzero()[:, 0].tolist():
            found[:, column] = _fences(table[:, column, None].double())[:, 0]
    return found


def _fences(table: Tensor) -> Tensor:
    values = table.T.contiguous().sort(1).values
    ranks = _ranks(values)
    middle = values.gather(1, (ranks < ranks[:, -1:] // 2).sum(1, keepdim=True))
    distances = (values - middle).abs().sort(1).values
    ranks = _ranks(distances)
    near, far, count = distances[:, :-1], distances[:, 1:], ranks[:, -1:] + 1
    # Wild values are few, though each may fill many rows.
    are_few = ranks[:, -1:] - ranks[:, :-1] <= (count // 3).minimum(3 + count // 20)
    reach = near.where((far > _GAP * near) & (near > 0) & are_few, math.inf).amin(1, keepdim=True)

    is_ordinary = (values - middle).abs() <= reach
    first = (values < middle - reach).sum(1, keepdim=True)
    median = values.gather(1, first + is_ordinary.sum(1, keepdim=True) // 2)
    support = (is_ordinary & (values != median)).sum(1, keepdim=True)
    reach = reach.where(support >= min(_SUPPORT, max(4, len(table) // 4)), math.inf)
    return _C.cat([middle - reach, middle + reach], 1).T


def _ranks(ascending: Tensor) -> Tensor:
    """How many distinct values come before each in its row."""
    return _C.pad((ascending[:, 1:] != ascending[:, :-1]).cumsum(1), (1, 0))
