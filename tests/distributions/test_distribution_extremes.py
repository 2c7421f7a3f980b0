"""Certain and impossible outcomes, far tails, and bad arguments."""

import math
from statistics import NormalDist

import numpy as np
import pytest

import tinygrad_like as tg
from linalg.cases import assert_close
from tinygrad_like.distributions import (
    Bernoulli,
    Categorical,
    Distribution,
    Independent,
    MultivariateNormal,
    Normal,
    Uniform,
    constraints,
    kl_divergence,
    register_kl,
)

inf, nan, T = math.inf, math.nan, tg.tensor


@pytest.mark.parametrize("given", [{"probs": [0.0, 1]}, {"logits": [-inf, inf]}])
@pytest.mark.parametrize("validate", [True, False])
def test_a_certain_coin(given, validate):
    coin = Bernoulli(**given, validate_args=validate)
    assert coin.log_prob(T([[0.0], [1]])).tolist() == [[0, -inf], [-inf, 0]]
    assert coin.entropy().tolist() == coin.variance.tolist() == [0, 0]
    assert coin.logits.tolist() == [-inf, inf]
    assert (coin.sample((1000,)) == T([0, 1])).all()
    assert kl_divergence(coin, Bernoulli(T([[0.0], [1]]))).tolist() == [[0, inf], [inf, 0]]
    assert_close(kl_divergence(coin, Bernoulli(0.5)), [math.log(2)] * 2, 1e-6)


def test_gradients_of_a_certain_coin():
    probs, logits = T([0.0, 1], requires_grad=True), T([-inf, inf, 100], requires_grad=True)
    Bernoulli(probs).log_prob(T([0, 1])).sum().backward()
    assert probs.grad.tolist() == [-1, 1]
    coin = Bernoulli(logits=logits)
    (coin.log_prob(T([False, True, False])) + coin.entropy()).sum().backward()
    assert logits.grad.tolist() == [0, 0, -1]


def test_large_logits_keep_their_precision():
    coin = Bernoulli(logits=T([100.0, -30]))
    assert_close(coin.log_prob(T(0.0)) / T([-100, -math.exp(-30)]), [1, 1], 1e-6)
    assert_close(coin.entropy()[1] / (31 * math.exp(-30)), 1, 1e-5)
    assert_close(Bernoulli(logits=30.0).variance / math.exp(-30), 1, 1e-5)
    assert kl_divergence(Bernoulli(logits=100.0), Bernoulli(logits=-100.0)) == 100
    assert kl_divergence(Bernoulli(logits=200.0), Bernoulli(1.0)) == inf


@pytest.mark.parametrize(("name", "values"), [("probs", [0.0, 1, 1]), ("logits", [-inf, 100, 100])])
def test_a_masked_category(name, values):
    given = T(values, requires_grad=True)
    choice = Categorical(**{name: given})
    assert_close(choice.log_prob(T([0, 1])), [-inf, -math.log(2)], 1e-6)
    assert choice.sample((5000,)).min() == 1
    assert_close(choice.entropy(), math.log(2), 1e-6)
    even = Categorical(tg.ones(3))
    assert_close(kl_divergence(choice, even), math.log(1.5), 1e-6)
    assert kl_divergence(even, choice) == inf
    (choice.log_prob(T(1)) + choice.entropy() + kl_divergence(choice, choice)).backward()
    assert given.grad.isfinite().all()
    assert_close(given.grad[1:], [0.5, -0.5], 1e-6)


@pytest.mark.parametrize("p", [1e-300, 1e-30, 1e-12, 9e-6, 2e-5, 0.3, 0.5, 1 - 1e-9])
def test_the_normal_tails(p):
    normal, exact = Normal(T(0.0).double(), 1), NormalDist().inv_cdf(p)
    value = T(p, dtype=tg.float64, requires_grad=True)
    quantile = normal.icdf(value)
    assert_close(quantile, exact, 1e-11)
    assert_close(normal.cdf(quantile) / p, 1, 1e-9)
    assert_close(tg.autograd.grad(quantile, value)[0] * NormalDist().pdf(exact), 1, 1e-7)


def test_the_normal_at_its_limits():
    assert Normal(0, 1).icdf(T([0.0, 1])).tolist() == [-inf, inf]
    assert Normal(0, 1).cdf(T([-inf, inf])).tolist() == [0, 1]
    assert Normal(0, 1).log_prob(T(inf)) == -inf
    assert_close(Normal(0, 1e-30).log_prob(T(1e-30)), math.log(1e30 * NormalDist().pdf(1)), 1e-6)


def test_numbers_and_integers_take_the_float_dtype():
    assert Normal(T(0.1, dtype=tg.float64), 0.1).scale.item() == 0.1
    assert Normal(T([1, 2]), 0.5).scale.tolist() == [0.5, 0.5]
    assert Categorical(T([1, 3])).probs.tolist() == [0.25, 0.75]
    assert (
        MultivariateNormal(tg.zeros(2), tg.eye(2)).log_prob(tg.ones(2).double()).dtype == tg.double
    )


def test_uniform_samples_stay_below_high():
    narrow = Uniform(1e6, 1e6 + 1)
    assert narrow.log_prob(narrow.sample((1000,))).isfinite().all()


def test_one_normal_can_be_trained_for_many_steps():
    loc = tg.zeros(2, requires_grad=True)
    normal, optimizer = Normal(loc, tg.ones(3, 1)), tg.optim.SGD([loc], lr=0.3)
    for _ in range(10):
        optimizer.zero_grad()
        (-normal.log_prob(T([1.0, 2])).sum()).backward()
        optimizer.step()
    assert_close(loc, [1, 2], 1e-6)


def test_maximum_likelihood_finds_the_sample_covariance():
    tg.manual_seed(0)
    x = MultivariateNormal(tg.zeros(2).double(), T([[2.0, 1], [1, 3]])).sample((500,))
    root = tg.eye(2, dtype=tg.float64, requires_grad=True)
    optimizer = tg.optim.LBFGS([root], max_iter=100, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        value = -MultivariateNormal(x.mean(0), root @ root.T).log_prob(x).mean()
        value.backward()
        return value

    optimizer.step(loss)
    assert_close(root @ root.T, np.cov(x.numpy().T, bias=True), 1e-3)


def mvn(*arguments, **options):
    return MultivariateNormal(tg.zeros(2), *arguments, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Normal(0, T([1.0, -2])), "scale must be greater than 0, but at index 1 it is -2"),
        (lambda: Normal(nan, 1), "loc must be .* but it is nan"),
        (lambda: Normal(tg.ones(2), tg.ones(3)), r"do not broadcast: \(2,\) and \(3,\)"),
        (lambda: Normal(0, 1).log_prob(T([[0, nan]])), r"value must be .* index \(0, 1\)"),
        (lambda: Normal(0, 1).log_prob(1.0), "must be a tensor"),
        (lambda: Normal(0, 1).icdf(T(2.0)), "from 0 to 1"),
        (lambda: Normal(tg.ones(2), 1).log_prob(tg.ones(3)), "do not broadcast"),
        (lambda: Normal(tg.ones(2), 1).expand((1,)), "cannot shrink"),
        (lambda: Uniform(1, T([2.0, 1])), "high - low must be greater than 0"),
        (lambda: Uniform(0, T([2.0, 1])).log_prob(T(1.5)), "index 1 it is 1.5"),
        (lambda: Uniform(0, inf), "finite"),
        (lambda: Bernoulli(), "exactly one of probs, logits"),
        (lambda: Bernoulli(0.5, 0.0), "exactly one"),
        (lambda: Bernoulli(1.5), "probs must be from 0 to 1"),
        (lambda: Bernoulli(0.5).log_prob(T(0.5)), "0 or 1"),
        (lambda: Categorical(T([-1.0, -1])), "at least 0"),
        (lambda: Categorical(T([[1.0, 0], [0, 0]])), "positive sum, but at index 1"),
        (lambda: Categorical(logits=T([-inf, -inf])), "not all -inf"),
        (lambda: Categorical(logits=T([0, nan])), "free of NaN"),
        (lambda: Categorical(T(1.0)), "at least one category"),
        (lambda: Categorical(tg.ones(3)).log_prob(T(3)), "whole number from 0 to 2"),
        (lambda: Categorical(tg.ones(3)).log_prob(T(-1)), "whole number"),
        (lambda: Categorical(tg.ones(3)).log_prob(T(0.5)), "whole number"),
        (lambda: kl_divergence(Categorical(tg.ones(3)), Categorical(tg.ones(1))), "3 categories"),
        (lambda: mvn(T([[1.0, 2], [2, 1]])), "covariance_matrix.*not positive definite"),
        (lambda: mvn(precision_matrix=tg.ones(2, 2)), "precision_matrix.*singular"),
        (lambda: mvn(T([[1.0, 0.5], [0, 1]])), "symmetric"),
        (lambda: mvn(scale_tril=tg.ones(2, 2)), "lower triangular"),
        (lambda: mvn(tg.eye(3)), r"\(2,\) and \(3, 3\)"),
        (lambda: mvn(tg.eye(2)).log_prob(tg.ones(5, 1)), "event shape"),
        (lambda: Independent(Normal(0, 1), 1), "cannot take 1 dims"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_validation_can_be_turned_off(monkeypatch):
    assert Normal(0, -1, validate_args=False).entropy().isnan()
    monkeypatch.setattr(Distribution, "_validate_args", True)
    Distribution.set_default_validate_args(False)
    assert_close(Bernoulli(logits=0.0).log_prob(T(0.3)), -math.log(2), 1e-6)
    with pytest.raises(ValueError, match="scale"):
        Normal(0, -1, validate_args=True)


def test_a_distribution_and_a_divergence_of_ones_own():
    class Exponential(Distribution):
        arg_constraints = {"rate": constraints.positive}  # noqa: RUF012

        def __init__(self, rate):
            self.rate = rate
            super().__init__(rate.shape)

    class Standard(Normal):
        pass

    with pytest.raises(ValueError, match="Exponential: rate must be greater than 0"):
        Exponential(T(0.0))
    with pytest.raises(NotImplementedError, match="Exponential and Standard"):
        kl_divergence(Exponential(T(1.0)), Standard(0, 1))
    register_kl(Exponential, Normal)(lambda p, q: p.rate + q.scale)
    assert kl_divergence(Exponential(T(1.0)), Standard(0, 2)) == 3


@pytest.mark.parametrize("method", ["log_prob", "cdf", "icdf"])
@pytest.mark.parametrize("name", ["Normal", "Uniform"])
def test_a_plain_number_as_the_value_is_named(name, method):
    with pytest.raises(ValueError, match="value must be a tensor, got float"):
        getattr(getattr(tg.distributions, name)(0.0, 1.0), method)(0.5)


# Each takes a positive vector at the magnitude under test.
FAMILIES = {
    "Normal": lambda x: Normal(x.flip(0), x),
    "Uniform": lambda x: Uniform(-x, x.flip(0)),
    "Bernoulli": lambda x: Bernoulli(logits=x),
    "Categorical-probs": lambda x: Categorical(x),
    "Categorical-logits": lambda x: Categorical(logits=x),
    "MultivariateNormal": lambda x: MultivariateNormal(x, scale_tril=x.expand(3, 3).tril()),
}


def answers(make, x, other, value):
    p = make(x)
    found = [p.mean, p.variance, p.stddev, p.entropy(), p.perplexity(), p.log_prob(value)]
    found.append(kl_divergence(p, make(other)))
    if isinstance(p, Normal | Uniform):
        found += [p.cdf(value), p.icdf(tg.full_like(x, 0.75)), kl_divergence(p, Normal(x, other))]
    return found


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(
    ("dtype", "scale", "wide", "tolerance"),
    [
        *((tg.float16, scale, tg.float32, 0) for scale in (1e-4, 1, 400, 5e4)),
        (tg.bfloat16, 3, tg.float32, 0),
        *((tg.float32, scale, tg.float64, 2e-5) for scale in (1e-25, 1e25)),
    ],
)
def test_no_step_overflows_or_rounds_before_the_result(name, dtype, scale, wide, tolerance):
    make, x = FAMILIES[name], (T([0.3, 0.9, 0.7]) * scale).to(dtype)
    given = x, x * T([4, 1.1, 1.05], dtype=dtype), make(x).sample()
    exact = answers(make, *(v.to(wide) if v.is_floating_point() else v for v in given))
    for found, expected in zip(answers(make, *given), exact, strict=True):
        assert found.dtype == dtype
        least = tolerance * min(scale, 1) if found.abs().max() > 1e-37 else tolerance
        assert tg.allclose(found, expected.to(dtype), tolerance, least, equal_nan=True)


def test_the_divergence_of_scales_whose_ratio_is_out_of_range():
    assert_close(kl_divergence(Normal(0, 1e-30), Normal(0, 1e30)), math.log(1e60) - 0.5, 1e-6)
    assert_close(kl_divergence(Uniform(0, 1e-30), Uniform(0, 1e30)), math.log(1e60), 1e-6)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_divergence_of_nearly_equal_distributions_is_not_negative(name):
    make, x = FAMILIES[name], T([0.3, 0.9, 0.7])
    for step in range(20):
        assert kl_divergence(make(x), make(x * (1 + step * 1e-6))).min() >= 0


def test_16_bit_values_and_parameters():
    assert Normal(0, 1).log_prob(T([300.0]).half()).item() == pytest.approx(-45_001, rel=1e-3)
    loc = tg.zeros(1).half()
    normal = Normal(loc, 1)
    loc += 2
    assert normal.cdf(loc) == 0.5
    tg.manual_seed(0)
    # The probability, 0.9985, rounds to 1 in bfloat16.
    assert 10 < (Bernoulli(logits=T(6.5).bfloat16()).sample((20_000,)) == 0).sum() < 60
