"""Gradient clipping."""

import math

import pytest

import tinygrad_like as tg
from tinygrad_like.nn.utils import clip_grad_norm_, clip_grad_value_


def with_grads(*grads):
    params = [tg.zeros(len(grad), requires_grad=True) for grad in grads]
    for p, grad in zip(params, grads, strict=True):
        p.grad = tg.tensor(grad, dtype=tg.float32)
    return params


@pytest.mark.parametrize(("norm_type", "norm"), [(2, 5), (1, 7), ("inf", 4), (3, 91 ** (1 / 3))])
def test_all_gradients_shrink_by_one_factor(norm_type, norm):
    a, b = with_grads([3, 0], [-4])
    assert clip_grad_norm_(iter([a, b]), 2, norm_type).item() == pytest.approx(norm)
    assert a.grad.tolist() + b.grad.tolist() == pytest.approx([6 / norm, 0, -8 / norm], rel=1e-5)


@pytest.mark.parametrize("max_norm", [5.1, math.inf])
def test_small_gradients_are_untouched(max_norm):
    (p,) = with_grads([3, 4])
    assert clip_grad_norm_(p, max_norm).item() == 5
    assert p.grad.tolist() == [3, 4]


def test_a_parameter_listed_twice_counts_once():
    (p,) = with_grads([3, 4])
    assert clip_grad_norm_([p, p], 1).item() == 5
    assert p.grad.tolist() == pytest.approx([0.6, 0.8], rel=1e-5)


def test_parameters_without_gradients_are_skipped():
    bare = tg.ones(2, requires_grad=True)
    assert clip_grad_norm_([bare], 1).item() == 0
    clip_grad_value_([bare], 1)
    assert bare.grad is None


@pytest.mark.parametrize("bad", [math.inf, math.nan])
@pytest.mark.parametrize("norm_type", [2, "inf"])
def test_a_non_finite_norm_can_raise(bad, norm_type):
    a, b = with_grads([3], [bad, 1])
    with pytest.raises(RuntimeError, match="non-finite"):
        clip_grad_norm_([a, b], 1, norm_type, error_if_nonfinite=True)
    assert a.grad.tolist() == [3]


def test_values_are_clamped():
    a, b = with_grads([3, 0.5], [-4])
    clip_grad_value_([a, b], 1)
    assert (a.grad.tolist(), b.grad.tolist()) == ([1, 0.5], [-1])


@pytest.mark.parametrize("clip", [clip_grad_norm_, clip_grad_value_])
def test_bad_input(clip):
    with pytest.raises(ValueError, match="at least 0, got -1"):
        clip(with_grads([1]), -1)
    with pytest.raises(TypeError, match="needs tensors, got str"):
        clip(["weight"], 1)
    with pytest.warns(UserWarning, match="used-up generator"):
        clip(iter([]), 1)
