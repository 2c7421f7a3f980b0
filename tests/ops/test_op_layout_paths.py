"""Layouts and sizes for which a kernel has a path of its own."""

import operator

import numpy as np
import pytest

import tinygrad_like as tg
from ops.harness import threads

rng = np.random.default_rng(0)
RELATIONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


@pytest.mark.parametrize(
    "shape", [(5, 16), (3, 70, 33), (130, 531), (2, 9, 4, 5), (1, 40), (90, 2), (70, 301, 3)]
)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-6), ("float64", 1e-13)])
def test_softmax_down_columns(shape, name, dtype, tolerance):
    values, seed = (3 * rng.normal(size=(2, *shape))).astype(dtype)
    dim = 1 if len(shape) > 2 else 0
    logs = values - np.logaddexp.reduce(values.astype("float64"), dim, keepdims=True)
    chances = np.exp(logs)
    if name == "softmax":
        expected = chances, chances * (seed - (seed * chances).sum(dim, keepdims=True))
    else:
        expected = logs, seed - chances * seed.sum(dim, "float64", keepdims=True)
    x = tg.tensor(values, requires_grad=True)
    y = getattr(x, name)(dim)
    assert y.is_contiguous()
    for got, wanted in zip((y, *tg.autograd.grad(y, x, tg.tensor(seed))), expected, strict=True):
        scale = max(1, np.abs(wanted).max())
        np.testing.assert_allclose(got.detach().numpy(), wanted, rtol=0, atol=tolerance * scale)


def test_an_odd_column_of_a_softmax_spoils_no_other():
    values = np.zeros((4, 20), "float32")
    values[1, 0], values[2, 1], values[:, 2], values[0, 3] = np.nan, -np.inf, -np.inf, 1e30
    y = tg.tensor(values).softmax(0).numpy()
    assert np.isnan(y[:, [0, 2]]).all()
    np.testing.assert_allclose(y[:, 1], [1 / 3, 1 / 3, 0, 1 / 3], rtol=1e-6)
    assert y[:, 3].tolist() == [1, 0, 0, 0]
    assert (y[:, 4:] == 0.25).all()


def test_columns_have_the_same_bits_for_any_number_of_threads():
    x = tg.tensor(rng.normal(size=(700, 300)).astype("float32"))
    index = tg.tensor(rng.integers(0, 700, (700, 300)))
    results = []
    for count in (1, 2, 5):
        with threads(count):
            results.append([x.softmax(0), x.sum(0), x.norm(2, 0), x.scatter_add(0, index, x)])
    assert all(tg.equal(a, b) and tg.equal(a, c) for a, b, c in zip(*results, strict=True))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("shape", [(199,), (3, 131), (300, 131)])
def test_comparisons_that_write_bools_directly(dtype, shape):
    a, b = rng.integers(-2, 3, (2, *shape)).astype(dtype)
    if "float" in dtype:
        a[..., ::7], b[..., ::5] = np.nan, np.nan
    for relation in RELATIONS:
        for left, right in ((a, b), (a, b[..., :1]), (a, b.ravel()[: shape[-1]]), (a, 1), (1, b)):
            sides = [tg.tensor(x) if isinstance(x, np.ndarray) else x for x in (left, right)]
            np.testing.assert_array_equal(relation(*sides).numpy(), relation(left, right))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize("rows", [3, 21, 37, 600])
def test_reducing_down_long_rows(dtype, rows):
    values = rng.integers(-9, 9, (rows, 1031)).astype(dtype)
    if dtype != "int64":
        values[rows // 2, 5] = np.nan
    x = tg.tensor(values)
    for got, wanted in ((x.sum(0), np.sum), (x.amax(0), np.max), (x.amin(0), np.min)):
        np.testing.assert_array_equal(got.numpy(), wanted(values, 0))


@pytest.mark.parametrize("shape", [(40, 3), (5000, 7), (20, 2, 3), (300, 300)])
def test_repeated_writes_along_short_rows_keep_their_order(shape):
    index, values = rng.integers(0, 2, shape), rng.normal(size=shape)
    expected = np.zeros(shape)
    np.put_along_axis(expected, index, values, -1)
    got = tg.zeros(shape, dtype=tg.float64).scatter(-1, tg.tensor(index), tg.tensor(values))
    np.testing.assert_array_equal(got.numpy(), expected)


@pytest.mark.parametrize("bad", [300, -1, -(2**63), 2**63 - 1])
def test_a_late_bad_index_raises_before_any_write(bad):
    x, index = tg.zeros(300, 300), tg.zeros(300, 300, dtype=tg.int64)
    index[-1, -2] = bad
    for call in (lambda: x.scatter_(1, index, 1.0), lambda: x.gather(1, index)):
        with pytest.raises(IndexError, match=f"index {bad} is out of range"):
            call()
    assert not x.any()


def test_halves_and_doubles_convert_as_through_floats():
    halves = np.arange(2**16, dtype="uint16").view("float16")
    np.testing.assert_array_equal(tg.tensor(halves).double().numpy(), halves)
    np.testing.assert_array_equal(tg.tensor(halves).double().half().numpy(), halves)


def test_the_exponential_of_doubles_over_its_whole_range():
    x = np.concatenate([np.linspace(-708, 709.78, 100_001), rng.normal(size=10_000)])
    np.testing.assert_array_max_ulp(tg.tensor(x).exp().numpy(), np.exp(x), 2)
    edges = tg.tensor([0, -800, 709.79, np.inf, -np.inf, np.nan], dtype=tg.float64).exp()
    np.testing.assert_array_equal(edges.numpy(), [1, 0, np.inf, np.inf, 0, np.nan])
