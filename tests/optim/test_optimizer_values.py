"""Results that are known without another framework."""

import math
import sys

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like import optim
from tinygrad_like.optim.muon import orthogonalize


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("SGD", {}, 1 - 0.1 * 2 * 2),
        ("SGD", {"momentum": 0.5}, 1 - 0.1 * (2 + 3)),
        ("SGD", {"momentum": 0.5, "nesterov": True}, 1 - 0.1 * (3 + 3.5)),
        ("Adam", {}, 1 - 0.1 * 2),
        ("Adam", {"maximize": True}, 1 + 0.1 * 2),
        ("AdamW", {"weight_decay": 0.5}, (0.95 - 0.1) * 0.95 - 0.1),
        ("RMSprop", {"alpha": 0.75}, 1 - 0.1 * (2 + 2 / math.sqrt(1.75))),
        ("Adagrad", {}, 1 - 0.1 * (1 + 1 / math.sqrt(2))),
        ("Adadelta", {"rho": 0.5, "eps": 2}, 1 - 0.1 * (math.sqrt(2) + 2 * math.sqrt(3 / 5))),
    ],
)
def test_two_steps_from_one_with_a_gradient_of_two(name, options, expected):
    p = tg.ones(19, requires_grad=True)
    p.grad = tg.full((19,), 2.0)
    optimizer = getattr(optim, name)([p], lr=0.1, **options)
    optimizer.step()
    optimizer.step()
    assert p.tolist() == pytest.approx([expected] * 19, rel=1e-6)
    assert p.grad.tolist() == [2] * 19


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_parameters_keep_their_dtype(dtype):
    dtype = getattr(tg, dtype)
    p = tg.ones(5, dtype=dtype, requires_grad=True)
    p.grad = tg.ones(5, dtype=dtype)
    optimizer = optim.Adam([p], lr=0.25)
    optimizer.step()
    assert p.tolist() == [0.75] * 5
    assert p.dtype == dtype


@pytest.mark.parametrize("wrap", [lambda step: step, tg.jit], ids=["eager", "jit"])
def test_adam_remembers_a_small_float16_gradient(wrap):
    p = tg.zeros(1, dtype=tg.float16, requires_grad=True)
    step = wrap(optim.Adam([p]).step)
    for gradient in (1e-3, 0):
        p.grad = tg.full_like(p, gradient)
        step()
    assert p.item() == pytest.approx(-0.00167, rel=2e-3)


@pytest.mark.parametrize("size", [1e20, 1e-25])
@pytest.mark.parametrize("name", ["Adam", "AdamW", "RMSprop", "Adadelta", "Muon"])
def test_a_gradient_whose_square_is_beyond_float32(name, size):
    def after_two_steps(dtype):
        p = tg.zeros(2, 2, dtype=dtype, requires_grad=True)
        p.grad = tg.tensor([[0.3, -0.25], [0.125, 0.4]], dtype=dtype) * size
        optimizer = getattr(optim, name)([p])
        optimizer.step()
        optimizer.step()
        return p.tolist()

    np.testing.assert_allclose(after_two_steps(tg.float32), after_two_steps(tg.float64), rtol=1e-4)


def test_adam_state_never_turns_subnormal():
    # Arithmetic on subnormals is about a hundred times slower, so they would show as step time.
    p = tg.ones(37, requires_grad=True)
    optimizer = optim.Adam([p])
    p.grad = tg.full((37,), 0.01)
    optimizer.step()
    p.grad.zero_()
    for _ in range(2000):
        optimizer.step()
        for key in ("exp_avg", "exp_avg_sq"):
            values = np.array(optimizer.state[p][key].tolist())
            assert np.all((values == 0) | (values >= np.finfo(np.float32).smallest_normal))
    assert optimizer.state[p]["exp_avg"].tolist() == [0] * 37
    assert sys.float_info.min / 4 * 4 == sys.float_info.min  # Python's own subnormals still work


def test_centered_rmsprop_stays_finite_under_a_steady_gradient():
    p = tg.zeros(100, requires_grad=True)
    p.grad = tg.linspace(0.1, 3, 100)
    optimizer = optim.RMSprop([p], alpha=0.5, centered=True)
    for _ in range(60):
        optimizer.step()
    assert np.isfinite(p.tolist()).all()


@pytest.mark.parametrize("shape", [(6, 17), (17, 6)])
def test_orthogonalize_approaches_the_polar_factor(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    exact = orthogonalize(tg.tensor(matrix), (15 / 8, -10 / 8, 3 / 8), 12, 1e-7)
    np.testing.assert_allclose(exact.numpy(), u @ vt, atol=1e-12)


def test_muon_with_a_zero_gradient_only_decays():
    p = tg.ones(2, 3, requires_grad=True)
    p.grad = tg.zeros(2, 3)
    optim.Muon([p], lr=0.5, weight_decay=0.5).step()
    assert p.tolist() == [[0.75] * 3] * 2


def minimize(loss_of, start, dtype=tg.float64, **options):
    x = tg.tensor(start, dtype=dtype, requires_grad=True)
    optimizer = optim.LBFGS([x], **options)
    calls = []

    def closure():
        optimizer.zero_grad()
        calls.append(loss_of(x))
        calls[-1].backward()
        return calls[-1]

    assert optimizer.step(closure) is calls[0]
    assert optimizer.state[x]["func_evals"] == len(calls)
    return x.tolist(), len(calls)


def rosenbrock(x):
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


def test_lbfgs_solves_rosenbrock():
    options = {"max_iter": 100, "tolerance_change": 1e-14, "line_search_fn": "strong_wolfe"}
    x, _ = minimize(rosenbrock, [-1.2, 1], **options)
    assert x == pytest.approx([1, 1], abs=1e-5)


@pytest.mark.parametrize("search", [None, "strong_wolfe"])
@pytest.mark.parametrize(("dtype", "scale"), [(tg.float16, 300), (tg.float32, 1e20)])
def test_lbfgs_with_a_gradient_whose_square_is_beyond_its_dtype(dtype, scale, search):
    def loss_of(x):
        return scale * ((x[0] - 1) ** 2 + 2 * (x[1] - 2) ** 2)

    x, _ = minimize(loss_of, [0.0, 0.0], dtype, line_search_fn=search)
    assert x == pytest.approx([1, 2], abs=2e-3)


def test_lbfgs_at_the_minimum_evaluates_once():
    assert minimize(rosenbrock, [1, 1]) == ([1, 1], 1)


def test_the_line_search_backs_away_from_an_undefined_loss():
    options = {"lr": 50, "max_iter": 100, "line_search_fn": "strong_wolfe"}
    x, _ = minimize(lambda x: (x - x.log()).sum(), [5.0, 9.0], **options)
    assert x == pytest.approx([1, 1], abs=1e-3)


def test_the_line_search_keeps_to_its_budget_on_an_endless_slope():
    x, calls = minimize(lambda x: x.sum(), [0.0], max_eval=10, line_search_fn="strong_wolfe")
    assert -math.inf < x[0] < 0
    assert calls <= 11


def test_lbfgs_with_a_rate_of_zero_stays():
    x, _ = minimize(rosenbrock, [0.5, 2], lr=0, line_search_fn="strong_wolfe")
    assert x == [0.5, 2]
