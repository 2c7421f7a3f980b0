"""Pooling, by ONNX's own ops where they place their windows as we do, and else by gathering."""

from dataclasses import dataclass

import numpy as np

from tinygrad_like.onnx._errors import UnwritableError
from tinygrad_like.onnx._graph import Value
from tinygrad_like.onnx._sizes import Shape, first, fixed

_COUNT_PADDING, _COUNT_INSIDE = 0, -(2**63)


@dataclass
class Pooling:
    x: Value
    output_shape: Shape
    divisor: int
    size: list[int]  # Zeros for adaptive pooling.
    stride: list[int]
    padding: list[int]
    dilation: list[int]

    def __post_init__(self) -> None:
        self.graph, self.sides = self.x.graph, (self.x.shape or ())[2:]
        self.is_global = self.size[0] == 0 and self.output_shape[2:] == (1, 1)
        self.window = {"kernel_shape": self.size, "strides": self.stride, "pads": self.padding * 2}

    def _is_plain(self) -> bool:
        """Whether the windows have one size, and none hangs over the padding as with ceil_mode."""
        return self.size[0] > 0 and all(
            (side + 2 * self.padding[i] - (self.size[i] - 1) * self.dilation[i] - 1)
            // self.stride[i]
            == self.output_shape[2 + i] - 1
            for i, side in enumerate(self.sides)
        )

    def _windows(self, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A row of positions for each window along one axis, filled up by repeating its first.

        Also which of those belong to the window, and its size with the padding.
        """
        sizes = fixed([self.sides[axis], self.output_shape[2 + axis]])
        if sizes is None:
            raise UnwritableError(
                "adaptive pooling to more than one pixel, ceil_mode and divisor_override need a "
                "fixed height and width; leave those out of dynamic_axes"
            )
        (side, count), step, padding = sizes, self.dilation[axis], self.padding[axis]
        windows = np.arange(count)[:, None]
        if self.size[axis]:
            begins = windows * self.stride[axis] - padding
            ends = np.minimum(begins + (self.size[axis] - 1) * step + 1, side + padding)
        else:
            begins, ends = windows * side // count, -(-(windows + 1) * side // count)
        positions = begins + np.arange(0, (ends - begins).max(), step)
        belongs = (positions >= 0) & (positions < np.minimum(ends, side))
        repeated = np.take_along_axis(positions, belongs.argmax(1)[:, None], 1)
        return np.where(belongs, positions, repeated).clip(0, side - 1), belongs, ends - begins

    def maxima(self, with_positions: bool) -> list[Value]:
        g, x = self.graph, self.x
        if self._is_plain() and all(map(int.__lt__, self.padding, self.size)):
            dtypes = [x.dtype, "int64"][: 1 + with_positions]
            y, *positions = g.node("MaxPool", [x], dtypes, dilations=self.dilation, **self.window)
            # ONNX counts positions through the whole batch, and we within a plane.
            area = self.sides[0] * self.sides[1]
            return [y, *(g.op("Mod", p, g.number(area, "int64")) for p in positions)]
        if self.is_global and not with_positions:
            return [g.op("ReduceMax", x, g.sizes([2, 3]))]
        rows, columns = (self._windows(axis)[0] for axis in range(2))
        table = rows[:, None, :, None] * first(self.sides[1]) + columns[None, :, None, :]
        index = g.constant(table.reshape(len(rows), len(columns), -1))
        planes = g.reshape(x, (*self.output_shape[:2], self.sides[0] * self.sides[1]))
        windows = g.op("Gather", planes, index, axis=2)
        best = g.op("ArgMax", windows, dtype="int64", axis=4)
        everywhere = g.expand(index, (*self.output_shape, table[0, 0].size))
        chosen = (g.op("GatherElements", v, best, axis=4) for v in (windows, everywhere))
        return [g.reshape(value, self.output_shape) for value in chosen]

    def averages(self) -> Value:
        g, x = self.graph, self.x
        counts_itself = self.divisor in (_COUNT_PADDING, _COUNT_INSIDE)
        if self.is_global:
            return g.op("ReduceMean", x, g.sizes([2, 3]))
        if self._is_plain() and counts_itself:
            includes = int(self.divisor == _COUNT_PADDING)
            (y,) = g.node("AveragePool", [x], [x.dtype], count_include_pad=includes, **self.window)
            return y
        for axis in range(2):
            positions, belongs, padded = self._windows(axis)
            x = g.op("Gather", x, g.constant(positions), axis=2 + axis)
            counts = belongs.sum(1, keepdims=True) if self.divisor == _COUNT_INSIDE else padded
            weights = belongs / (counts if counts_itself else 1)
            x = x * g.constant(weights if axis else weights[..., None], x.dtype)
            x = g.op("ReduceSum", x, g.sizes([3 + axis]), keepdims=0)
        return x if counts_itself else x / self.divisor
