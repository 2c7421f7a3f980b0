"""A weight of 0 leaves its term out, even an infinite one, and the gradients stay finite."""

import math

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F

inf, LOG2, T = math.inf, math.log(2), tg.tensor
MASKED, HALVES, KEEP = [[0, 0, -inf]], [[0.5, 0.5, 0]], [1.0, 1, 0]
PADDED = [[0, 0], [-inf, -inf]]
bce = F.binary_cross_entropy_with_logits

# A function, its float arguments, and its value.
CASES = {
    "probabilities": (F.cross_entropy, [MASKED, HALVES], LOG2),
    "probabilities of pixels": (
        lambda x, p: F.cross_entropy(x[..., None], p[..., None]),
        [MASKED, HALVES],
        LOG2,
    ),
    "a row of no probability": (F.cross_entropy, [PADDED, [[1.0, 0], [0, 0]]], LOG2 / 2),
    "a class of weight 0": (F.cross_entropy, [MASKED, [[0.25, 0.25, 0.5]], KEEP], LOG2 / 2),
    "an absent class of infinite weight": (
        lambda x, p: F.cross_entropy(x, p, T([1, 1, inf])),
        [MASKED, HALVES],
        LOG2,
    ),
    "a label of weight 0": (
        lambda x, w: F.cross_entropy(x, T([0, 2]), w),
        [MASKED * 2, KEEP],
        LOG2,
    ),
    "smoothing over a class of weight 0": (
        lambda x, w: F.cross_entropy(x, T([0]), w, label_smoothing=0.3),
        [MASKED, KEEP],
        0.9 * LOG2,
    ),
    "an ignored row, smoothed": (
        lambda x: F.cross_entropy(x, T([0, -100]), label_smoothing=0.1),
        [PADDED],
        LOG2,
    ),
    "an ignored row, weighted": (
        lambda x, w: F.cross_entropy(x, T([0, -100]), w),
        [PADDED, [2.0, 1]],
        LOG2,
    ),
    "nll_loss": (lambda x, w: F.nll_loss(x, T([0, 2]), w), [[[-1, 0, -inf]] * 2, KEEP], 1),
    "kl_div": (
        lambda x, p: F.kl_div(x.log_softmax(1), p, reduction="sum"),
        [MASKED, [[1.0, 0, 0]]],
        LOG2,
    ),
    "kl_div of logs": (
        lambda x, t: F.kl_div(x.log_softmax(1), t, reduction="sum", log_target=True),
        [MASKED, [[0, -inf, -inf]]],
        LOG2,
    ),
    "distillation": (
        lambda x, t: F.kl_div(x.log_softmax(1), t.softmax(1), reduction="batchmean"),
        [MASKED, MASKED],
        0,
    ),
    "certain logits": (lambda x: bce(x, T([1.0, 0, 1])), [[inf, -inf, 0]], LOG2 / 3),
    "certain logits with pos_weight": (
        lambda x, t, w: bce(x, t, pos_weight=w),
        [[inf, -inf, 0], [1.0, 0, 1], 3.0],
        LOG2,
    ),
    "a pos_weight of 0": (lambda x, w: bce(x, T([1.0]), pos_weight=w), [[-inf], 0.0], 0),
    "an infinite pos_weight": (lambda x: bce(x, T([0.0]), pos_weight=T(inf)), [[0.0]], LOG2),
    "a wrong logit": (lambda x, w: bce(x, tg.ones(1, 3), w), [MASKED, KEEP], 2 * LOG2 / 3),
    "multilabel_soft_margin_loss": (
        lambda x, w: F.multilabel_soft_margin_loss(x, tg.ones(1, 3), w),
        [MASKED, KEEP],
        2 * LOG2 / 3,
    ),
    "multi_margin_loss": (
        lambda x, w: F.multi_margin_loss(x, T([2]), 2, weight=w),
        [MASKED, KEEP],
        0,
    ),
    "mse_loss": (lambda x, y, w: F.mse_loss(x, y, weight=w), [[1.0, 1, 1], [0, 0, inf], KEEP], 1),
    "l1_loss": (lambda x, y, w: F.l1_loss(x, y, weight=w), [[1.0, 1, 1], [0, 0, inf], KEEP], 1),
    "huber_loss": (
        lambda x, y, w: F.huber_loss(x, y, weight=w),
        [[1.0, 1, 1], [0, 0, inf], KEEP],
        1 / 3,
    ),
    "a gap in the target": (
        lambda x: F.l1_loss(x, T([0, 0, math.nan]), weight=T(KEEP)),
        [[1.0, 1, 1]],
        1,
    ),
    "no counts at a rate of 0": (F.poisson_nll_loss, [[-inf], [0.0]], 0),
    "no counts without eps": (lambda x, y: F.poisson_nll_loss(x, y, False, eps=0), [[0.0]] * 2, 0),
    "prelu": (lambda x, slope: F.prelu(x, slope).sum(), [[-inf, 1], [0.0]], 1),
}


@pytest.mark.parametrize("mode", ["eager", "jit", "vmap", "float16"])
@pytest.mark.parametrize("name", CASES)
def test_a_weight_of_zero_beside_an_infinity(name, mode):
    function, values, expected = CASES[name]
    dtype = tg.float16 if mode == "float16" else tg.float32
    arguments = [T(value, dtype=dtype, requires_grad=True) for value in values]
    if mode == "vmap":
        found = tg.func.vmap(function)(*(tg.stack([x, x]) for x in arguments)).mean()
    else:
        found = (tg.jit(function) if mode == "jit" else function)(*arguments)
    assert found.item() == pytest.approx(expected, abs=2 * tg.finfo(dtype).eps)
    for gradient in tg.autograd.grad(found, arguments):
        assert gradient.isfinite().all()


def test_the_gradients_beside_a_masked_class():
    logits, target = T(MASKED, requires_grad=True), T([[1.0, 0, 0]], requires_grad=True)
    F.cross_entropy(logits, target).backward()
    assert logits.grad.tolist() == [[-0.5, 0.5, 0]]
    assert target.grad[0].tolist() == pytest.approx([LOG2, LOG2, 0])


def test_an_infinity_or_a_nan_that_has_weight_shows():
    assert F.cross_entropy(T(MASKED), T([[0.5, 0, 0.5]])) == inf
    assert F.kl_div(T(MASKED), T([[0.5, 0, 0.5]])) == inf
    assert F.cross_entropy(T(MASKED), T([2]), label_smoothing=1.0) == inf
    assert F.cross_entropy(T([[0, 0, math.nan]]), T(HALVES)).isnan()


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("dropout", [F.dropout, F.dropout1d, F.dropout2d])
def test_a_dropped_infinity_is_zero(dropout, inplace):
    tg.manual_seed(0)
    assert set(dropout(tg.full((8, 8, 2), inf), inplace=inplace).flatten().tolist()) == {0, inf}
    assert not dropout(tg.full((8, 8, 2), inf), 1.0, inplace=inplace).any()


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize(("size", "corners", "first"), [(197, True, 0), (245, False, 24)])
def test_interpolation_keeps_the_pixels_beside_an_infinite_one(mode, size, corners, first):
    row = T([1, 2, inf, 4, 5])
    found = F.interpolate(row.expand(1, 1, 2, 5), (2, size), mode=mode, align_corners=corners)
    assert found[0, 0, 0, first::49].tolist() == row.tolist()


@pytest.mark.parametrize("value", [inf, -inf, math.nan])
def test_resize_keeps_an_infinite_pixel_in_its_place(value):
    image = tg.ones(1, 8, 8)
    image[0, 0, 0] = value
    first, *others = tg.transforms.Resize(4)(image).flatten().tolist()
    assert first == pytest.approx(value, nan_ok=True)
    assert others == [1] * 15
