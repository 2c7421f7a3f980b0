"""Every record on the inputs that break a plain formula: extreme magnitudes, constants, long sums,
and infinities that have no weight."""

import dataclasses
import itertools

import numpy as np
import pytest

import tinygrad_like as tg
from ops.harness import (
    FLOAT32_GRADIENT_TOLERANCE,
    TOLERANCE,
    Run,
    assert_all_close,
    for_each,
    quiet_numpy,
    to_numpy,
    vjp,
)
from ops.sampling import Scale, rounded
from ops.table import OPS

# Ops that compute something from float tensors.
COMPUTING = [
    op
    for op in OPS
    if "float32" in op.dtypes
    and op.view is False
    and any(call.variables() for call in op.samples(Scale.WIDE, 3))
]
NOT_ELEMENTWISE = [op for op in COMPUTING if not op.arity]
# Squares of these leave the dtype's range.
MAGNITUDES = {
    "float16": (2.0**9, 2.0**-11),
    "bfloat16": (2.0**70, 2.0**-80),
    "float32": (2.0**70, 2.0**-80),
    "float64": (2.0**600, 2.0**-600),
}


# These take a sum of products and go on with it, so that sum itself must be in range. Its rounding
# grows with the operands, too.
SCORING = ("scaled_dot_product_attention", "lstm")
# In a plain product, 0 times infinity is NaN, as IEEE 754 says.
MULTIPLYING = (
    *("mul", "addcmul", "addcdiv", "prod", "cumprod", "outer", "dot", "mv", "mm", "bmm", "matmul"),
    *("addmm", "baddbmm", "linear", "einsum", "tensordot", *SCORING),
    *(f"{name}{axes}d" for name in ("conv", "conv_transpose") for axes in (1, 2, 3)),
    "binary_cross_entropy_with_logits",  # by its target
    *("layer_norm", "rms_norm", "group_norm", "batch_norm", "batch_norm_inference"),
)


def without(names, ops=COMPUTING):
    return [op for op in ops if op.name not in names]


def run_on(op, call, dtype, values):
    run = Run(op, call, dtype, values_dtype="bfloat16")  # Every dtype holds its cotangents.
    run.values = values
    return run


def assert_right_where_in_range(actual, expected, dtype, tolerance, context):
    info = tg.finfo(getattr(tg, dtype))
    for index, (a, e) in enumerate(zip(actual, expected, strict=True)):
        if e.dtype.kind != "f" or not e.size or not np.abs(e).max() < info.max / 4:
            continue
        allowed = tolerance * np.abs(e).max() + info.tiny
        worst = np.abs(a - e).max()
        assert worst <= allowed, f"item {index} is off by {worst} in {np.abs(e).max()}: {context}"


def scalings(op, call, dtype):
    """The values of the first operand, and then of all, at each extreme magnitude."""
    plain = [x.values(dtype) for x in call.variables()]
    for magnitude in MAGNITUDES[dtype]:
        for count in {1, len(plain)} if op.name not in SCORING or magnitude < 1 else ():
            scaled = [rounded(x * magnitude, dtype) for x in plain[:count]]
            yield f"{count} operands times {magnitude:.0e}", scaled + plain[count:]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@for_each(COMPUTING)
def test_extreme_magnitudes_agree_with_float64(op, dtype):
    tolerance = max(TOLERANCE[dtype], FLOAT32_GRADIENT_TOLERANCE)
    if (op.id, dtype) == ("sigmoid", "float16"):
        op = dataclasses.replace(op, differentiable=False)  # Its slope comes from a rounded 1.
    for call in op.samples(Scale.WIDE, 2) if dtype in op.dtypes else ():
        for label, values in scalings(op, call, dtype):
            run = run_on(op, call, dtype, values)
            expected = run_on(op, call, "float64", values).everything()
            assert_right_where_in_range(run.everything(), expected, dtype, tolerance, (label, run))


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="needs a wider float")
@for_each(without(("bincount", "histc"), NOT_ELEMENTWISE))  # NumPy's take no wider float.
def test_extreme_magnitudes_in_float64(op):
    for call in op.samples(Scale.WIDE, 2):
        for label, values in scalings(op, call, "float64"):
            run = run_on(op, call, "float64", values)
            wide = iter(x.astype(np.longdouble) for x in values)
            expected = run.reference_on(wide)
            actual = [to_numpy(y) for y in run(*run.variables())]
            assert_right_where_in_range(actual, expected, "float64", 1e-10, (label, run))


@pytest.mark.parametrize("value", [3.3, 293.15])
@for_each(without(SCORING, NOT_ELEMENTWISE))
def test_a_constant_input(op, value):
    for call in (*op.samples(Scale.WIDE, 2), *op.samples(Scale.LARGE, 1)):
        first, *others = (x.values("float32") for x in call.variables())
        values = [rounded(np.full(first.shape, value), "float32"), *others]
        narrow, wide = (run_on(op, call, dtype, values) for dtype in ("float32", "float64"))
        actual, expected = ([to_numpy(y) for y in r(*r.variables())] for r in (narrow, wide))
        with quiet_numpy():
            assert_all_close(actual, [rounded(y, "float32") for y in expected], 1e-5, narrow)


@for_each(NOT_ELEMENTWISE)
def test_long_sums_of_equal_terms(op):
    """With every index 0 and every value the same, all roundings of a sum go the same way."""

    def to_one_place(value):
        return value * 0 if isinstance(value, np.ndarray) and value.dtype == np.int64 else value

    def outcome(call, dtype):
        values = [rounded(np.full(x.shape, 0.1), "float32") for x in call.variables()]
        run = run_on(op, call, dtype, values)
        variables = run.variables(requires_grad=op.differentiable)
        outputs = [y for y in run(*variables) if y.dtype.is_floating_point]
        cotangents = [tg.full_like(y, float(np.float32(0.1))) for y in outputs]
        gradients = vjp(outputs, variables, cotangents) if op.differentiable else []
        return [to_numpy(t) for t in (*outputs, *gradients)]

    for call in op.samples(Scale.LARGE, 3):
        call = call.map(to_one_place)
        assert_all_close(outcome(call, "float32"), outcome(call, "float64"), 1e-5, (op.id, call))


@for_each(without(("isinf", "isfinite", "nan_to_num", *MULTIPLYING)))
def test_an_infinity_without_weight(op):
    """What is the same for an element of 0.5 and of 1e30, value or gradient, is so for infinity."""
    rng = np.random.default_rng(0)

    def outcome(call, values, operand, position, element):
        values = [x.copy() for x in values]
        values[operand].flat[position] = element
        return run_on(op, call, "float64", values).everything()

    for call in op.samples(Scale.SMALL, 6):
        plain = [x.values("float64") for x in call.variables()]
        for operand, zeroed in itertools.product(range(len(plain)), repeat=2):
            if min(plain[operand].shape, default=1) < 2:  # Alone in a row, it meets only itself.
                continue
            values = [x * (i != zeroed or i == operand) for i, x in enumerate(plain)]
            place = (call, values, operand, rng.integers(plain[operand].size))
            outcomes = [outcome(*place, x) for x in (0.5, 1e30, -1e30, np.inf, -np.inf)]
            for usual, high, low, *infinite in zip(*outcomes, strict=True):
                if all(x.shape == usual.shape for x in (high, low, *infinite)):
                    ignores = (usual == high) & (usual == low) & np.isfinite(usual)
                    assert all((x == usual)[ignores].all() for x in infinite), (
                        operand,
                        zeroed,
                        call,
                    )
