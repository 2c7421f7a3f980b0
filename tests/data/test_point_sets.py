"""The four sets of points in the plane."""

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like.datasets import circle, gaussian, spiral, xor

every_set = pytest.mark.parametrize("make", [circle, gaussian, spiral, xor])


@every_set
@pytest.mark.parametrize("n", [0, 1, 101])
def test_shapes_dtypes_and_balance(make, n):
    points, labels = make(n)
    assert (points.shape, points.dtype) == ((n, 2), tg.float32)
    assert labels.dtype == tg.int64
    assert labels.tolist() == [i % 2 for i in range(n)]


@every_set
def test_a_generator_decides_the_points_and_spares_the_global_one(make):
    state = tg.get_rng_state()
    first, again, other = (
        make(50, generator=tg.Generator().manual_seed(seed))[0].tolist() for seed in (1, 1, 2)
    )
    assert first == again != other
    assert tg.equal(tg.get_rng_state(), state)


@pytest.mark.parametrize(
    ("make", "rule"),
    [
        (circle, lambda x, y: np.hypot(x, y) > 0.6),
        (xor, lambda x, y: x * y < 0),
        (gaussian, lambda x, y: x + y > 0),
        (spiral, lambda x, y: np.cos(np.arctan2(y, x) - 3.5 * np.pi * np.hypot(x, y)) < 0),
    ],
)
def test_without_noise_the_labels_follow_the_rule(make, rule):
    points, labels = make(500, noise=0)
    np.testing.assert_array_equal(rule(*points.numpy().T), labels.numpy())
    assert points.abs().max() <= 1


@every_set
def test_noise_is_a_standard_deviation(make):
    clean, noisy = (
        make(4000, noise, generator=tg.Generator().manual_seed(0))[0] for noise in (0, 0.3)
    )
    assert (noisy - clean).numpy().std() == pytest.approx(0.3, rel=0.05)


@every_set
@pytest.mark.parametrize("bad", [{"n": -1}, {"n": 2.5}, {"noise": -1}, {"noise": float("nan")}])
def test_bad_arguments_are_named(make, bad):
    with pytest.raises(ValueError, match=f"{make.__name__}: {next(iter(bad))} "):
        make(**bad)
