"""Seeded random functions: their distributions, and that a seed fixes every bit."""

import math

import numpy as np
import pytest

import tinygrad_like as tg
from engine.helpers import assert_values
from engine.processes import run_python
from ops.harness import threads, to_numpy
from ops.table.special_functions import erf
from tinygrad_like import _C

N = 50_001


def uniform(low, high):
    return lambda x: np.clip((x - low) / (high - low), 0, 1)


def normal(mean, std):
    return lambda x: (1 + erf((x - mean) / (std * math.sqrt(2)))) / 2


def discrete(values, weights):
    return lambda x: (np.array(values) <= x[:, None]) @ np.array(weights) / sum(weights)


def coin(p, heads=1):
    return discrete([0, heads], [1 - p, p])


# How to draw N values, and their cumulative distribution function.
DISTRIBUTIONS = {
    "rand": (lambda **g: tg.rand(N, **g), uniform(0, 1)),
    "rand/float64": (lambda **g: tg.rand(N, dtype=tg.float64, **g), uniform(0, 1)),
    "rand_like": (lambda **g: tg.rand_like(tg.empty(N), **g), uniform(0, 1)),
    "uniform_": (lambda **g: tg.empty(N, 2)[:, 1].uniform_(-2, 5, **g), uniform(-2, 5)),
    "randn": (lambda **g: tg.randn(N, **g), normal(0, 1)),
    "randn/float64": (lambda **g: tg.randn(N, dtype=tg.float64, **g), normal(0, 1)),
    "randn_like": (lambda **g: tg.randn_like(tg.empty(N), **g), normal(0, 1)),
    "normal_": (lambda **g: tg.empty(N).normal_(3, 0.5, **g), normal(3, 0.5)),
    "normal": (lambda **g: tg.normal(3, 0.5, (N,), **g), normal(3, 0.5)),
    "normal/tensors": (lambda **g: tg.normal(tg.ones(N), tg.full((N,), 2.0), **g), normal(1, 2)),
    "randint": (lambda **g: tg.randint(-2, 3, (N,), **g), discrete(range(-2, 3), [1] * 5)),
    "randint/huge": (lambda **g: tg.randint(3 * 2**61, (N,), **g), uniform(0, 3 * 2.0**61)),
    "randint_like": (lambda **g: tg.randint_like(tg.empty(N), 3, **g), discrete(range(3), [1] * 3)),
    "random_": (lambda **g: tg.empty(N).random_(1, 3, **g), discrete([1, 2], [1, 1])),
    "exponential_": (lambda **g: tg.empty(N).exponential_(2, **g), lambda x: 1 - np.exp(-2 * x)),
    "bernoulli": (lambda **g: tg.bernoulli(tg.full((N,), 0.3), **g), coin(0.3)),
    "bernoulli_": (lambda **g: tg.empty(N).bernoulli_(0.8, **g), coin(0.8)),
    "randperm": (lambda **g: tg.randperm(2 * N, **g)[:N], uniform(0, 2 * N)),
    "multinomial": (
        lambda **g: tg.multinomial(tg.tensor([1.0, 0, 5, 2]), N, replacement=True, **g),
        discrete(range(4), [1, 0, 5, 2]),
    ),
    "multinomial/rows": (
        lambda **g: tg.multinomial(tg.tensor([1.0, 0, 3]).expand(N, 3), 2, **g)[:, 0],
        discrete(range(3), [1, 0, 3]),
    ),
}
each_distribution = pytest.mark.parametrize("name", DISTRIBUTIONS)


@pytest.fixture(autouse=True)
def _seed():
    tg.manual_seed(0)


@each_distribution
def test_distribution_and_independence(name):
    draw, cdf = DISTRIBUTIONS[name]
    first, second = (to_numpy(draw()).astype(np.float64) for _ in range(2))
    points = np.unique(first[:500])
    observed = np.searchsorted(np.sort(first), points, "right") / N
    assert np.abs(observed - cdf(points)).max() < 2 / math.sqrt(N)  # Kolmogorov-Smirnov, p < 0.001
    for other in (second, *[np.roll(first, lag) for lag in (1, 2, 4, 16, 1024)]):
        assert abs(np.corrcoef(first, other)[0, 1]) < 4.5 / math.sqrt(N)


@each_distribution
def test_a_seed_fixes_the_bits_for_any_number_of_threads(name):
    def drawn(seed, count):
        tg.manual_seed(seed)
        with threads(count):
            return DISTRIBUTIONS[name][0]()

    assert all(tg.equal(drawn(7, 1), drawn(7, count)) for count in (2, 3, 5))
    assert not tg.equal(drawn(7, 1), drawn(8, 1))


@each_distribution
def test_a_generator_has_a_stream_of_its_own(name):
    draw, state = DISTRIBUTIONS[name][0], tg.get_rng_state()
    first, again = (draw(generator=tg.Generator().manual_seed(5)) for _ in range(2))
    assert tg.equal(first, again) and tg.equal(tg.get_rng_state(), state)


def test_a_saved_state_resumes_the_stream():
    generator = tg.Generator().manual_seed(2**63 + 5)
    assert generator.initial_seed() == 2**63 + 5
    for get, put, options in [
        (tg.get_rng_state, tg.set_rng_state, {}),
        (generator.get_state, generator.set_state, {"generator": generator}),
    ]:
        tg.rand(3, **options)
        state, expected = get(), tg.randn(5, **options)
        put(state)
        assert tg.equal(tg.randn(5, **options), expected)
        with pytest.raises((ValueError, RuntimeError)):
            put(state[:1])


def test_processes_differ_unless_seeded():
    code = "import tinygrad_like as tg; print(tg.rand(4)); tg.manual_seed(1); print(tg.rand(4))"
    first, second = (run_python(code).splitlines() for _ in range(2))
    assert first[0] != second[0] and first[1] == second[1]


@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16, tg.float32], ids=str)
def test_rand_stays_below_one_and_randn_is_finite(dtype):
    values = tg.rand(1_000_000, dtype=dtype)
    assert values.dtype == dtype and values.min() >= 0 and values.max() < 1
    assert 4 < tg.randn(1_000_000, dtype=dtype).abs().max() < 7


def test_float64_draws_have_more_than_float32_precision():
    for values in (tg.rand(9, dtype=tg.float64), tg.randn(9, dtype=tg.float64)):
        assert (values != values.float()).all()


def test_every_permutation_is_as_likely():
    assert tg.randperm(1000).sort().values.tolist() == list(range(1000))
    _, counts = np.unique(
        [tg.randperm(3).tolist() for _ in range(3000)], axis=0, return_counts=True
    )
    assert len(counts) == 6 and np.abs(counts - 500).max() < 90


def test_multinomial_without_replacement_never_repeats():
    picks = tg.multinomial(tg.tensor([1e-20, 0, 5, 2]).expand(500, 4), 3)
    assert picks.sort(1).values.tolist() == [[0, 2, 3]] * 500


def test_certain_outcomes():
    assert tg.bernoulli(tg.tensor([0.0, 1.0]).repeat(N)).tolist() == [0, 1] * N
    assert not _C.dropout(tg.ones(N), 1.0).any() and (_C.dropout(tg.ones(N), 0.0) == 1).all()
    assert (
        tg.rand(0, 3).shape == (0, 3) and tg.randperm(0).tolist() == [] and tg.randn(()).ndim == 0
    )


def test_dropout_scales_what_it_keeps_and_its_gradient_has_the_same_mask():
    x = tg.ones(N, requires_grad=True)
    y = _C.dropout(x, 0.75)
    y.backward(tg.full((N,), 2.0))
    assert y.unique().tolist() == [0, 4] and y.mean().item() == pytest.approx(1, abs=0.04)
    assert tg.equal(x.grad, 2 * y)


def test_attention_dropout_uses_one_mask_forward_and_backward():
    def attend(q, k, v):
        tg.manual_seed(1)
        return _C.scaled_dot_product_attention(q, k, v, dropout_p=0.5)

    inputs = [tg.randn(1, 2, 4, 3, dtype=tg.float64, requires_grad=True) for _ in range(3)]
    assert tg.autograd.gradcheck(attend, inputs) and tg.autograd.gradgradcheck(attend, inputs)
    weights = attend(tg.zeros(300, 2), tg.zeros(100, 2), tg.eye(100))
    assert_values(weights.unique(), [0, 0.02])
    assert weights.mean().item() == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize(
    "call",
    [
        lambda: tg.randint(3, 3, (1,)),
        lambda: tg.randint(0, 300, (1,), dtype=tg.uint8),
        lambda: tg.randint(-129, 0, (1,), dtype=tg.int8),
        lambda: tg.rand(2, dtype=tg.int64),
        lambda: tg.randperm(-1),
        lambda: tg.empty(2).uniform_(1, 0),
        lambda: tg.empty(2).normal_(0, -1),
        lambda: tg.empty(2).bernoulli_(1.5),
        lambda: tg.bernoulli(tg.tensor([1.5])),
        lambda: _C.dropout(tg.ones(2), -0.1),
        lambda: tg.multinomial(tg.tensor([1.0, -1.0]), 1),
        lambda: tg.multinomial(tg.tensor([1.0, math.nan]), 1),
        lambda: tg.multinomial(tg.zeros(2), 1),
        lambda: tg.multinomial(tg.ones(2), 3),
    ],
)
def test_impossible_parameters_raise(call):
    with pytest.raises((ValueError, tg.DTypeError)):
        call()


@pytest.mark.parametrize(
    ("dtype", "most"), [("uint8", 256), ("int8", 128), ("float16", 2049), ("bfloat16", 257)]
)
def test_randperm_refuses_a_dtype_that_would_repeat_values(dtype, most):
    dtype = getattr(tg, dtype)
    assert sorted(tg.randperm(most, dtype=dtype).tolist()) == list(range(most))
    with pytest.raises(ValueError, match="cannot hold"):
        tg.randperm(most + 1, dtype=dtype)


def test_randint_of_floats_is_never_rounded_out_of_its_range():
    for low, high in ((1001, 1024), (-1023, -1000), (-1023, 1024)):
        draws = tg.randint(low, high, (20_000,), dtype=tg.bfloat16).float()
        assert low <= draws.min().item() < low + 5
        assert high - 5 < draws.max().item() < high
    for low, high, dtype in ((1001, 1004, tg.bfloat16), (0, 70_000, tg.float16)):
        with pytest.raises(ValueError, match="cannot hold"):
            tg.randint(low, high, (3,), dtype=dtype)
