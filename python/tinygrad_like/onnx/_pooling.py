"""Pooling, by ONNX's own ops where they place their windows as we do, and else by gathering."""

import math
from dataclasses import dataclass
from typing import Any

from tinygrad_like.onnx._graph import Value
from tinygrad_like.onnx._sizes import Shape, Size, fixed

_COUNT_PADDING, _COUNT_INSIDE = 0, -(2**63)


@dataclass
class Pooling:
    x: Value
    output_shape: Shape
    divisor: Size
    size: list[Size]  # Zeros for adaptive pooling.
    stride: list[Size]
    padding: list[Size]
    dilation: list[Size]

    def __post_init__(self) -> None:
        self.graph, self.sides = self.x.graph, (self.x.shape or ())[2:]
        self.axes = axes = len(self.sides)
        self.size, self.stride, self.padding, self.dilation = (
            sizes[-axes:] for sizes in (self.size, self.stride, self.padding, self.dilation)
        )
        self.extents = [(n - 1) * gap + 1 for n, gap in zip(self.size, self.dilation, strict=True)]
        self.is_adaptive = self.size[0] == 0
        spans_all = (*self.size, *self.extents, *self.padding) == (*self.sides * 2, *[0] * axes)
        self.is_global = self.output_shape[2:] == (1,) * axes and (self.is_adaptive or spans_all)

    def _window(self, ceil_mode: bool) -> dict[str, Any] | None:
        """ONNX's attributes, if it gives as many windows as we have when it rounds this way."""
        if self.is_adaptive or not fixed(self.size + self.stride + self.padding + self.dilation):
            return None
        for i, side in enumerate(self.sides):
            stride, padding, extent = self.stride[i], self.padding[i], self.extents[i]
            room = side + 2 * padding - extent + (stride - 1) * ceil_mode
            # Runtimes disagree on a last window that starts beyond the input.
            may_miss = ceil_mode and padding + stride > extent
            if may_miss or room // stride + 1 != self.output_shape[2 + i]:
                return None
        window = {"kernel_shape": self.size, "strides": self.stride, "pads": self.padding * 2}
        return window | {"ceil_mode": int(ceil_mode)}

    def _windows(self, axis: int) -> tuple[Value, Value, Value]:
        """A row of positions for each window along one axis, filled up by repeating its first.

        Also which of those belong to the window, and its size with the padding.
        """
        g = self.graph
        side, count, size, stride, padding, gap = (
            g.number(sizes[axis], "int64")
            for sizes in (
                *(self.sides, self.output_shape[2:]),
                *(self.size, self.stride, self.padding, self.dilation),
            )
        )
        windows = g.count(self.output_shape[2 + axis], 0, 2)
        if self.is_adaptive:
            begins, ends = windows * side / count, ((windows + 1) * side + count - 1) / count
        else:
            begins = windows * stride - padding
            ends = g.op("Min", begins + (size - 1) * gap + 1, side + padding)
        positions = begins + g.op("Range", 0, g.op("ReduceMax", ends - begins, keepdims=0), gap)
        belongs = (positions > -1) & (positions < g.op("Min", ends, side))
        repeated = g.op("Min", g.where(begins < 0, g.op("Mod", begins, gap), begins), side - 1)
        return g.where(belongs, positions, repeated), belongs, ends - begins

    def maxima(self, with_positions: bool) -> list[Value]:
        g, x, axes = self.graph, self.x, self.axes
        if window := self._window(False) or self._window(True):
            dtypes = [x.dtype, "int64"][: 1 + with_positions]
            y, *positions = g.node("MaxPool", [x], dtypes, dilations=self.dilation, **window)
            # ONNX counts positions through the whole batch, and we within a channel.
            pixels = math.prod(self.sides)
            return [y, *(g.op("Mod", p, g.number(pixels, "int64")) for p in positions)]
        if self.is_global and not with_positions:
            return [g.op("ReduceMax", x, g.sizes([*range(2, 2 + axes)]))]
        # The table's axes are those of the windows, and then those within one.
        table = None
        for axis, side in enumerate(self.sides):
            others = [i for i in range(2 * axes) if i % axes != axis]
            along = self._windows(axis)[0]
            along = g.op("Unsqueeze", along, g.sizes(others)) if others else along
            table = along if table is None else table * g.number(side, "int64") + along
        index = g.op("Reshape", table, g.sizes([0] * axes + [-1]))  # A 0 keeps an axis.
        windows = g.op("Gather", g.op("Reshape", x, g.sizes([0, 0, -1])), index, axis=2)
        best = g.op("ArgMax", windows, dtype="int64", axis=2 + axes)
        everywhere = g.op("Expand", index, g.op("Shape", windows, dtype="int64"))
        chosen = (g.op("GatherElements", v, best, axis=2 + axes) for v in (windows, everywhere))
        return [g.op("Squeeze", value, g.sizes([2 + axes])) for value in chosen]

    def averages(self) -> Value:
        g, x, axes = self.graph, self.x, self.axes
        counts_itself = self.divisor in (_COUNT_PADDING, _COUNT_INSIDE)
        if counts_itself and (window := self._window(False)):
            includes = int(self.divisor == _COUNT_PADDING)
            return g.node("AveragePool", [x], [x.dtype], count_include_pad=includes, **window)[0]
        if counts_itself and self.is_global:
            return g.op("ReduceMean", x, g.sizes([*range(2, 2 + axes)]))
        for axis in range(axes):
            positions, belongs, counts = self._windows(axis)
            if self.divisor == _COUNT_INSIDE:
                counts = g.op("ReduceSum", belongs.to("int64"), g.sizes([1]))
            if later := [*range(2, 1 + axes - axis)]:
                belongs, counts = (g.op("Unsqueeze", v, g.sizes(later)) for v in (belongs, counts))
            x = g.where(belongs, g.op("Gather", x, positions, axis=2 + axis), 0)
            x = x / counts.to(x.dtype) if counts_itself else x
            x = g.op("ReduceSum", x, g.sizes([3 + axis]), keepdims=0)
        return x if counts_itself else x / g.number(self.divisor, x.dtype)
