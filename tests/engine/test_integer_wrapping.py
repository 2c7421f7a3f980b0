"""Narrow integers at the ends of their range, which the op table's small values never reach."""

import operator

import numpy as np
import pytest

import tinygrad_like as tg

pytestmark = pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32"])

OPERATORS = [
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.lt),
    *(operator.le, operator.eq, operator.xor, operator.lshift, operator.rshift),
]


def edges(dtype):
    """A column and a row of values; none is 0, so that any may divide."""
    limits = np.iinfo(dtype)
    values = [limits.min or 1, limits.min + 1, -2, -1, 1, 2, 7, 8, 15, 16, 100, limits.max]
    row = np.array(values).astype(dtype)
    return row[:, None], row


def assert_same(tensor, array):
    assert (tensor.dtype.name, tensor.tolist()) == (array.dtype.name, array.tolist())


@pytest.mark.parametrize("function", OPERATORS, ids=lambda function: function.__name__)
def test_an_operator_wraps_as_numpys_does(function, dtype):
    a, b = edges(dtype)
    with np.errstate(over="ignore"):
        assert_same(function(tg.tensor(a), tg.tensor(b)), function(a, b))


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit], ids=["eager", "jit"])
def test_each_step_of_a_chain_wraps(wrap, dtype):
    def chain(a, b):
        return (abs(-(a * b + 100)) // 3 >> 1) * (a - b < 5) + a**3 % 7

    a, b = edges(dtype)
    assert_same(wrap(chain)(tg.tensor(a), tg.tensor(b)), chain(a, b))


def test_a_conversion_between_two_steps_wraps_under_the_jit(dtype):
    values = np.arange(-70_000, 70_000, 997) * 40_009
    narrowed = tg.jit(lambda x: (x + 1).to(getattr(tg, dtype)).long() // 2)
    assert_same(narrowed(tg.tensor(values)), (values + 1).astype(dtype).astype("int64") // 2)


def test_conversions_keep_the_low_bits(dtype):
    _, values = edges(dtype)
    for other in ("bool", "uint8", "int8", "int16", "int32", "int64", "float64"):
        assert_same(tg.tensor(values).to(getattr(tg, other)), values.astype(other))


def test_adding_at_an_index_wraps_and_a_sum_does_not(dtype):
    _, values = edges(dtype)
    x, index = tg.tensor(values), tg.zeros(len(values), dtype=tg.int64)
    assert_same(x[:1].index_add(0, index, x), values[:1] + values.sum(dtype=dtype))
    assert x.sum().item() == sum(values.tolist())


def test_the_limits_fit_and_numbers_beyond_them_do_not(dtype):
    ours, limits = tg.iinfo(getattr(tg, dtype)), np.iinfo(dtype)
    assert (ours.min, ours.max, ours.bits) == (limits.min, limits.max, limits.bits)
    x = tg.tensor([ours.min, ours.max], dtype=getattr(tg, dtype))
    assert repr(x).endswith(f"{ours.max}], dtype=tinygrad_like.{dtype})")
    assert (x > ours.min - 1).all() and (x < tg.tensor(ours.max + 1)).all()
    for number in (ours.min - 1, ours.max + 1):
        with pytest.raises(ValueError, match=f"does not fit {dtype}"):
            x.fill_(number)


def test_a_signed_byte_is_compared_with_an_unsigned_one_by_value(dtype):
    x = tg.tensor([-56 if dtype != "uint8" else 200], dtype=getattr(tg, dtype))
    other = tg.tensor([200], dtype=tg.uint8) if dtype != "uint8" else tg.CharTensor([-56])
    assert x != other and x != other[0]
