"""nn.init: each method gives the distribution that it names."""

import math

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like import nn
from tinygrad_like.nn import init

SHAPE, FAN_IN, FAN_OUT = (200, 50, 2, 2), 200, 800


def filled(method, shape=SHAPE, **options):
    tg.manual_seed(0)
    parameter = nn.Parameter(tg.full(shape, math.nan))
    assert method(parameter, **options) is parameter
    assert parameter.requires_grad and parameter.is_leaf
    return parameter.detach().numpy()


@pytest.mark.parametrize(
    ("family", "options", "std"),
    [
        ("xavier", {"gain": 2}, 2 * math.sqrt(2 / (FAN_IN + FAN_OUT))),
        ("kaiming", {}, math.sqrt(2 / FAN_IN)),
        ("kaiming", {"a": 2}, math.sqrt(2 / 5 / FAN_IN)),
        ("kaiming", {"mode": "fan_out", "nonlinearity": "tanh"}, 5 / 3 / math.sqrt(FAN_OUT)),
    ],
)
def test_variance_scaling(family, options, std):
    uniform = filled(getattr(init, family + "_uniform_"), **options)
    normal = filled(getattr(init, family + "_normal_"), **options)
    assert [uniform.std(), normal.std()] == pytest.approx([std, std], rel=0.02)
    assert abs(uniform).max() == pytest.approx(math.sqrt(3) * std, rel=1e-3)
    assert abs(normal).max() > 3 * std


@pytest.mark.parametrize(
    ("options", "mean", "std"),
    [
        ({}, 0, 0.8796),
        ({"std": 0.02}, 0, 0.02),
        (
            {"mean": 1, "a": 1, "b": math.inf},
            1 + math.sqrt(2 / math.pi),
            math.sqrt(1 - 2 / math.pi),
        ),
        ({"a": 5, "b": 6}, 5.1831, 0.1716),
    ],
)
def test_trunc_normal(options, mean, std):
    values = filled(init.trunc_normal_, **options)
    assert options.get("a", -2) <= values.min() and values.max() <= options.get("b", 2)
    assert values.mean() == pytest.approx(mean, abs=0.02 * std)
    assert values.std() == pytest.approx(std, rel=0.02)


@pytest.mark.parametrize("shape", [(3, 7), (7, 3), (4, 2, 2)])
def test_orthogonal(shape):
    matrix = filled(init.orthogonal_, shape, gain=2).reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-6)


def test_orthogonal_prefers_no_sign():
    tg.manual_seed(0)
    corners = [init.orthogonal_(tg.empty(2, 2))[0, 0].item() for _ in range(200)]
    assert abs(np.mean(corners)) < 0.2


def test_fixed_patterns():
    assert filled(init.constant_, (2,), val=3).tolist() == [3, 3]
    assert filled(init.eye_, (2, 3)).tolist() == [[1, 0, 0], [0, 1, 0]]
    assert (filled(init.sparse_, (10, 4), sparsity=0.25) == 0).sum(0).tolist() == [3] * 4
    conv, x = nn.Conv2d(4, 4, 3, padding=1, groups=2, bias=False), tg.randn(1, 4, 3, 3)
    init.dirac_(conv.weight, groups=2)
    assert tg.allclose(conv(x), x, atol=1e-6)


@pytest.mark.parametrize(
    "method",
    [
        *(init.uniform_, init.normal_, init.trunc_normal_, init.orthogonal_),
        *(init.xavier_uniform_, init.xavier_normal_, init.kaiming_uniform_, init.kaiming_normal_),
    ],
)
def test_a_generator_decides_the_values(method):
    draws = [method(tg.empty(3, 3), generator=tg.Generator().manual_seed(s)) for s in (1, 1, 2)]
    assert tg.equal(draws[0], draws[1]) and not tg.equal(draws[0], draws[2])
    assert method(tg.empty(0, 3)).shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: init.xavier_uniform_(tg.empty(3)), "2 or more dimensions"),
        (lambda: init.kaiming_normal_(tg.empty(3, 3), mode="fan"), "'fan_in', 'fan_out'"),
        (lambda: init.calculate_gain("gelu"), "got 'gelu'"),
        (lambda: init.trunc_normal_(tg.empty(3), mean=100), "next to none"),
        (lambda: init.sparse_(tg.empty(3, 3), 1.5), "sparsity"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
