"""Elementwise records over the whole range of floats, and reductions over special values.

test_op_instruction_sets.py runs this file again for each instruction set.
"""

import itertools

import numpy as np
import pytest

import tinygrad_like as tg
from ops.harness import Run, assert_close, for_each, native, quiet_numpy, to_numpy
from ops.sampling import Call, Scale, rounded
from ops.table import ELEMENTWISE, reductions

# About 8 units in the last place of a float32. float64 is held to what its references can do.
RELATIVE_ERROR = {"float32": 1e-6, "float64": 1e-12}
ORDINARY = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 6.0, 20.0, 88.5, 89.0, 104.0, 548.0, 709.5, 746.0)


def special_values(dtype):
    info = np.finfo(dtype)
    whole = 2.0**info.nmant  # from here on every float is an integer
    extreme = (info.tiny, 1e-30, 1e-10, 1 - info.epsneg, whole / 2 + 0.5, whole + 1, 1e30, info.max)
    subnormal = (info.smallest_subnormal, info.tiny / 100)
    positive = np.array([*ORDINARY, *subnormal, *extreme, np.inf], dtype)
    return np.concatenate([positive, -positive, [np.nan]])


def sweep(rng, count):
    """Every magnitude, the range where functions bend, and the neighbourhood of 1."""
    signs = rng.choice([-1, 1], count)
    everywhere = signs * 10 ** rng.uniform(-37, 38, count)
    near_one = signs * (1 + rng.choice([-1, 1], count) * 10 ** rng.uniform(-7, 0, count))
    bends = [rng.uniform(-limit, limit, count) for limit in (1, 10, 110)]
    return rounded(rng.permutation(np.concatenate([everywhere, near_one, *bends])), "float32")


def call_on(op, operands):
    """One of the record's calls, with its tensors replaced."""
    sample = next(op.samples(Scale.SMALL, 1))
    return Call(*operands, *sample.args[op.arity :], **sample.kwargs)


def check_elementwise(op, columns, dtype):
    tensors = [tg.tensor(column, dtype=getattr(tg, dtype)) for column in columns]
    actual = to_numpy(call_on(op, tensors).apply(native(op.name)))
    tiny = 4 * float(np.finfo(dtype).smallest_subnormal)
    slack = op.slack * RELATIVE_ERROR[dtype] / RELATIVE_ERROR["float32"]
    with quiet_numpy():
        exact = call_on(op, columns).apply(op.reference)
        expected = rounded(exact, dtype)
        right = np.isclose(actual, expected, RELATIVE_ERROR[dtype], tiny + slack, equal_nan=True)
    if op.signed_zero and actual.dtype != bool:
        right &= (exact != 0) | (np.signbit(actual) == np.signbit(expected))
    wrong = np.flatnonzero(~right)
    rows = [f"{[float(c[i]) for c in columns]}: {actual[i]}, not {expected[i]}" for i in wrong[:6]]
    assert not rows, f"{op.id} in {dtype} is wrong at {len(wrong)} points: " + "; ".join(rows)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@for_each(ELEMENTWISE)
def test_special_values(op, dtype):
    values = special_values(dtype) if op.arity < 3 else [0, 1, -2, np.inf, -np.inf, np.nan]
    check_elementwise(op, list(np.array(list(itertools.product(values, repeat=op.arity))).T), dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@for_each(ELEMENTWISE)
def test_accuracy_over_the_whole_range(op, dtype):
    rng = np.random.default_rng(0)
    check_elementwise(op, [sweep(rng, 2001) for _ in range(op.arity)], dtype)


@for_each([op for op in ELEMENTWISE if op.differentiable and op.arity == 1])
def test_float32_slope_over_a_wide_range(op):
    values = sweep(np.random.default_rng(0), 1001)
    values = values[(np.abs(values) > 1e-6) & (np.abs(values) < 1e6)]

    def value_and_slope(dtype):
        x = tg.tensor(values, dtype=dtype, requires_grad=True)
        y = call_on(op, [x]).apply(native(op.name))
        return to_numpy(y), to_numpy(tg.autograd.grad(y, x, tg.ones_like(y))[0])

    (_, actual), (y, expected) = value_and_slope(tg.float32), value_and_slope(tg.float64)
    in_range = np.abs(y) < 1e30
    assert not np.isnan(expected[in_range]).any()
    wrong = in_range & ~np.isclose(actual, expected, rtol=1e-4, atol=2e-6)
    assert not wrong.any(), (values[wrong][:5], actual[wrong][:5], expected[wrong][:5])


@for_each(ELEMENTWISE)
def test_an_element_does_not_depend_on_its_position_or_neighbours(op):
    rng = np.random.default_rng(0)
    columns = [
        rng.permutation([*special_values("float32"), *sweep(rng, 4)]) for _ in range(op.arity)
    ]

    def result(part):
        tensors = [tg.tensor(column[part], dtype=tg.float32) for column in columns]
        return to_numpy(call_on(op, tensors).apply(native(op.name)))

    one_by_one = np.concatenate([result(slice(i, i + 1)) for i in range(len(columns[0]))])
    np.testing.assert_allclose(
        one_by_one, result(slice(None)), rtol=RELATIVE_ERROR["float32"], atol=op.slack
    )


SWEPT_REDUCTIONS = ("sum", "mean", "amax", "amin", "max/dim", "min/dim", "argmax", "argmin")


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@for_each(
    [op for op in reductions.OPS if op.id in (*SWEPT_REDUCTIONS, "logsumexp", "norm", "cumsum")]
)
def test_reductions_see_a_special_value_in_any_position(op, special):
    for size in (3, 37, 131):
        values = np.random.default_rng(0).uniform(-2, 2, (size + 1, size)).astype(np.float32)
        np.fill_diagonal(values, special)
        values[-1] = special
        for array, dim in ((values, 1), (values.T.copy(), 0)):
            run = Run(op, Call(array, dim=dim), "float32")
            for actual, (expected, _) in zip(run(), run.expected(), strict=True):
                assert_close(to_numpy(actual), expected, 1e-5, f"{op.id}, size {size}, dim {dim}")


@pytest.mark.parametrize("shift", [-1e4, 1e4])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "var", "std"])
def test_a_large_common_offset_does_no_harm(name, shift):
    values = np.random.default_rng(0).integers(-16, 16, (70, 70)) / 4
    for dim in (0, 1):
        shifted, plain = (
            getattr(tg.tensor(v).float(), name)(dim) for v in (values + shift, values)
        )
        assert_close(to_numpy(shifted), to_numpy(plain), 1e-5)
