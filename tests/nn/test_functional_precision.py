"""Composites compute in float32, and no step on the way leaves the range before the answer does."""

import inspect
import math

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like.nn.functional import (
    activations,
    classification_losses,
    dropouts,
    margin_losses,
    regression_losses,
)

T = tg.tensor
LABELS = T([0, 3, 1, 2, 3, 0])
SIGNS = T([1, -1, -1, 1, -1, 1])

# Each takes two tensors of shape (6, 4) at the magnitude under test, and probabilities.
LOSSES = {
    "mse_loss": lambda x, y, p: F.mse_loss(x, y),
    "mse_loss weighted": lambda x, y, p: F.mse_loss(x, y, weight=p),
    "mse_loss sum": lambda x, y, p: F.mse_loss(x, y, reduction="sum"),
    "l1_loss": lambda x, y, p: F.l1_loss(x, y),
    "huber_loss": lambda x, y, p: F.huber_loss(x, y, delta=100, weight=p),
    "smooth_l1_loss": lambda x, y, p: F.smooth_l1_loss(x, y, beta=1e-3),
    "gaussian_nll_loss": lambda x, y, p: F.gaussian_nll_loss(x, y, var=x.abs(), full=True),
    "poisson_nll_loss": lambda x, y, p: F.poisson_nll_loss(x.abs(), y.abs(), False, True),
    "cross_entropy": lambda x, y, p: F.cross_entropy(x, LABELS),
    "cross_entropy weighted": lambda x, y, p: F.cross_entropy(x, LABELS, p[0]),
    "cross_entropy smoothed": lambda x, y, p: F.cross_entropy(x, LABELS, label_smoothing=0.1),
    "cross_entropy soft": lambda x, y, p: F.cross_entropy(x, p),
    "nll_loss": lambda x, y, p: F.nll_loss(x, LABELS, p[0] * 4),
    "kl_div": lambda x, y, p: F.kl_div(x, p, reduction="batchmean"),
    "kl_div of logs": lambda x, y, p: F.kl_div(x, -p, log_target=True),
    "binary_cross_entropy": lambda x, y, p: F.binary_cross_entropy(p, p.flip(0), x.abs()),
    "binary_cross_entropy_with_logits": lambda x, y, p: F.binary_cross_entropy_with_logits(
        x, p, pos_weight=p[0]
    ),
    "soft_margin_loss": lambda x, y, p: F.soft_margin_loss(x, y.sign()),
    "multilabel_soft_margin_loss": lambda x, y, p: F.multilabel_soft_margin_loss(x, p),
    "hinge_embedding_loss": lambda x, y, p: F.hinge_embedding_loss(x, y.sign()),
    "cosine_embedding_loss": lambda x, y, p: F.cosine_embedding_loss(x, y, SIGNS),
    "margin_ranking_loss": lambda x, y, p: F.margin_ranking_loss(x, y, y.sign(), 0.1),
    "triplet_margin_loss": lambda x, y, p: F.triplet_margin_loss(x, y, y.flip(0)),
    "multi_margin_loss": lambda x, y, p: F.multi_margin_loss(x, LABELS, 2, weight=p[0]),
    "multilabel_margin_loss": lambda x, y, p: F.multilabel_margin_loss(x, (p * 4).long() - 1),
}
LAYERS = {
    name: lambda x, y, p, name=name: getattr(F, name)(x)
    for name in [*activations.__all__, *dropouts.__all__]
    if name not in ("relu_", "prelu", "threshold", "dropout3d")
} | {
    "prelu": lambda x, y, p: F.prelu(x, p[0]),
    "dropout3d": lambda x, y, p: F.dropout3d(x.view(6, 1, 2, 2)),
    "dropout in place": lambda x, y, p: F.dropout(x.clone(), 0.3, inplace=True),
    "embedding": lambda x, y, p: F.embedding(LABELS, x.detach().clone(), max_norm=1e-3),
    "bilinear": lambda x, y, p: F.interpolate(x[None, None], (7, 9), mode="bilinear"),
    "bicubic": lambda x, y, p: F.interpolate(x[None, None], (7, 9), mode="bicubic"),
    "area": lambda x, y, p: F.interpolate(x[None, None], (4, 3), mode="area"),
    "Normalize": lambda x, y, p: tg.transforms.Normalize(0.1307, 0.3081)(x[None]),
}
CASES = LOSSES | LAYERS


def operands(dtype, scale):
    tg.manual_seed(0)
    x, y = (scale * (2 * tg.rand(2, 6, 4) - 1)).unbind()
    return [value.to(dtype) for value in (x, y, tg.rand(6, 4))]


def test_every_loss_has_a_case():
    modules = (classification_losses, margin_losses, regression_losses)
    assert {name for module in modules for name in module.__all__} <= set(LOSSES)


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16])
@pytest.mark.parametrize("name", CASES)
def test_a_16_bit_result_is_the_rounded_float32_result(name, dtype):
    for scale in (1e-4, 1, 300, 6e4):
        narrow = operands(dtype, scale)
        tg.manual_seed(1)
        found = CASES[name](*narrow)
        tg.manual_seed(1)
        expected = CASES[name](*(x.float() for x in narrow)).to(dtype)
        assert found.dtype == dtype
        assert found.tolist() == expected.tolist(), scale


@pytest.mark.parametrize("name", LOSSES)
def test_a_16_bit_losss_gradient_is_the_rounded_float32_gradient(name):
    x, y, p = operands(tg.float16, 300)
    found, expected = (
        tg.func.grad(LOSSES[name])(x.to(dtype), y.to(dtype), p.to(dtype)).half()
        for dtype in (tg.float16, tg.float32)
    )
    assert tg.allclose(found, expected, rtol=2e-3, atol=1e-3 * expected.abs().max().item())


@pytest.mark.parametrize("name", LOSSES)
def test_losses_stay_in_float32_under_autocast(name):
    with tg.autocast("cpu"):
        assert LOSSES[name](*operands(tg.bfloat16, 1)).dtype == tg.float32


@pytest.mark.parametrize("softmax", [F.softmax, F.log_softmax, F.softmin, F.gumbel_softmax])
def test_every_softmax_stays_in_float32_under_autocast_alone(softmax):
    logits = operands(tg.bfloat16, 1)[0]
    assert softmax(logits, dim=-1).dtype == tg.bfloat16
    with tg.autocast("cpu"):
        assert softmax(logits, dim=-1).dtype == tg.float32


@pytest.mark.parametrize("scale", [1e-30, 1e-20, 1e20, 1e30, 3e37])
@pytest.mark.parametrize("name", LOSSES)
def test_float32_losses_agree_with_float64_at_any_magnitude(name, scale):
    narrow = operands(tg.float32, scale)
    expected = LOSSES[name](*(x.double() for x in narrow)).float().item()
    assert LOSSES[name](*narrow).item() == pytest.approx(expected, rel=1e-5, abs=1e-37)


def test_mixed_dtypes_promote_as_in_arithmetic():
    x, y, _ = operands(tg.float16, 1)
    assert F.l1_loss(x, y.float()).dtype == tg.float32
    assert F.l1_loss(x, y.double()).dtype == tg.float64
    assert F.l1_loss(x, y, weight=T(2.0)).dtype == tg.float16
    assert "weight" in inspect.signature(F.l1_loss).parameters


def test_large_scores_do_not_round_the_margin_away():
    scores, rows = tg.full((1, 2), 1e10), T([[1e10, 0.0]])
    assert F.multi_margin_loss(scores, T([0])) == 0.5
    assert F.multilabel_margin_loss(scores, T([[0, -1]])) == 0.5
    assert F.triplet_margin_loss(0 * rows, rows, -rows) == 1


def test_large_logits_do_not_round_gumbel_noise_away():
    tg.manual_seed(0)
    share = F.gumbel_softmax(tg.full((400, 2), 1e38), tau=0.1, hard=True).mean(0)
    assert share.tolist() == pytest.approx([0.5, 0.5], abs=0.1)


def test_bytes_are_interpolated_to_bytes():
    edge = T([[[[0, 0, 255, 255]]]], dtype=tg.uint8)
    smooth, sharp = (F.interpolate(edge, (1, 8), mode=mode) for mode in ("bilinear", "bicubic"))
    assert smooth.dtype == sharp.dtype == tg.uint8
    assert smooth.flatten().tolist() == [0, 0, 0, 64, 191, 255, 255, 255]
    assert sharp.flatten().tolist() == [0, 0, 0, 58, 197, 255, 255, 255]
    with pytest.raises(tg.DTypeError, match=r"int64 input; convert with \.float"):
        F.interpolate(edge.long(), 2, mode="bilinear")


@pytest.mark.parametrize("value", [3e38, math.inf])
def test_interpolation_between_extreme_pixels(value):
    found = F.interpolate(T([[[value, value, 0, 0]]]), 8, mode="linear").flatten()
    assert found.tolist() == pytest.approx([value] * 3 + [0.75 * value, value / 4, 0, 0, 0])


def test_one_large_error_does_not_overflow_a_float16_mean():
    errors = T([400.0, 0, 0, 0]).half()
    assert F.mse_loss(errors, 0 * errors) == 40_000
    assert F.huber_loss(errors, 0 * errors, delta=500) == 20_000
