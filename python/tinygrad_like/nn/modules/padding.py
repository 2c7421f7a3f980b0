"""Padding layers. `padding` is one number, or (left, right[, top, bottom[, front, back]])."""

from __future__ import annotations

from typing import ClassVar

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.nn._arguments import Sizes, per_dimension
from tinygrad_like.nn.modules.module import Module

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _Pad(Module):
    _dims: ClassVar[int]
    _mode: ClassVar[str] = "constant"
    _shown: ClassVar[tuple[str, ...]] = ("padding",)
    value: float | None = None

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = per_dimension(type(self).__name__, "padding", padding, 2 * self._dims)

    def forward(self, input: Tensor) -> Tensor:
        return _C.pad(input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    _shown = ("padding", "value")

    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ZeroPad1d(_Pad):
    """Pads the last dimension with zeros."""

    _dims = 1


class ZeroPad2d(_Pad):
    """Pads the last two dimensions with zeros."""

    _dims = 2


class ZeroPad3d(_Pad):
    """Pads the last three dimensions with zeros."""

    _dims = 3


class ConstantPad1d(_ConstantPad):
    """Pads the last dimension with `value`."""

    _dims = 1


class ConstantPad2d(_ConstantPad):
    """Pads the last two dimensions with `value`."""

    _dims = 2


class ConstantPad3d(_ConstantPad):
    """Pads the last three dimensions with `value`."""

    _dims = 3


class ReflectionPad1d(_Pad):
    """Pads the last dimension with a mirror image."""

    _dims = 1
    _mode = "reflect"


class ReflectionPad2d(_Pad):
    """Pads the last two dimensions with a mirror image."""

    _dims = 2
    _mode = "reflect"


class ReflectionPad3d(_Pad):
    """Pads the last three dimensions with a mirror image."""

    _dims = 3
    _mode = "reflect"


class ReplicationPad1d(_Pad):
    """Pads the last dimension with copies of the edge."""

    _dims = 1
    _mode = "replicate"


class ReplicationPad2d(_Pad):
    """Pads the last two dimensions with copies of the edge."""

    _dims = 2
    _mode = "replicate"


class ReplicationPad3d(_Pad):
    """Pads the last three dimensions with copies of the edge."""

    _dims = 3
    _mode = "replicate"


class CircularPad1d(_Pad):
    """Pads the last dimension by wrapping around."""

    _dims = 1
    _mode = "circular"


class CircularPad2d(_Pad):
    """Pads the last two dimensions by wrapping around."""

    _dims = 2
    _mode = "circular"


class CircularPad3d(_Pad):
    """Pads the last three dimensions by wrapping around."""

    _dims = 3
    _mode = "circular"
