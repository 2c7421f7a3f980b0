"""The ONNX graph while it is being built: values, constants, and sizes worked out at run time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from tinygrad_like.onnx._errors import UnwritableError
from tinygrad_like.onnx._rules import Rule, find_rule
from tinygrad_like.onnx._sizes import Shape, Size, Varying

ELEMENT_TYPES = {
    "bool": TensorProto.BOOL,
    "uint8": TensorProto.UINT8,
    "int8": TensorProto.INT8,
    "int16": TensorProto.INT16,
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
    if numpy_type(dtype).itemsize >= 4:
        return dtype
    return "float32" if is_float(dtype) else "int32"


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
        # How the file gets each size: by a rule, or as ("Measure", a value, one of its axes).
        self._sizes: dict[Varying, Rule] = {}
        self.coming: Iterable[
            Size
        ] = ()  # Those of the next tensors, which Python may know already.

    def add_input(self, name: str, dtype: str, shape: Shape) -> Value:
        value = Value(self, dtype, name=name)
        self.note_shape(value, shape)
        self._free = list(self._sizes)
        return value

    def note_shape(self, value: Value, shape: Shape) -> None:
        value.shape = shape
        for axis, size in enumerate(shape):
            if isinstance(size, Varying):
                self._sizes.setdefault(size, ("Measure", value, axis))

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
        unknown = [axis for axis in varying if shape[axis] not in self._sizes] or varying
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

    def sizes(self, sizes: Sequence[Size | Value]) -> Value:
        """A 1-d int64 value."""
        if all(isinstance(size, int) for size in sizes):
            return self.constant(np.array(sizes, np.int64))
        values = (x if isinstance(x, Value) else self.number(x, "int64") for x in sizes)
        return self.op("Concat", *(self.reshape(x, (1,)) for x in values), axis=0)

    def number(self, number: float | Varying, dtype: str) -> Value:
        """A 0-d value. One that differs between the runs is computed from the sizes so far."""
        if not isinstance(number, Varying):
            return self.constant(number, dtype)
        rule = self._rule(number)
        for size in dict.fromkeys(self.coming):
            if not rule and isinstance(size, Varying) and size not in self._sizes:
                rule = self._rule(size) and self._rule(number)
        if rule:
            return self._evaluate(rule).to(dtype)
        values = ", ".join(f"{value:g}" for value in list(dict.fromkeys(number.values))[:12])
        raise UnwritableError(
            f"a size or a number takes the values {values} in calls that differ at most in the "
            "free sizes, and follows no simple rule of those; compute it with tensor ops from "
            "tg.tensor(x.shape), pass it as a tensor argument, or leave the axis out of "
            "dynamic_axes"
        )

    def _rule(self, number: Varying) -> Rule | None:
        """Later rules may build on a whole number that has one."""
        rule = self._sizes.get(number) or find_rule(number, [*reversed(self._sizes)], self._free)
        if rule and all(value % 1 == 0 for value in number.values):
            self._sizes[number] = rule
        return rule

    def _evaluate(self, rule: Rule) -> Value:
        if isinstance(rule, Varying):
            return self._evaluate(self._sizes[rule])
        if not isinstance(rule, tuple):
            return self.constant(rule, "int64" if isinstance(rule, int) else "float64")
        op, *operands = rule
        if op == "Measure":
            return self.op("Gather", self.op("Shape", operands[0], dtype="int64"), operands[1])
        values = [self._evaluate(operand) for operand in operands]
        if op == "Agreed":  # Where two rules part, the index is out of range and the file raises.
            return self.op("Gather", self.sizes(values[:1]), self.op("Abs", values[0] - values[1]))
        dtype = min(value.dtype for value in values)  # "float64" before "int64".
        result = self.op(op, *(value.to(dtype) for value in values))
        return result.to("int64") if op in ("Floor", "Ceil", "Round") else result
