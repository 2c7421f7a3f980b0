"""The general kernels in ONNX's ops. Each takes its operands, then its attributes by keyword, and
gives a value for each output. An output that nothing reads is None, and needs no value."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any

from tinygrad_like.onnx._elementwise import run_program
from tinygrad_like.onnx._errors import UnwritableError
from tinygrad_like.onnx._graph import Value, is_float, working_type
from tinygrad_like.onnx._memory import Memory
from tinygrad_like.onnx._places import Place
from tinygrad_like.onnx._sizes import Shape, Varying, first, product

_REDUCERS = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "product": "ReduceProd",
    "max": "ReduceMax",
    "min": "ReduceMin",
}
_FEATURES_AT_ONCE = 8


def _broadcast(shapes: Iterable[Shape]) -> Shape:
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return tuple(next((size for size in column if size != 1), 1) for column in columns)[::-1]


class GeneralKernels:
    def __init__(self, memory: Memory) -> None:
        self.graph, self.read = memory.graph, memory.read

    def operand(self, x: Place | float | Varying) -> Value:
        """For an op that broadcasts by itself."""
        if isinstance(x, Place):
            return self.read(x.unexpanded())
        sample = first(x) if isinstance(x, Varying) else x
        return self.graph.number(x, "float64" if isinstance(sample, float) else "int64")

    def map(self, inputs: list[Any], outputs: list[Any], program: Any, compute: str) -> list[Value]:
        return self._map([self.operand(x) for x in inputs], outputs, program, compute)

    def _map(
        self, values: list[Value], outputs: list[Any], program: Any, compute: str
    ) -> list[Value]:
        slots = run_program(self.graph, program, values, compute)
        # A program may ignore an input, so each slot's shape is followed through the steps.
        shapes = {slot: value.shape or () for slot, value in enumerate(values)}
        for _, result, arguments in program[1]:
            shapes[result] = _broadcast(shapes.get(slot, ()) for slot in arguments)
        results = []
        for slot, place in enumerate(outputs, len(values)):
            value = slots[slot].to(place.dtype) if place else slots[slot]
            is_full = not place or shapes[slot] == place.shape
            results.append(value if is_full else self.graph.expand(value, place.shape))
        return results

    def reduce(
        self, inputs: list[Any], outputs: list[Any], reducer: str, axes: int, correction: float
    ) -> list[Value]:
        (x,), (y,) = inputs, outputs
        value = self.read(x)
        value = (value.to("bool") if y.dtype == "bool" else value).to(working_type(y.dtype))
        chosen = [axis for axis in range(x.ndim) if axes >> axis & 1]

        def reduced(op: str, terms: Value) -> Value:
            if x.numel == 0 and op == "ReduceMean":
                return self.graph.expand(self.graph.constant(math.nan, terms.dtype), y.shape)
            return (
                self.graph.op(op, terms, self.graph.sizes(chosen), keepdims=int(x.ndim == y.ndim))
                if chosen
                else terms
            )

        if reducer in _REDUCERS:
            return [reduced(_REDUCERS[reducer], value)]
        # In float64, which holds the square of any narrower float.
        g, wide = self.graph, value.to("float64")
        total = reduced("ReduceSum", wide * wide)
        if reducer != "norm":
            count = g.number(product(x.shape[axis] for axis in chosen), "float64")
            total = total / g.op("Max", count - correction, g.constant(0, "float64"))
        return [total if reducer == "mean_square" else g.op("Sqrt", total)]

    def _ranked(self, x: Place) -> Value:
        return self.read(x).to(working_type(x.dtype))

    def arg_reduce(self, inputs: list[Any], outputs: list[Any], largest: bool) -> list[Value]:
        op = "ArgMax" if largest else "ArgMin"
        (x,), (y,) = inputs, outputs
        lines = self._ranked(x)
        if x.ndim != y.ndim + 1:
            lines = self.graph.reshape(lines, (*y.shape, product(x.shape[y.ndim :])))
        return [self.graph.reshape(self.graph.op(op, lines, dtype="int64", axis=-1), y.shape)]

    def scan(self, inputs: list[Any], outputs: list[Any], reducer: str) -> list[Value]:
        if reducer != "sum":
            raise UnwritableError("ONNX has no op for cumprod")
        x = self.read(inputs[0]).to(working_type(outputs[0].dtype))
        return [self.graph.op("CumSum", x, self.graph.constant(-1))]

    def sort(self, inputs: list[Any], outputs: list[Any], descending: bool) -> list[Value]:
        g, x, skipped = self.graph, self._ranked(inputs[0]), inputs[1]
        start, count = g.sizes([skipped]), g.sizes((outputs[0] or outputs[1]).shape[-1:])
        end = count if skipped == 0 else start + count
        firsts = g.node("TopK", [x, end], [x.dtype, "int64"], largest=int(descending))
        return [y if skipped == 0 else g.op("Slice", y, start, end, g.sizes([-1])) for y in firsts]

    def _gaps(self, a: Place, b: Place) -> list[Value]:
        """(..., n, m, a few features) differences between all pairs of rows, a piece at a time.

        All features at once would take that many times the memory of the distances.
        """
        g, features = self.graph, a.shape[-1]
        rows = g.op("Unsqueeze", self.read(a), g.sizes([-2]))
        others = g.op("Unsqueeze", self.read(b), g.sizes([-3]))
        if not isinstance(features, int) or features <= _FEATURES_AT_ONCE:
            return [rows - others]

        def piece(x: Value, start: int) -> Value:
            return g.op("Slice", x, *(g.sizes([n]) for n in (start, start + _FEATURES_AT_ONCE, -1)))

        return [piece(rows, i) - piece(others, i) for i in range(0, features, _FEATURES_AT_ONCE)]

    def distances(self, inputs: list[Any], outputs: list[Any]) -> list[Value]:
        g = self.graph
        parts = [g.op("ReduceSumSquare", x, g.sizes([-1]), keepdims=0) for x in self._gaps(*inputs)]
        return [g.op("Sqrt", sum(parts[1:], parts[0]))]

    def distances_backward(self, inputs: list[Any], outputs: list[Any]) -> list[Value]:
        g, (a, b, weights) = self.graph, inputs
        factors = g.op("Unsqueeze", self.read(weights), g.sizes([-1]))
        is_zero = factors.equals(0)
        terms = [g.where(is_zero, 0, factors * gaps) for gaps in self._gaps(a, b)]
        parts = [g.op("ReduceSum", x, g.sizes([-2]), keepdims=0) for x in terms]
        return [g.op("Concat", *parts, axis=-1)]

    def matmul(self, inputs: list[Any], outputs: list[Any], program: Any = None) -> list[Value]:
        g, (a, b, addend, *others) = self.graph, inputs
        added = [self.operand(addend)] if addend else []
        if a.ndim == b.ndim == outputs[0].ndim == 2 and is_float(a.dtype):
            flips = b.strides[0] == 1 and b.strides[1] != 1  # As a linear layer reads its weight.
            factor = self.read(b.transposed() if flips else b)
            result = g.op("Gemm", self.read(a), factor, *added, transB=int(flips))
        else:
            result = g.op("MatMul", self.read(a), self.read(b))
            result = result + added[0] if added else result
        if program is None:
            return [result]
        g.note_shape(result, outputs[0].shape)
        return self._map([result, *map(self.operand, others)], outputs, program, a.dtype)

    def _index_shape(self, indexed: Place, listed: Place, count: int) -> Shape:
        return listed.shape[: listed.ndim - (indexed.ndim - count)]

    def _indices(self, indices: list[Any], shape: Shape) -> list[Value]:
        g = self.graph
        return [
            g.expand(
                self.operand(index) if index else g.count(shape[axis], axis, len(shape)), shape
            )
            for axis, index in enumerate(indices)
        ]

    def gather(self, inputs: list[Any], outputs: list[Any]) -> list[Value]:
        g, (source, *indices) = self.graph, inputs
        shape = self._index_shape(source, outputs[0], len(indices))
        x, values = self.read(source), self._indices(indices, shape)
        if len(values) == 1:
            return [g.op("Gather", x, values[0])]
        coordinates = g.op("Concat", *(g.reshape(v, (*shape, 1)) for v in values), axis=-1)
        return [g.op("GatherND", x, coordinates)]

    def scatter(self, inputs: list[Any], outputs: list[Any], adds: bool) -> list[Value]:
        # ScatterElements, unlike ScatterND, takes repeated indices in order in ONNX Runtime.
        g, (values, *indices), (target,) = self.graph, inputs, outputs
        shape = self._index_shape(target, values, len(indices))
        row = g.constant(0)
        for index, size in zip(self._indices(indices, shape), target.shape, strict=False):
            length = g.number(size, "int64")
            row = row * length + g.where(index < 0, index + length, index)
        listed = product(shape), product(target.shape[len(indices) :])
        table = product(target.shape[: len(indices)]), listed[1]
        result = g.op(
            "ScatterElements",
            g.reshape(self._ranked(target), table),
            g.expand(g.reshape(row, (listed[0], 1)), listed),
            g.reshape(self._ranked(values), listed),
            reduction="add" if adds else "none",
        )
        return [g.reshape(result, target.shape)]

    def nonzero(self, inputs: list[Any], outputs: list[Any]) -> list[Value]:
        """Of a mask that no input decides: the count of any other is a read, and is refused."""
        coordinates = self.graph.op("NonZero", self.read(inputs[0]), dtype="int64")
        return [self.graph.reshape(self.graph.transpose(coordinates, [1, 0]), outputs[0].shape)]

    def arange(self, inputs: list[Any], outputs: list[Any]) -> list[Value]:
        steps = self.graph.count(outputs[0].numel)
        if inputs == [0, 1]:
            return [steps]
        start, step = map(self.operand, inputs)
        dtype = "int64" if start.dtype == step.dtype == "int64" else "float64"
        return [steps.to(dtype) * step.to(dtype) + start.to(dtype)]

    def draw(self, op: str, shape: Shape, dtype: str) -> Value:
        zeros = self.graph.expand(self.graph.constant(0, dtype), shape)
        return self.graph.op(op, zeros)

    def random(self, inputs: list[Any], outputs: list[Any], distribution: str) -> list[Value]:
        (y,) = outputs
        dtype = "float32" if y.dtype in ("float32", "bool") else "float64"
        a, b = (self.operand(x).to(dtype) for x in inputs[2:])
        if distribution == "normal":
            return [self.draw("RandomNormalLike", y.shape, dtype) * b + a]
        fractions = self.draw("RandomUniformLike", y.shape, dtype)
        if distribution == "bernoulli":
            return [fractions < a]
        values = fractions * (b - a) + a
        return [self.graph.op("Floor", values) if distribution == "integer" else values]
