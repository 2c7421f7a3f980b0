"""Plain Python types that the native module returns and raises."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tinygrad_like._C import Tensor


class Size(tuple[int, ...]):
    """The shape of a tensor."""

    __slots__ = ()

    def numel(self) -> int:
        """The number of elements of a tensor with this shape."""
        return math.prod(self)

    def __repr__(self) -> str:
        return f"tinygrad_like.Size({list(self)})"


class ValuesAndIndices(NamedTuple):
    """What max, min, sort, topk and their kin return."""

    values: Tensor
    indices: Tensor


# Each is also a RuntimeError, which is what PyTorch raises in its place.
class ShapeError(ValueError, RuntimeError):
    """A shape or a value does not suit the op."""


class DTypeError(TypeError, RuntimeError):
    """A dtype does not suit the op."""


class DivisionError(ZeroDivisionError, RuntimeError):
    """An integer was divided by zero."""
