"""The ONNX graph while it is being built: values, constants, and sizes worked out at run time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from tinygrad_like.onnx._errors import UnwritableError
from tinygrad_like.onnx._sizes import Rule, Shape, Size, Varying, find_rule, fixed

ELEMENT_TYPES = {
    "bool": TensorProto.BOOL,
    "uint8": TensorProto.UINT8,
    "int32": TensorProto.INT32,
    "int64": TensorProto.INT64,
    "float16": TensorProto.FLOAT16,
    "bfloat16": TensorProto.BFLOAT16,
    "float32": TensorProto.FLOAT,
    "float64": TensorProto.DOUBLE,
}
_TESTS = {"Less", "LessOrEqual", "Greater", "Equal"}


def numpy_type(dtype: str) -> np.dtype[Any]:
    return helper.tensor_dtype_to_np_dtype(ELEMENT_TYPES[dtype])


def is_float(dtype: str) -> bool:
    return "float" in dtype


def working_type(dtype: str) -> str:
    """Runtimes do little arithmetic in the narrow types."""
    wider = {"bool": "int32", "uint8": "int32", "float16": "float32", "bfloat16": "float32"}
    return wider.get(dtype, dtype)


@dataclass(eq=False)
class Node:
    op: str
    inputs: tuple[Value | None, ...]
    attributes: dict[str, Any]
    outputs: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class Value:
    """An input, a constant or a node's output. Arithmetic on values adds nodes to the graph."""

    graph: Graph
    dtype: str
    shape: Shape | None = None  # Known for those that stand for a tensor of the model's.
    node: Node | None = None
    array: np.ndarray | None = None
    name: str = ""

    def made_by(self, op: str) -> Node | None:
        return self.node if self.node and self.node.op == op else None

    def __add__(self, other: Value | float) -> Value:
        return self.graph.op("Add", self, other)

    def __sub__(self, other: Value | float) -> Value:
        return self.graph.op("Sub", self, other)

    def __mul__(self, other: Value | float) -> Value:
        return self.graph.op("Mul", self, other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.graph.op("Div", self, other)

    def __lt__(self, other: Value | float) -> Value:
        return self.graph.op("Less", self, other)

    def __gt__(self, other: Value | float) -> Value:
        return self.graph.op("Greater", self, other)

    def __and__(self, other: Value) -> Value:
        return self.graph.op("And", self, other)

    def __invert__(self) -> Value:
        return self.graph.op("Not", self)

    def equals(self, other: Value | float) -> Value:
        return self.graph.op("Equal", self, other)

    def to(self, dtype: str) -> Value:
        if dtype == self.dtype:
            return self
        if self.array is not None and not self.name and self.array.ndim == 0:
            return self.graph.constant(self.array, dtype)
        cast = self.graph.op("Cast", self, dtype=dtype, to=ELEMENT_TYPES[dtype])
        cast.shape = self.shape
        return cast


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._free: list[Varying] = []
        self._known: dict[object, Any] = {}  # Equal constants and equal nodes are made once.
        self._sources: dict[Varying, tuple[Value, int]] = {}
        self._rules: dict[Varying, Rule | None] = {}

    def add_input(self, name: str, dtype: str, shape: Shape) -> Value:
        value = Value(self, dtype, name=name)
        self.note_shape(value, shape)
        self._free = list(self._sources)
        return value

    def note_shape(self, value: Value, shape: Shape) -> None:
        value.shape = shape
        for axis, size in enumerate(shape):
            if isinstance(size, Varying):
                self._sources.setdefault(size, (value, axis))

    def constant(self, data: Any, dtype: str = "int64", name: str = "") -> Value:
        with np.errstate(all="ignore"):
            array = np.asarray(data).astype(numpy_type(dtype), copy=False)
        value = Value(self, dtype, array.shape, array=array, name=name)
        key = name or (dtype, array.shape, array.tobytes())
        known: Value = self._known.setdefault(key, value)
        return known

    def node(
        self, op: str, inputs: Sequence[Value | None], dtypes: Sequence[str], **attributes: Any
    ) -> list[Value]:
        """Add a node with an output of each dtype."""
        while inputs[-1] is None:  # An empty name at the end crashes ONNX Runtime.
            inputs = inputs[:-1]
        key = op, tuple(inputs), len(dtypes), repr(attributes)
        if key not in self._known or op.startswith("Random"):
            node = self._known[key] = Node(op, tuple(inputs), attributes)
            node.outputs = [Value(self, dtype, node=node) for dtype in dtypes]
            self.nodes.append(node)
        outputs: list[Value] = self._known[key].outputs
        return outputs

    def op(
        self, op: str, *inputs: Value | float | None, dtype: str = "", **attributes: Any
    ) -> Value:
        """Add a node with one output. Numbers take the dtype of the first input value."""
        model = next(x for x in inputs if isinstance(x, Value)).dtype
        values = [
            x if x is None or isinstance(x, Value) else self.constant(x, model) for x in inputs
        ]
        dtype = dtype or ("bool" if op in _TESTS else model)
        return self.node(op, values, [dtype], **attributes)[0]

    def where(self, condition: Value, a: Value | float, b: Value | float) -> Value:
        dtype = next(x for x in (a, b) if isinstance(x, Value)).dtype
        choices = [x if isinstance(x, Value) else self.constant(x, dtype) for x in (a, b)]
        return self.op("Where", condition, *choices, dtype=dtype)

    def reshape(self, x: Value, shape: Shape) -> Value:
        while x.shape != shape and (node := x.made_by("Reshape")) and node.inputs[0]:
            x = node.inputs[0]
        if x.shape == shape:
            return x
        wanted = list(shape)
        varying = [axis for axis, size in enumerate(shape) if isinstance(size, Varying)]
        unknown = [axis for axis in varying if not self._has_rule(shape[axis])] or varying
        if len(unknown) == 1 and 0 not in shape:
            wanted[unknown[0]] = -1
        return self._shaped(self.op("Reshape", x, self.sizes(wanted), allowzero=1), shape)

    def expand(self, x: Value, shape: Shape) -> Value:
        if x.shape == shape:
            return x
        wide = x.to("float32") if x.dtype == "bfloat16" else x
        return self._shaped(self.op("Expand", wide, self.sizes(shape)), shape).to(x.dtype)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        if (node := x.made_by("Transpose")) and node.inputs[0]:
            x, order = node.inputs[0], [node.attributes["perm"][axis] for axis in order]
        if list(order) == sorted(order):
            return x
        result = self.op("Transpose", x, perm=list(order))
        return self._shaped(result, tuple(x.shape[i] for i in order)) if x.shape else result

    def _shaped(self, value: Value, shape: Shape) -> Value:
        self.note_shape(value, shape)
        return value

    def count(self, length: Size, axis: int = 0, ndim: int = 1) -> Value:
        """0, 1, 2, ... along one axis of `ndim`."""
        steps = self._shaped(self.op("Range", 0, self.number(length, "int64"), 1), (length,))
        return self.reshape(steps, tuple(length if i == axis else 1 for i in range(ndim)))

    def sizes(self, sizes: Sequence[Size]) -> Value:
        """A 1-d int64 value."""
        if (numbers := fixed(sizes)) is not None:
            return self.constant(np.array(numbers, np.int64))
        parts = [self.reshape(self.number(size, "int64"), (1,)) for size in sizes]
        return self.op("Concat", *parts, axis=0)

    def number(self, number: float | Varying, dtype: str) -> Value:
        """A 0-d value. One that differs between the runs is computed from the free sizes."""
        if not isinstance(number, Varying):
            return self.constant(number, dtype)
        if not self._has_rule(number) and number in self._sources:
            return self._measure(number).to(dtype)
        if rule := self._rule(number):
            return self._evaluate(rule).to(dtype)
        # Such as the 1 / n of a mean, or the 1 / sqrt(n) that scales a sum.
        for sign, power in [(1, -1), (1, 2), (1, -2), (-1, -1)]:
            if all(1e-12 < sign * value < 1e12 for value in number.values):
                raised = Varying(tuple((sign * value) ** power for value in number.values))
                if rule := self._rule(raised):
                    root = self.op("Pow", self._evaluate(rule).to("float64"), 1 / power)
                    return (root * sign).to(dtype)
        values = ", ".join(f"{value:g}" for value in dict.fromkeys(number.values))
        raise UnwritableError(
            f"a size or a number takes the values {values} in calls that differ at most in the "
            "free sizes, and follows no simple rule of those; pass it as a tensor argument, or "
            "leave the axis out of dynamic_axes"
        )

    def _has_rule(self, size: Size) -> bool:
        return not isinstance(size, Varying) or self._rule(size) is not None

    def _rule(self, number: Varying) -> Rule | None:
        if number not in self._rules:
            self._rules[number] = find_rule(number.values, self._free)
        return self._rules[number]

    def _measure(self, size: Varying) -> Value:
        value, axis = self._sources[size]
        return self.op("Gather", self.op("Shape", value, dtype="int64"), axis)

    def _evaluate(self, rule: Rule) -> Value:
        def total(op: str) -> Callable[[Value, Value], Value]:
            return lambda a, b: self.op(op, a, b)

        terms = []
        for coefficient, axes in rule:
            factors = [self._measure(self._free[axis]) for axis in axes]
            if coefficient != 1 or not factors:
                factors.append(self.constant(coefficient))
            terms.append(functools.reduce(total("Mul"), factors))
        return functools.reduce(total("Add"), terms)
