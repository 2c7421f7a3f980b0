"""Sorting and selecting take different paths by length, count and the values themselves.

test_op_instruction_sets.py runs this file again for each instruction set.
"""

import numpy as np
import pytest

import tinygrad_like as tg

PATTERNS = {
    "distinct": lambda rng, n: rng.permutation(n) - n // 2,
    "ties": lambda rng, n: rng.integers(-2, 3, n),
    "equal": lambda rng, n: np.ones(n),
    "one outlier": lambda rng, n: rng.permutation(n) == 0,
    "rising": lambda rng, n: np.arange(n),
    "sawtooth": lambda rng, n: -np.arange(n) % 16,
    "zeros": lambda rng, n: rng.choice([0.0, -0.0, 1.0], n),
    "infinities": lambda rng, n: rng.choice([np.inf, -np.inf, 0.5], n),
    "nan": lambda rng, n: rng.choice([np.nan, -np.nan, np.inf, 1e-40, -1e-310, 2], n),
}
SHAPES = [(9, 17), (9, 70), (11, 211), (2, 4097), (1, 40_003)]


def samples(dtype):
    rng = np.random.default_rng(0)
    patterns = list(PATTERNS.values())[: None if dtype.startswith("float") else 6]
    for rows, length in SHAPES:
        for pattern in patterns:
            yield np.stack([pattern(rng, length) for _ in range(rows)]).astype(dtype)
    if dtype.startswith("int"):
        yield rng.choice([np.iinfo(dtype).min, np.iinfo(dtype).max, 0], (3, 500)).astype(dtype)


def stable_order(values, descending=False):
    ranks = np.unique(values, return_inverse=True)[1].reshape(values.shape)  # NaNs are equal
    return np.argsort(-ranks if descending else ranks, kind="stable")


def assert_picked(actual, values, positions):
    np.testing.assert_array_equal(actual.indices.numpy(), positions)
    assert actual.values.numpy().tobytes() == np.take_along_axis(values, positions, 1).tobytes()


every_dtype = pytest.mark.parametrize(
    "dtype", ["float32", "float64", "int32", "int64", "uint8", "int8", "int16"]
)


@every_dtype
@pytest.mark.parametrize("largest", [False, True])
def test_topk_is_the_start_of_a_stable_sort(dtype, largest):
    for values in samples(dtype):
        order, length = stable_order(values, largest), values.shape[1]
        for k in (1, 3, length // 3, length):
            assert_picked(tg.tensor(values).topk(k, largest=largest), values, order[:, :k])


@every_dtype
def test_kthvalue_and_median_pick_as_a_stable_sort_would(dtype):
    for values in samples(dtype):
        x, order, length = tg.tensor(values), stable_order(values), values.shape[1]
        for k in (1, 2, length // 3, length):
            assert_picked(x.kthvalue(k, keepdim=True), values, order[:, k - 1 : k])
        has_nan = np.isnan(values).any(1, keepdims=True)
        middle = np.where(has_nan, order[:, -1:], order[:, [(length - 1) // 2]])
        assert_picked(x.median(1, keepdim=True), values, middle)
        np.testing.assert_array_equal(x[0].median().numpy(), values[0, middle[0, 0]])


@every_dtype
def test_unique_gives_the_first_of_equal_values(dtype):
    for values in samples(dtype):
        ordered = np.sort(values.ravel(), kind="stable")
        expected = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
        if not np.isnan(expected).any():  # some processors take subnormals for zeros
            assert tg.tensor(values).unique().numpy().tobytes() == expected.tobytes()


def test_unique_keeps_every_nan():
    found = tg.tensor([2, tg.nan, 1, 2] * 100).unique()
    assert found[:2].tolist() == [1, 2]
    assert found[2:].isnan().tolist() == [True] * 100
