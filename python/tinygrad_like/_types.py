"""Plain Python types that the native module returns and raises. Pickles name this module."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tinygrad_like._C import Tensor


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
