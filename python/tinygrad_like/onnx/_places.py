"""Where an instruction reads or writes: strided elements of a numbered storage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tinygrad_like.onnx._sizes import Shape, Size, Varying, first, product


def contiguous_strides(shape: Shape) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


class Cut(NamedTuple):
    """The elements of one axis that a view takes, and the view's axis that runs over them."""

    start: Size
    length: Size = 1
    step: int = 1
    axis: int | None = None


@dataclass(frozen=True, slots=True)
class Place:
    storage: int
    dtype: str
    shape: Shape
    strides: Shape
    offset: Size = 0

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> Size:
        return product(self.shape)

    def laid_out(self, shape: Shape, offset: Size = 0) -> Place:
        """A contiguous place in the same storage."""
        return replace(self, shape=shape, strides=contiguous_strides(shape), offset=offset)

    def permuted(self, order: Sequence[int]) -> Place:
        shape, strides = (tuple(sizes[i] for i in order) for sizes in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def transposed(self) -> Place:
        return self.permuted([*range(self.ndim - 2), self.ndim - 1, self.ndim - 2])

    def unexpanded(self) -> Place:
        """With size 1 along each axis that only repeats its elements."""
        pairs = zip(self.shape, self.strides, strict=True)
        return replace(self, shape=tuple(1 if stride == 0 else size for size, stride in pairs))

    def long_axes(self) -> list[int]:
        return [axis for axis, size in enumerate(self.shape) if size != 1]

    def memory_order(self) -> list[int]:
        """The long axes, outermost first."""
        return sorted(self.long_axes(), key=lambda axis: -abs(first(self.strides[axis])))

    def is_dense(self) -> bool:
        """Whether it is contiguous under some order of its axes."""
        ordered = self.permuted(self.memory_order())
        return ordered.strides == contiguous_strides(ordered.shape)

    def same_elements(self, other: Place) -> bool:
        """Whether both list the same elements in the same order, apart from axes of size 1."""
        return self.permuted(self.long_axes()) == other.permuted(other.long_axes())

    def holds(self, other: Place) -> bool:
        """Whether this place is dense, and all of the other lies inside it."""
        lowest = highest = other.offset
        for size, stride in zip(other.shape, other.strides, strict=True):
            reach = (size - 1) * stride
            lowest, highest = (lowest + reach, highest) if stride < 0 else (lowest, highest + reach)
        return self.is_dense() and self.offset <= lowest and highest < self.offset + self.numel

    def cuts_for(self, view: Place) -> list[Cut] | None:
        """A cut of each axis of this dense place that gives the view, if there are such cuts."""
        cuts = [Cut(0)] * self.ndim
        rest = view.offset - self.offset
        waiting = view.memory_order()
        for axis in self.memory_order():
            size, stride = self.shape[axis], self.strides[axis]
            if not stride > 0:
                return None
            start, rest = rest // stride, rest % stride
            cuts[axis] = Cut(start)
            if waiting and view.strides[waiting[0]] % stride == 0:
                step, length = view.strides[waiting[0]] // stride, view.shape[waiting[0]]
                if isinstance(step, Varying) or not 0 <= start + (length - 1) * step < size:
                    return None
                cuts[axis] = Cut(start, length, step, waiting.pop(0))
        return None if waiting else cuts

    def split_for(self, view: Place) -> Place | None:
        """This dense place as a contiguous one, with an axis for each of the view's strides."""
        strides = [view.strides[axis] for axis in view.memory_order()]
        outer = self.numel
        shape = []
        for stride in [*(s * -1 if s < 0 else s for s in strides), 1]:
            if not stride > 0 or outer % stride != 0:
                return None
            if outer != stride:
                shape.append(outer // stride)
            outer = stride
        return self.laid_out(tuple(shape), self.offset)
