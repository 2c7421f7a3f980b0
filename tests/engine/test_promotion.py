"""Result dtypes, and conversion between dtypes."""

import itertools

import numpy as np
import pytest

import tinygrad_like as tg
from engine.helpers import assert_values, leaf
from ops.harness import to_numpy
from ops.record import ALL
from ops.sampling import rounded

ORDER = [tg.bool, tg.uint8, tg.int8, tg.int16, tg.int32, tg.int64]
ORDER += [tg.float16, tg.bfloat16, tg.float32, tg.float64]
PAIRS = list(itertools.product(ORDER, repeat=2))


def wider(a, b):
    if {a, b} == {tg.uint8, tg.int8}:
        return tg.int16
    return tg.float32 if {a, b} == {tg.float16, tg.bfloat16} else max(a, b, key=ORDER.index)


def kind(dtype):
    return 2 if dtype.is_floating_point else int(dtype != tg.bool)


@pytest.mark.parametrize(("a", "b"), PAIRS, ids=str)
def test_two_tensors_meet_in_the_wider_dtype(a, b):
    x, y = tg.tensor([1, 0], dtype=a), tg.tensor([0, 1], dtype=b)
    for result in (x + y, tg.maximum(x, y), tg.where(x > y, x, y), tg.cat([x[:1], y[1:]])):
        assert (result.dtype, result.tolist()) == (wider(a, b), [1, 1])
    assert (x / y).dtype == (wider(a, b) if kind(wider(a, b)) == 2 else tg.float32)
    assert (x > y).tolist() == [True, False]
    assert tg.result_type(x, y) == wider(a, b)


@pytest.mark.parametrize(("a", "b"), PAIRS, ids=str)
def test_a_0d_tensor_counts_only_if_it_is_of_a_higher_kind(a, b):
    vector, scalar = tg.ones(2, dtype=a), tg.ones((), dtype=b)
    assert (vector * scalar).dtype == (scalar * vector).dtype == (b if kind(b) > kind(a) else a)
    assert (vector[0] * scalar).dtype == wider(a, b)


@pytest.mark.parametrize("dtype", ORDER, ids=str)
def test_a_number_counts_only_if_it_is_of_a_higher_kind(dtype):
    numbers = {
        tg.bool: [True, np.True_],
        tg.int64: [1, np.int32(1)],
        tg.float32: [1.0, np.float64(1)],
    }
    for own, examples in numbers.items():
        for number, shape in itertools.product(examples, [(), (2,)]):
            x = tg.ones(shape, dtype=dtype)
            assert (
                (x * number).dtype
                == (number * x).dtype
                == (own if kind(own) > kind(dtype) else dtype)
            )


@pytest.mark.parametrize(("a", "b"), PAIRS, ids=str)
def test_an_in_place_op_keeps_its_dtype_or_refuses(a, b):
    x, y = tg.zeros(2, dtype=a), tg.ones(2, dtype=b)
    if kind(b) > kind(a):
        with pytest.raises(tg.DTypeError, match=b.name):
            x += y
    else:
        x += y
    assert (x.dtype, x.tolist()) == (a, [int(kind(b) <= kind(a))] * 2)


@pytest.mark.parametrize(("a", "b"), PAIRS, ids=str)
def test_conversion(a, b):
    source = tg.tensor(np.arange(70) * 0.75).to(a)
    values = to_numpy(source)
    converted = source.to(b)
    assert converted.dtype == b and (converted is source) == (a == b)
    assert_values(converted, rounded(values, b.name) if kind(b) == 2 else values.astype(b.name), 0)


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16], ids=str)
def test_half_precision_rounds_to_nearest_even(dtype):
    rng = np.random.default_rng(0)
    ties = 1 + np.arange(64) / 2**11
    values = np.concatenate(
        [ties, 1 + 8 * (ties - 1), 10 ** rng.uniform(-9, 6, 999), [65519, 65520]]
    )
    values = np.concatenate([values, -values, [np.inf, np.nan]]).astype(np.float32)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(
            to_numpy(tg.tensor(values).to(dtype)), rounded(values, dtype.name)
        )


def test_half_precision_ops_see_numbers_in_float32():
    assert (tg.tensor([2.0**-10], dtype=tg.float16) * 2**20).item() == 1024


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16, tg.float32], ids=str)
def test_a_tensor_equals_the_number_that_it_was_made_from(dtype):
    x = tg.tensor([0.1], dtype=dtype)
    assert x == 0.1 and not x > 0.1 and not x < 0.1


def test_a_number_outside_the_dtype_is_compared_by_value_or_refused():
    pixels = tg.tensor([44, 255], dtype=tg.uint8)
    for comparison, expected in [(lambda: pixels == 300, False), (lambda: pixels > -1, True)]:
        assert comparison().tolist() == [expected] * 2
    for overflow in (lambda: tg.tensor([300], dtype=tg.uint8), lambda: tg.tensor([2**63])):
        with pytest.raises((OverflowError, ValueError, RuntimeError)):
            overflow()


def test_conversion_methods():
    x = tg.tensor([0.0, 2.5])
    for name in ("bool", "short", "int", "long", "half", "bfloat16", "float", "double"):
        assert getattr(x, name)().dtype == getattr(tg, name)
    assert (x.byte().dtype, x.char().dtype) == (tg.uint8, tg.int8)
    other = tg.zeros(1, dtype=tg.int32)
    assert x.to(other).dtype == x.type_as(other).dtype == x.type(tg.int32).dtype == tg.int32
    assert x.to(tg.float32, copy=True).data_ptr() != x.data_ptr()


def test_a_gradient_has_the_dtype_of_its_tensor():
    narrow, wide = leaf([1, 2]), leaf([3, 4], tg.float64)
    (narrow * wide + narrow.half()).sum().backward()
    assert (narrow.grad.dtype, wide.grad.dtype) == (tg.float32, tg.float64)
    assert narrow.grad.tolist() == [4, 5]
    assert not narrow.long().requires_grad


def test_reductions_take_a_dtype_and_numpy_keywords():
    x = tg.full((2, 200), 200, dtype=tg.uint8)
    assert x.sum(axis=1, keepdims=True).tolist() == [[40_000]] * 2
    for name in ("sum", "mean", "prod", "cumsum", "softmax", "log_softmax"):
        assert getattr(x, name)(0, dtype=tg.float64).dtype == tg.float64
    for name in (
        "sum",
        "mean",
        "prod",
        "amax",
        "amin",
        "argmax",
        "any",
        "all",
        "var",
        "std",
        "logsumexp",
    ):
        assert getattr(x.float(), name)(axis=0, keepdims=True).shape == (1, 200)


def test_view_reinterprets_bytes():
    x = tg.tensor([[1.0, -2.0]])
    assert x.view(tg.int32).tolist() == x.numpy().view(np.int32).tolist()
    assert x.view(tg.uint8).tolist() == x.numpy().view(np.uint8).tolist()
    x.view(tg.uint8).zero_()
    assert not x.any()
    with pytest.raises((tg.ShapeError, tg.DTypeError)):
        tg.zeros(3).view(tg.float64)


def test_dtype_objects():
    assert str(tg.float) == "tinygrad_like.float32" and isinstance(tg.float, tg.dtype)
    sizes = [1, 1, 1, 2, 4, 8, 2, 2, 4, 8]
    assert [dtype.itemsize for dtype in ORDER] == sizes
    assert [tg.zeros(1, dtype=dtype).element_size() for dtype in ORDER] == sizes
    assert [dtype.is_signed for dtype in ORDER] == [False] * 2 + [True] * 8
    assert [tg.zeros(1, dtype=d).is_floating_point() for d in ORDER] == [False] * 6 + [True] * 4
    assert tg.zeros(1).dtype is tg.float32


def test_the_op_table_tries_every_dtype():
    found = {value for value in vars(tg._C).values() if isinstance(value, tg.dtype)}
    assert found == set(ORDER) == {getattr(tg, name) for name in ALL}


def test_a_bound_outside_the_dtype_never_wraps_around():
    x = tg.tensor([7, 200], dtype=tg.uint8)
    assert x.clamp(-1, 300).tolist() == [7, 200]
    with pytest.raises((ValueError, OverflowError), match="300"):
        x.clamp(min=300)


def test_an_additive_attention_mask_takes_part_in_promotion():
    x, mask = tg.ones(1, 2, 2), tg.zeros(2, 2, dtype=tg.float64)
    assert tg.nn.functional.scaled_dot_product_attention(x, x, x, mask).dtype == tg.float64
