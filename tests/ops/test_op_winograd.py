"""Float32 convolutions with 3x3 filters and many channels have a kernel of their own."""

from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_like as tg
import tinygrad_like.nn.functional as F


def value_and_gradients(convolve, tensors, seed):
    inputs = [x.detach().requires_grad_() for x in tensors]
    y = convolve(*inputs)
    g = tg.randn(y.shape, generator=tg.Generator().manual_seed(seed)).to(y.dtype)
    return [y.detach(), *tg.autograd.grad(y, inputs, g)]


def assert_like_float64(convolve, tensors, seed):
    """On any number of threads."""
    exact = value_and_gradients(convolve, [x.double() for x in tensors], seed)
    threads, runs = tg.get_num_threads(), []
    try:
        for count in (1, 3):
            tg.set_num_threads(count)
            runs.append(value_and_gradients(convolve, tensors, seed))
    finally:
        tg.set_num_threads(threads)
    for one, three, expected in zip(*runs, exact, strict=True):
        assert tg.equal(one, three)
        assert (one - expected).abs().max() <= 2e-6 * expected.abs().max()


@given(
    batch=st.integers(1, 9),
    channels=st.sampled_from([16, 21, 48, 130]),
    filters=st.sampled_from([16, 37, 64, 81]),
    size=st.tuples(st.integers(7, 30), st.integers(7, 30)),
    padding=st.tuples(st.integers(0, 2), st.integers(0, 2)),
    transposed=st.booleans(),
    channels_last=st.booleans(),
    seed=st.integers(0, 99),
)
def test_it_matches_float64_on_any_number_of_threads(
    batch, channels, filters, size, padding, transposed, channels_last, seed
):
    tg.manual_seed(seed)
    x = tg.randn(batch, *size, channels).permute(0, 3, 1, 2)
    weight = tg.randn(*((channels, filters) if transposed else (filters, channels)), 3, 3)
    tensors = [x if channels_last else x.contiguous(), weight, tg.randn(filters)]
    convolve = F.conv_transpose2d if transposed else F.conv2d
    assert_like_float64(partial(convolve, padding=padding), tensors, seed)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("shape", "filters", "layers", "stride", "padding", "dilation"),
    [
        ((2, 17, 6, 8, 7), 19, 3, 1, 1, 1),
        ((1, 7, 4, 25, 24), 16, 3, 1, 0, 1),
        ((5, 48, 7, 6, 6), 65, 3, 2, 2, 1),
        ((3, 16, 9, 6, 7), 21, 2, 1, 1, 3),
        ((2, 16, 5, 9, 8), 16, 1, 1, 0, 1),
    ],
)
def test_volumes_with_any_window_along_the_depth(
    shape, filters, layers, stride, padding, dilation, transposed
):
    tg.manual_seed(0)
    sides = (shape[1], filters) if transposed else (filters, shape[1])
    tensors = [tg.randn(shape), tg.randn(*sides, layers, 3, 3), tg.randn(filters)]
    window = {"stride": (stride, 1, 1), "padding": (padding, 1, 1), "dilation": (dilation, 1, 1)}
    convolve = F.conv_transpose3d if transposed else F.conv3d
    assert_like_float64(partial(convolve, **window), tensors, 0)


def test_a_nan_reaches_only_the_windows_that_hold_it():
    x = tg.ones(4, 16, 12, 12)
    x[1, 3, 5, 6] = tg.nan
    expected = tg.zeros(4, 16, 10, 10, dtype=tg.bool)
    expected[1, :, 3:6, 4:7] = True
    assert tg.equal(F.conv2d(x, tg.ones(16, 16, 3, 3)).isnan(), expected)


def test_an_infinity_keeps_its_sign():
    tg.manual_seed(0)
    x, weight, bias = tg.randn(4, 17, 12, 11), tg.randn(19, 17, 3, 3), tg.randn(19)
    x[1, 3, 5, 6], x[2, 16, 11, 0] = tg.inf, -tg.inf
    exact = F.conv2d(x.double(), weight.double(), bias.double(), padding=1)
    assert tg.allclose(F.conv2d(x, weight, bias, padding=1).double(), exact, atol=1e-4)
    x, weight = x.transpose(0, 1), tg.randn(19, 17, 2, 3, 3)  # The batch as the depth.
    exact = F.conv3d(x.double(), weight.double(), padding=1)
    assert tg.allclose(F.conv3d(x, weight, padding=1).double(), exact, atol=1e-4)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("spoiled", ["input", "weight", "gradient"])
def test_gradients_are_infinite_where_the_plain_sums_are(spoiled, transposed):
    tg.manual_seed(0)
    tensors = {
        "input": tg.rand(4, 17, 12, 11) + 0.5,
        "weight": tg.rand(*((17, 19) if transposed else (19, 17)), 3, 3) - 1.5,
        "gradient": tg.rand(4, 19, *((14, 13) if transposed else (10, 9))) + 0.5,
    }
    tensors[spoiled][3, 16, 1, 2] = tg.inf

    def results(dtype):
        x, weight, g = (t.to(dtype).detach().requires_grad_() for t in tensors.values())
        y = (F.conv_transpose2d if transposed else F.conv2d)(x, weight)
        return [y, *tg.autograd.grad(y, (x, weight), g)]

    exact = results(tg.float64)
    assert sum(t.isinf().any().item() for t in exact) == 2
    for actual, expected in zip(results(tg.float32), exact, strict=True):
        assert tg.allclose(actual.double(), expected)
