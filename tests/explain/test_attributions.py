"""Saliency and integrated gradients, against values worked out by hand."""

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like import nn
from tinygrad_like.explain import integrated_gradients, lime_table, saliency

W = tg.tensor([[1.0, -2.0, 0.0], [3.0, 0.5, -1.0]])
X = tg.tensor([[1.0, -2.0, 3.0], [2.0, 1.0, 0.0]])  # the largest outputs are 0, then 1
BOTH = [saliency, integrated_gradients]


def linear(x):
    return x @ W.T


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


@pytest.mark.parametrize(
    ("target", "rows"),
    [(None, [0, 1]), (1, [1, 1]), ([1, 0], [1, 0]), (tg.tensor([0, 0]), [0, 0])],
)
def test_a_linear_model_is_explained_by_its_weights(target, rows):
    assert tg.equal(saliency(linear, X, target), W[rows].abs())
    assert tg.allclose(integrated_gradients(linear, X, target), W[rows] * X)


def test_a_product_is_shared_equally_from_the_baseline():
    shares = integrated_gradients(lambda x: x.prod(1), [[3.0, 5.0]], baseline=[1.0, 1.0])
    assert shares[0].tolist() == pytest.approx([2 * 3, 4 * 2])  # change times mean slope


@pytest.mark.parametrize("batch_size", [7, 256])
def test_an_images_shares_add_up_to_the_change_in_output(batch_size):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(64, 5))
    images, baseline = tg.randn(3, 3, 6, 6), tg.randn(3, 6, 6)
    shares = integrated_gradients(model, images, 2, baseline=baseline, batch_size=batch_size)
    assert shares.shape == images.shape
    change = (model(images) - model(baseline[None]))[:, 2]
    assert tg.allclose(shares.sum((1, 2, 3)), change, atol=1e-3)


@pytest.mark.parametrize("method", [*BOTH, lambda model, x: lime_table(model, x[0], x).weights])
def test_the_model_and_the_inputs_are_left_as_they_were(method):
    layers = [nn.ReLU(inplace=True), nn.BatchNorm1d(3), nn.Dropout(), nn.Linear(3, 2).eval()]
    model, x = nn.Sequential(*layers), X.clone()
    result = method(model, x)
    assert [layer.training for layer in model] == [True, True, True, False]
    assert model[1].running_mean.tolist() == [0, 0, 0]
    assert all(p.grad is None for p in model.parameters())
    assert tg.equal(x, X)
    assert not result.requires_grad
    tg.manual_seed(0)
    nn.Linear(3, 2)
    assert tg.equal(result, method(model.eval(), x))


@pytest.mark.parametrize("method", BOTH)
def test_any_grad_mode_and_the_jit_give_the_same(method):
    expected = method(linear, X)
    with tg.no_grad():
        assert tg.equal(method(linear, X), expected)
    assert tg.allclose(method(tg.jit(linear), X), expected)


@pytest.mark.parametrize("method", BOTH)
@pytest.mark.parametrize("form", [tg.Tensor.tolist, np.asarray, tg.Tensor.long])
def test_lists_arrays_and_integers_are_inputs(method, form):
    assert tg.allclose(method(linear, form(X)).float(), method(linear, X))


@pytest.mark.parametrize("method", BOTH)
@pytest.mark.parametrize(
    ("model", "inputs", "target", "message"),
    [
        (linear, X[0], None, r"pass x\[None\]"),
        (linear, X[:0], None, "one or more"),
        (linear, [[1, np.nan, 2]], None, r"missing or infinite value at index \[0, 1\]"),
        (linear, [["a", "b", "c"]], None, "column 0 of inputs holds text, such as 'a'"),
        (linear, X, 2, "target 2 is not among"),
        (linear, X, -1, "target -1 is not among"),
        (linear, X, [0, 1, 0], "one class, or 2"),
        (lambda x: x.sum(), X, None, r"returned \(\)"),
        (lambda x: linear(x).detach(), X, None, "no gradient"),
    ],
)
def test_bad_input_is_named(method, model, inputs, target, message):
    with pytest.raises(ValueError, match=message):
        method(model, inputs, target)


def test_bad_options_are_named():
    with pytest.raises(ValueError, match="steps must be"):
        integrated_gradients(linear, X, steps=0)
    with pytest.raises(ValueError, match=r"baseline has shape \(2,\)"):
        integrated_gradients(linear, X, baseline=[0, 0])


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16])
def test_16_bit_gradients_are_integrated_in_float32(dtype):
    inputs = tg.tensor([[2.0, -4.0]], dtype=dtype)
    shares = tg.explain.integrated_gradients(lambda x: 768 * x.sum(1), inputs, steps=1000)
    assert shares.dtype == dtype
    assert shares.tolist() == [[1536, -3072]]
