"""Ops that go through a long operand a piece at a time, against NumPy."""

import numpy as np
import pytest

import tinygrad_like as tg
from ops import layouts
from ops.harness import to_numpy
from ops.peak import MEGABYTE, peak_of
from ops.record import ALL

LONG, LONGER = 2**17 + 3, 2**19 + 3  # From here argmax, and the ranks, work in pieces.


def draw(shape, dtype, high=200):
    values = np.random.default_rng(0).integers(0, high, shape)
    if dtype == "bool":
        return values > high - 2
    return values.astype(np.float64) if "float" in dtype else values


@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize("shape", [(LONG,), (2, LONG), (LONG, 2), (131, 1103), (3, 70, 5, 41)])
def test_the_first_extreme_in_any_layout(shape, dtype):
    values = np.where(draw(shape, "int64", 20_000) < 2, draw(shape, dtype), dtype != "bool" and 1)
    if "float" in dtype and len(shape) == 2:
        values.reshape(-1)[[99_999, 120_000]] = np.nan
    for layout in (layouts.contiguous, layouts.fortran, layouts.channels_last, layouts.cropped):
        x = layout(values, dtype)
        for dim in (None, int(np.argmax(shape))):
            assert np.array_equal(x.argmax(dim).numpy(), values.argmax(dim)), layout.__name__
            assert np.array_equal(x.argmin(dim).numpy(), values.argmin(dim)), layout.__name__


def test_a_position_among_all_elements_under_vmap_and_jit():
    x = tg.tensor(draw((4, 5, 6), "float32")).mT
    assert tg.func.vmap(tg.argmax)(x).tolist() == [int(sample.argmax()) for sample in x]
    x[-1, -1, -1] = 999
    with pytest.raises(IndexError):
        tg.jit(lambda x: tg.ones(10).index_select(0, x.argmax()))(x)


def lines(dtype):
    """Values with many ties or none, in order, and in orders that mislead a sample."""
    rng, places = np.random.default_rng(0), np.arange(LONGER)
    yield from (draw(LONGER, dtype), draw(LONGER, dtype, 2), draw(LONGER, dtype, 1), places % 256)
    if "float" in dtype:
        yield from (rng.normal(size=LONGER), np.where(places % 9, places / 8, np.nan))
    if dtype == "float64":  # Small wherever the kernel takes its sample.
        golden = np.arange(LONGER // 256, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        values = rng.random(LONGER)
        values[256 * np.arange(len(golden)) + (golden >> np.uint64(56)).astype(int)] -= 1
        yield values


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float16", "float32", "float64"])
def test_ranks_agree_with_a_stable_sort(dtype):
    for values in lines(dtype):
        x = layouts.gapped(values, dtype)
        for largest in (True, False):
            order = x.sort(descending=largest).indices
            for k in (1, 5, 2000):
                found = x.topk(k, largest=largest)
                assert tg.equal(found.indices, order[:k])
                assert np.array_equal(to_numpy(found.values), to_numpy(x[order[:k]]), True)
        for k in (1, 77, LONGER // 2, LONGER - 3, LONGER):
            assert x.kthvalue(k).indices == order[k - 1]


@pytest.mark.parametrize("shape", [(2**21 + 3,), (3, 700_001), (700_001, 3), (2100, 1, 1025)])
def test_counts_and_truth(shape):
    values = (draw(shape, "int64", 3000) > 0).astype(np.uint8)
    x, y = tg.tensor(values), tg.tensor(1 - values).half()
    for dim in (None, 0, -1):
        assert np.array_equal(x.count_nonzero(dim).numpy(), np.count_nonzero(values, dim))
        assert np.array_equal(x.all(dim).numpy(), values.all(dim))
        assert np.array_equal(y.any(dim).numpy(), ~values.all(dim))
    counts = np.bincount(values.ravel())
    assert x.flatten().bincount().tolist() == counts.tolist()
    assert x.float().histc(2).tolist() == counts.tolist()
    assert tg.dot(x.flatten().int(), x.flatten().int()) == counts[1]


@pytest.mark.parametrize("dtype", [tg.uint8, tg.float16], ids=str)
def test_one_unequal_element_is_found(dtype):
    x = tg.ones(2**21 + 3, dtype=dtype)
    assert tg.equal(x, x.clone()) and tg.allclose(x, x.clone()) and x.allclose(1)
    for place in (0, 2**20, 2**20 + 1, -1):
        y = x.clone()
        y[place] = 2
        assert not tg.equal(x, y) and not tg.allclose(x, y) and tg.allclose(x, y, atol=1)


def test_weighted_counts_have_a_gradient():
    x = tg.arange(2**20 + 2) % 3
    weights = tg.ones(len(x), requires_grad=True)
    (x.bincount(weights) * tg.arange(3)).sum().backward()
    assert tg.equal(weights.grad, x.float())


SMALL_RESULTS = {
    "argmax": lambda x: x.argmax(),
    "argmin, transposed": lambda x: x.mT.argmin(),
    "argmax, cropped": lambda x: x[:, 1:].argmax(),
    "max of long rows": lambda x: x.view(1, -1).max(1),
    "min of long columns": lambda x: x.view(-1, 1).min(0),
    "topk": lambda x: x.view(-1).topk(5),
    "median": lambda x: x.median(),
    "equal": lambda x: x.equal(x),
    "allclose": lambda x: x.allclose(x, equal_nan=True),
}


@pytest.mark.parametrize("dtype", [tg.bool, tg.uint8, tg.int32, tg.float16, tg.bfloat16], ids=str)
def test_a_small_result_takes_little_memory(dtype):
    x = (tg.arange(2048) % 200).to(dtype).repeat(3072, 1)
    peaks = {name: peak_of(lambda f=f: f(x))[1] for name, f in SMALL_RESULTS.items()}
    assert peaks.pop("allclose") < 4 * MEGABYTE and max(peaks.values()) < MEGABYTE, peaks
