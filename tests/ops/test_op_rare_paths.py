"""Values and sizes that send a kernel down a path which the table's samples seldom take."""

import itertools

import numpy as np
import pytest

import tinygrad_like as tg
from ops.harness import threads

rng = np.random.default_rng(0)


@pytest.mark.parametrize(("dtype", "top"), [("float32", 2**24), ("float64", 2**53)])
def test_whole_powers_and_their_logarithms_are_exact(dtype, top):
    cases = [(b, e, b**e) for b in range(-300, 300) for e in range(54) if abs(b**e) <= top]
    base, exponent, power = tg.tensor(np.array(cases, dtype)).T
    assert tg.equal(base**exponent, power)
    whole = np.arange(-30, 30)
    for log, values in ((tg.log2, 2.0**whole), (tg.log10, [float(f"1e{n}") for n in whole])):
        assert log(tg.tensor(np.array(values, dtype))).tolist() == whole.tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fmod_is_exact_where_the_quotient_rounds_up(dtype):
    b = rng.uniform(0.1, 9, 5000).astype(dtype)
    a = np.nextafter(b * rng.integers(1, 2**22, 5000).astype(dtype), np.zeros((), dtype))
    np.testing.assert_array_equal(tg.fmod(tg.tensor(a), tg.tensor(b)).numpy(), np.fmod(a, b))


@pytest.mark.parametrize("shape", [(9, 50), (9, 700), (3, 5000), (70_001,), (2**18 + 1,)])
@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_sorting_values_that_differ_only_in_their_last_bits(shape, dtype):
    values = (2**52 + rng.integers(0, 40, shape)).astype(dtype)
    values[..., :2] = -(2**62), 2**62
    for sign in (1, -1):
        order = tg.tensor(values).argsort(descending=sign < 0).numpy()
        np.testing.assert_array_equal(order, np.argsort(sign * values, kind="stable"))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint8"])
def test_argmax_of_a_long_row_finds_the_first_of_its_ties(dtype):
    for first in (0, 1023, 1024, 70_000, 200_001):
        values = np.zeros(200_003, dtype)
        values[[first, min(first + 50_000, 200_002), -1]] = np.nan if dtype == "float64" else 9
        assert tg.tensor(values).argmax().item() == first


def test_counting_more_bools_than_a_narrow_count_holds():
    for shape in ((70_001, 3), (3, 70_001), (700, 70)):
        for dim in (0, 1):
            assert set(tg.ones(shape, dtype=tg.bool).sum(dim).tolist()) == {shape[dim]}


@pytest.mark.parametrize("count", [1, 3])
def test_the_first_bad_index_is_named_and_nothing_is_written(count):
    x, index = tg.zeros(300, 300), tg.zeros(300, 300, dtype=tg.int64)
    index[140, 7], index[160, 0] = 301, 302
    with threads(count):
        for call in (lambda: x.gather(1, index), lambda: x.scatter_(1, index, 1.0)):
            with pytest.raises(IndexError, match="index 301 "):
                call()
    assert not x.any()


def test_batch_norm_with_rows_that_end_inside_a_vector():
    for rows, channels in ((1, 3), (17, 3), (1001, 51), (33, 127), (33, 129)):
        values = rng.standard_normal((rows + 1, channels))
        y = tg.nn.functional.batch_norm(tg.tensor(values), None, None, training=True)
        expected = (values - values.mean(0)) / np.sqrt(values.var(0) + 1e-5)
        np.testing.assert_allclose(y.numpy(), expected, atol=1e-12)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_an_array_of_floats_that_no_integer_holds_is_refused(bad):
    assert tg.tensor(np.array([1.5, -2.5]), dtype=tg.int64).tolist() == [1, -2]
    with pytest.raises(ValueError, match="does not fit"):
        tg.tensor(np.array([1.5, bad]), dtype=tg.int64)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_cdist_and_its_gradient_are_exact_for_close_points_far_from_the_origin(dtype):
    points = np.full((101, 300), 1000, dtype)
    points[:, 299] += np.arange(101) / 1024
    a = tg.tensor(points, requires_grad=True)
    distances = tg.cdist(a, tg.tensor(points[::-1]))
    gaps = points[:, None, 299] - points[::-1, 299]
    assert distances.tolist() == np.abs(gaps).tolist()
    distances.sum().backward()
    assert not a.grad[:, :299].any()
    np.testing.assert_allclose(a.grad[:, 299].numpy(), np.sign(gaps).sum(1), atol=1e-4)


def test_an_unused_infinite_distance_does_not_spoil_the_gradient():
    a = tg.tensor([[3.0, 4.0]], requires_grad=True)
    tg.cdist(a, tg.tensor([[0, 0], [tg.inf, 0]]))[0, 0].backward()
    assert tg.allclose(a.grad, tg.tensor([[0.6, 0.8]]))


@pytest.mark.parametrize("length", [1, 2, 3, 6, 7, 8, 13])
def test_cumprod_with_zeros_has_the_derivatives_of_its_products(length):
    x = tg.tensor(rng.choice([0.0, 2.0, -3.0, 0.5], (6, length)))
    weights = tg.arange(1, length + 1)

    def by_scan(row):
        return (row.cumprod(0) * weights).sum()

    def by_products(row):
        return (tg.stack(list(itertools.accumulate(row, tg.mul))) * weights).sum()

    for derivative in (tg.func.grad, tg.func.hessian):
        expected = tg.stack([derivative(by_products)(row) for row in x])
        batched = tg.func.vmap(derivative(by_scan))
        assert tg.equal(batched(x), expected)
        assert tg.equal(tg.jit(batched)(x), expected)


def test_counts_whose_sum_overflows_are_refused():
    with pytest.raises((ValueError, RuntimeError), match="cannot repeat"):
        tg.ones(4).repeat_interleave(tg.full((4,), 2**62))
