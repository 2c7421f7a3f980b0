"""Losses at their edges, and on bad input."""

import math

import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn

REDUCTIONS = ["mean", "sum", "none"]
LABEL_LOSSES = {
    "fused": F.cross_entropy,
    "weighted": lambda x, y, **kw: F.cross_entropy(x, y, tg.ones(5), **kw),
    "smoothed": lambda x, y, **kw: F.cross_entropy(x, y, label_smoothing=0.1, **kw),
    "images": lambda x, y, **kw: F.cross_entropy(x.unsqueeze(-1), y.unsqueeze(-1), **kw),
    "nll": F.nll_loss,
}
each_label_loss = pytest.mark.parametrize("loss", LABEL_LOSSES.values(), ids=LABEL_LOSSES)


def test_binary_cross_entropy_of_certainty():
    p = tg.tensor([0.0, 1.0], requires_grad=True)
    for target, expected in (([0.0, 1.0], [0, 0]), ([1.0, 0.0], [100, 100])):
        losses = F.binary_cross_entropy(p, tg.tensor(target), reduction="none")
        assert losses.tolist() == expected
        assert tg.autograd.grad(losses.sum(), p)[0].isfinite().all()


@pytest.mark.parametrize("pos_weight", [None, tg.tensor(3.0)])
def test_binary_cross_entropy_with_extreme_logits(pos_weight):
    logits = tg.tensor([0.0, -100.0, 200.0], requires_grad=True)
    losses = nn.BCEWithLogitsLoss(reduction="none", pos_weight=pos_weight)(logits, tg.zeros(3))
    losses.sum().backward()
    assert losses.tolist() == pytest.approx([math.log(2), 0, 200])
    assert logits.grad.tolist() == pytest.approx([0.5, 0, 1])


@pytest.mark.parametrize("bad", [-0.1, 1.5, math.nan])
def test_binary_cross_entropy_takes_only_probabilities(bad):
    with pytest.raises(ValueError, match=r"input must lie in .* binary_cross_entropy_with_logits"):
        F.binary_cross_entropy(tg.tensor([0.5, bad]), tg.ones(2))
    with pytest.raises(ValueError, match="target must lie in"):
        F.binary_cross_entropy(tg.ones(2), tg.tensor([0.5, bad]))


@each_label_loss
def test_the_mean_over_only_ignored_labels_is_zero(loss):
    logits = tg.randn(3, 5, requires_grad=True)
    value = loss(logits, tg.tensor([-100] * 3))
    value.backward()
    assert value.item() == 0
    assert logits.grad.tolist() == [[0] * 5] * 3


@each_label_loss
@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("label", [5, -4])
def test_a_label_out_of_range_is_named(loss, reduction, label):
    with pytest.raises(IndexError, match=str(label)):
        loss(tg.zeros(2, 5), tg.tensor([0, label]), reduction=reduction)


@pytest.mark.parametrize("label", [7, -4, -100])
def test_hinge_losses_name_a_label_out_of_range(label):
    with pytest.raises(IndexError, match=str(label)):
        F.multi_margin_loss(tg.zeros(2, 5), tg.tensor([0, label]))
    with pytest.raises(IndexError, match=str(label)):
        F.multilabel_margin_loss(tg.zeros(1, 2), tg.tensor([[0, label]]))


@each_label_loss
@pytest.mark.parametrize("dtype", [tg.uint8, tg.int32])
def test_labels_may_be_any_integers(loss, dtype):
    logits, labels = tg.randn(3, 5), tg.tensor([4, 0, 2])
    assert tg.equal(loss(logits, labels.to(dtype)), loss(logits, labels))


@each_label_loss
def test_the_mean_of_a_large_float16_batch_does_not_overflow(loss):
    logits, labels = tg.full((70_000, 5), -1.5).half(), tg.zeros(70_000).long()
    assert loss(logits, labels).item() == pytest.approx(loss(logits[:1], labels[:1]).item())


@each_label_loss
def test_bad_labels_are_explained(loss):
    with pytest.raises(tg.DTypeError, match=r"long\(\)"):
        loss(tg.zeros(2, 5), tg.zeros(2))
    with pytest.raises(tg.ShapeError, match=r"\(2, 5.*\(3,"):
        loss(tg.zeros(2, 5), tg.tensor([0, 1, 2]))
    with pytest.raises(tg.ShapeError, match=r"got \(2, 1"):
        loss(tg.zeros(2, 5), tg.tensor([[0], [1]]))
    with pytest.raises(ValueError, match="average"):
        loss(tg.zeros(2, 5), tg.tensor([0, 1]), reduction="average")


@pytest.mark.parametrize(
    "loss",
    [
        *(F.mse_loss, F.l1_loss, F.huber_loss, F.smooth_l1_loss, F.poisson_nll_loss, F.kl_div),
        *(F.binary_cross_entropy, F.binary_cross_entropy_with_logits, F.soft_margin_loss),
        *(F.multilabel_soft_margin_loss, F.hinge_embedding_loss, F.multilabel_margin_loss),
        lambda a, b: F.gaussian_nll_loss(a, b, 1.0),
        lambda a, b: F.margin_ranking_loss(a, a, b),
        lambda a, b: F.margin_ranking_loss(a, b, a),
        lambda a, b: F.cosine_embedding_loss(a, b, b),
        lambda a, b: F.triplet_margin_loss(a, a, b),
    ],
)
def test_elementwise_losses_never_broadcast(loss):
    with pytest.raises(tg.ShapeError, match=r"\(4, 1\).*\(4,\)"):
        loss(tg.ones(4, 1), tg.ones(4))


def test_cross_entropy_of_huge_and_hidden_logits():
    logits = tg.tensor([[1e4, -1e4, -math.inf]], requires_grad=True)
    for weight in (None, tg.ones(3)):
        value = F.cross_entropy(logits, tg.tensor([1]), weight)
        assert value.item() == 2e4
        assert tg.autograd.grad(value, logits)[0].tolist() == [[1, -1, 0]]


def test_differences_of_bytes_do_not_wrap_around():
    dark, light = tg.tensor([10], dtype=tg.uint8), tg.tensor([210], dtype=tg.uint8)
    assert [F.l1_loss(dark, light).item(), F.mse_loss(dark, light).item()] == [200, 40_000]


def test_class_weights_are_buffers():
    loss = nn.CrossEntropyLoss(tg.ones(3)).double()
    assert loss.state_dict()["weight"].dtype == tg.float64
    assert not list(loss.parameters())


X = tg.full((4, 3), 0.5)
LABELS = tg.tensor([0, 1, 2, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.MSELoss(reduction="batchmean"), "MSELoss: reduction"),
        (lambda: F.mse_loss(X, X, reduction="avg"), "got 'avg'"),
        (lambda: F.huber_loss(X, X, delta=0), "delta must be positive"),
        (lambda: F.smooth_l1_loss(X, X, beta=-1), "beta must be positive"),
        (lambda: F.cross_entropy(X, LABELS, tg.ones(4)), r"weight must have shape \(3,\)"),
        (lambda: F.cross_entropy(X, LABELS, label_smoothing=2), "label_smoothing"),
        (lambda: F.cross_entropy(X, X, ignore_index=0), "ignore_index needs labels"),
        (lambda: F.binary_cross_entropy(X[0], X[0], X), "does not broadcast"),
        (lambda: F.binary_cross_entropy_with_logits(X, X, pos_weight=X[:, 0]), "pos_weight of"),
        (lambda: F.gaussian_nll_loss(X, X, -X), "negative"),
        (lambda: F.gaussian_nll_loss(X, X, X[0]), "var must have"),
        (lambda: F.hinge_embedding_loss(X, X * 0), "only 1 and -1"),
        (lambda: F.cosine_embedding_loss(X, X, LABELS), "only 1 and -1"),
        (lambda: F.multi_margin_loss(X, LABELS, p=3), "p must be"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
