"""Elementwise programs, step by step. Every elementwise op is such a program, so none is listed."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_like.onnx._errors import UnwritableError
from tinygrad_like.onnx._graph import Graph, Value, is_float, working_type

_SAME = {
    name.lower(): name
    for name in (
        *("Neg", "Abs", "Floor", "Ceil", "Round", "Sqrt", "Exp", "Log", "Sigmoid", "Tanh", "Erf"),
        *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"),
        *("Add", "Sub", "Mul", "Div", "Max", "Min", "Pow", "Less", "Equal"),
    )
} | {"less_equal": "LessOrEqual", "and": "BitwiseAnd", "or": "BitwiseOr", "xor": "BitwiseXor"}
_ON_BOOLS = {"and": "And", "or": "Or", "xor": "Xor", "mul": "And", "min": "And", "max": "Or"}
_ROUNDINGS = ("floor", "ceil", "round", "trunc")


def _trunc(g: Graph, x: Value) -> Value:
    return g.where(x < 0, g.op("Ceil", x), g.op("Floor", x))


def _log1p(g: Graph, x: Value) -> Value:
    # Dividing by what was really added to 1 cancels the rounding of the sum.
    total = x + 1
    corrected = g.op("Log", total) * (x / (total - 1))
    return g.where(total.equals(1), x, g.where(x > 1, g.op("Log", total), corrected))


def _expm1(g: Graph, x: Value) -> Value:
    half = g.op("Tanh", x / 2)
    return g.where(g.op("Abs", x) < 0.5, half * 2 / g.op("Sub", 1, half), g.op("Exp", x) - 1)


def _erfc(g: Graph, x: Value) -> Value:
    """1 - erf(x) cancels in the tail, where Laplace's continued fraction converges fast."""
    far = fraction = g.op("Max", x, 1.5)
    for depth in range(20, 0, -1):
        fraction = far + g.op("Div", depth / 2, fraction)
    tail = g.op("Exp", far * far * -1) / (fraction * math.sqrt(math.pi))
    return g.where(x > 1.5, tail, g.op("Sub", 1, g.op("Erf", x)))


def _normal_cdf(g: Graph, x: Value) -> Value:
    return (g.op("Erf", x / math.sqrt(2)) + 1) * 0.5


def _gelu_slope(g: Graph, x: Value) -> Value:
    return _normal_cdf(g, x) + x * g.op("Exp", x * x * -0.5) / math.sqrt(2 * math.pi)


def _fmod(g: Graph, a: Value, b: Value) -> Value:
    return g.op("Mod", a, b, fmod=1) if is_float(a.dtype) else a - a / b * b


def _rounds_up(g: Graph, rest: Value, b: Value) -> Value:
    """Whether a division that truncated, and left this rest, went above the true quotient."""
    return ~rest.equals(0) & g.op("Xor", rest < 0, b < 0)


def _remainder(g: Graph, a: Value, b: Value) -> Value:
    rest = _fmod(g, a, b)
    return g.where(_rounds_up(g, rest, b), rest + b, rest)


def _floor_div(g: Graph, a: Value, b: Value) -> Value:
    rest = _fmod(g, a, b)
    excess = _rounds_up(g, rest, b).to(a.dtype)
    if not is_float(a.dtype):
        return a / b - excess
    return g.where(b.equals(0), a / b, g.op("Round", (a - rest) / b) - excess)


def _atan2(g: Graph, y: Value, x: Value) -> Value:
    def is_negative(z: Value) -> Value:  # Also for -0.
        return z + g.op("Reciprocal", z) < 0

    angle = g.op("Atan", g.where(y.equals(0) & x.equals(0), y, y / x))
    return g.where(is_negative(x), g.where(is_negative(y), angle - math.pi, angle + math.pi), angle)


def _hypot(g: Graph, a: Value, b: Value) -> Value:
    x, y = a.to("float64"), b.to("float64")
    return g.op("Sqrt", x * x + y * y).to(a.dtype)


def _power_of_two(g: Graph, exponent: Value) -> Value:
    return g.op("Pow", 2, exponent.to("float64")).to("int64")


def _shift_left(g: Graph, a: Value, b: Value) -> Value:
    return (a.to("int64") * _power_of_two(g, b)).to(a.dtype)


def _shift_right(g: Graph, a: Value, b: Value) -> Value:
    return _floor_div(g, a.to("int64"), _power_of_two(g, g.op("Min", b, 62))).to(a.dtype)


_FORMULAS: dict[str, Callable[..., Value]] = {
    "trunc": _trunc,
    "expm1": _expm1,
    "log1p": _log1p,
    "gelu": lambda g, x: x * _normal_cdf(g, x),
    "gelu_slope": _gelu_slope,
    "erfc": _erfc,
    "log2": lambda g, x: g.op("Log", x) / math.log(2),
    "log10": lambda g, x: g.op("Log", x) / math.log(10),
    "chain": lambda g, gradient, slope: g.where(gradient.equals(0), 0, gradient * slope),
    "not_equal": lambda g, a, b: ~a.equals(b),
    "fmod": _fmod,
    "remainder": _remainder,
    "floor_div": _floor_div,
    "trunc_div": lambda g, a, b: _trunc(g, a / b) if is_float(a.dtype) else a / b,
    "atan2": _atan2,
    "hypot": _hypot,
    "shift_left": _shift_left,
    "shift_right": _shift_right,
    "mul_add": lambda g, a, b, c: a * b + c,
    "sub_mul": lambda g, a, b, c: c - a * b,
}


def _is_zero(x: Value) -> bool:
    return x.array is not None and not x.name and x.array.shape == () and bool(x.array == 0)


def _step(g: Graph, opcode: str, arguments: list[Value], dtype: str) -> Value:
    """A comparison's result stays bool until arithmetic needs it as a number."""
    if opcode == "copy" or (opcode in _ROUNDINGS and not is_float(dtype)):
        return arguments[0]
    if opcode in _ON_BOOLS and all(x.dtype == "bool" for x in arguments):
        return g.op(_ON_BOOLS[opcode], *arguments)
    if opcode == "where":
        return g.where(arguments[0].to("bool"), arguments[1].to(dtype), arguments[2].to(dtype))
    numbers = [x.to(dtype) for x in arguments]
    if opcode == "max" and dtype == "float32" and _is_zero(numbers[1]):
        return g.op("Relu", numbers[0])
    if opcode in _SAME:
        return g.op(_SAME[opcode], *numbers)
    if opcode in _FORMULAS:
        return _FORMULAS[opcode](g, *numbers)
    raise UnwritableError(f"ONNX has no op for {opcode}")


def _wrapped(g: Graph, x: Value, narrow: str) -> Value:
    """What a narrow integer type would hold of x, in x's own type."""
    limits = np.iinfo(narrow)
    lowest, mask = limits.min, limits.max - limits.min
    return g.op("BitwiseAnd", x - lowest, mask) + lowest if lowest else g.op("BitwiseAnd", x, mask)


def run_program(g: Graph, program: Any, inputs: list[Value], compute: str) -> dict[int, Value]:
    """The value in each slot at the end. The outputs' slots follow those of the inputs."""
    constants, steps = program
    if len(inputs) == 1 and steps == [("copy", 1, [0])]:
        return {1: inputs[0]}  # A plain copy converts straight to the output's dtype.
    dtype = working_type(compute)
    slots = {i: x if x.dtype == "bool" else x.to(compute) for i, x in enumerate(inputs)}
    slots |= {slot: g.constant(number, compute) for slot, number in constants.items()}
    for opcode, result, arguments in steps:
        value = _step(g, opcode, [slots[slot] for slot in arguments], dtype)
        slots[result] = _wrapped(g, value, compute) if value.dtype == dtype != compute else value
    return slots
