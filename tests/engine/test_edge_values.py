"""Values and gradients at the points where frameworks tend to go wrong."""

import contextlib
import math

import numpy as np
import pytest

import tinygrad_like as tg
from engine.helpers import assert_values, gradient, leaf
from ops.harness import decomposed, threads, to_numpy
from tinygrad_like import _C

inf, nan = math.inf, math.nan
fused_and_decomposed = pytest.mark.parametrize("mode", [contextlib.nullcontext, decomposed])


def test_the_branch_that_where_does_not_take_adds_no_nan():
    assert_values(gradient(lambda x: tg.where(x > 0, x.sqrt(), x), [-1, -4]), [1, 1])


STEEP_OR_UNDEFINED = {
    **{name: getattr(tg, name) for name in ("sqrt", "rsqrt", "log", "log2", "log10", "log1p")},
    **{name: getattr(tg, name) for name in ("reciprocal", "exp", "expm1", "asin", "acos", "tan")},
    **{name: getattr(tg, name) for name in ("acosh", "atanh", "erfinv", "logit", "cosh")},
    "square": tg.square,
    "product": lambda x: x * x,
    "times infinity": lambda x: x * inf,
    "quotient": lambda x: (x + 1) / x,
    "over zero": lambda x: x / 0,
    "root": lambda x: x**0.5,
    "power": lambda x: x**x,
    "xlogy": lambda x: tg.xlogy(x, x),
    "atan2": lambda x: tg.atan2(x, x),
    "hypot": lambda x: tg.hypot(x, x),
    "logaddexp": lambda x: tg.logaddexp(x, x),
    "lerp": lambda x: tg.lerp(x, 2 * x, x),
    "addcdiv": lambda x: tg.addcdiv(x, x, x),
    **{name: getattr(_C, name) for name in ("gelu", "silu", "mish", "tanh", "sigmoid")},
}


@pytest.mark.parametrize("name", STEEP_OR_UNDEFINED)
def test_a_zero_incoming_gradient_gives_zero_whatever_the_slope(name):
    x = leaf([0, -1, 1, -4, 1e30, inf, -inf, nan] * 5)
    STEEP_OR_UNDEFINED[name](x).backward(tg.zeros(40))
    assert x.grad.tolist() == [0] * 40


def test_the_price_of_that_rule():
    assert_values(gradient(lambda x: x.sqrt() ** 2, [0]), [0])


def test_that_rule_leaves_second_derivatives_alone():
    x = leaf(0)
    (slope,) = tg.autograd.grad((x.exp() - 1) ** 2, x, create_graph=True)
    assert_values(tg.autograd.grad(slope, x)[0], 2)


def test_gradients_of_a_power_at_base_zero():
    assert_values(gradient(lambda e: tg.tensor([0.0, 2.0]) ** e, [1, 1]), [0, 2 * math.log(2)])
    exponents, slopes = [0, 0.5, 1, 2], [0, inf, 1, 0]
    assert_values(gradient(lambda b: b ** tg.tensor(exponents), [0] * 4), slopes)
    assert [gradient(lambda b, e=e: b**e, 0).item() for e in exponents] == slopes


@pytest.mark.parametrize(
    "norm", [tg.norm, lambda x: x.norm(1), lambda x: x.norm(3), lambda x: x.norm(inf), tg.std]
)
def test_the_norm_of_zeros_has_gradient_zero(norm):
    assert_values(gradient(norm, [0, 0, 0]), [0, 0, 0])


def test_the_distance_of_a_point_from_itself_has_gradient_zero():
    assert_values(gradient(lambda x: tg.cdist(x, x), [[0, 0], [3, 4]]), [[-1.2, -1.6], [1.2, 1.6]])


def test_logsumexp_of_a_row_of_minus_infinity():
    rows = [[1, 2], [-inf, -inf]]
    assert_values(leaf(rows).logsumexp(1), [2.3133, -inf], 1e-4)
    assert_values(gradient(lambda x: x.logsumexp(1), rows), [[0.2689, 0.7311], [0, 0]], 1e-4)


@fused_and_decomposed
def test_softmax_gives_nothing_to_minus_infinity(mode):
    with mode():
        x = leaf([0, -inf] * 20)
        assert_values(x.softmax(0), [0.05, 0] * 20)
        assert_values(x.log_softmax(0), [math.log(0.05), -inf] * 20)
        x.softmax(0)[0].backward()
    assert_values(x.grad, [0.0475, 0] + [-0.0025, 0] * 19)


@fused_and_decomposed
@pytest.mark.parametrize("keys", [3, 300])
@pytest.mark.parametrize("additive", [False, True])
def test_a_query_that_sees_no_key(mode, keys, additive):
    tg.manual_seed(0)
    q, k, v = (tg.randn(2, n, 8, requires_grad=True) for n in (4, keys, keys))
    visible = tg.ones(4, keys, dtype=tg.bool)
    visible[1] = False
    with mode():
        output = _C.scaled_dot_product_attention(q, k, v, visible.log() if additive else visible)
        output.backward(tg.randn(2, 4, 8))
    assert not output[:, 1].any() and output[:, 0].all()
    assert all(x.grad.isfinite().all() for x in (q, k, v))
    assert not q.grad[:, 1].any()


@pytest.mark.parametrize("repeats", [1, 4, 9])  # in the vector body and in the tail
def test_sigmoid_and_softplus_far_from_zero(repeats):
    far = [-548, 0, 89, 201] * repeats
    assert_values(leaf(far).sigmoid(), [0, 0.5, 1, 1] * repeats)
    assert_values(gradient(tg.sigmoid, far), [0, 0.25, 0, 0] * repeats)
    large = [20, 50, 100] * repeats
    assert_values(_C.softplus(leaf(large), 1, 20), large)
    assert_values(gradient(lambda x: _C.softplus(x, 1, 20), large), [1, 1, 1] * repeats)


def test_ties_share_the_gradient():
    for extreme in (tg.amax, tg.amin, tg.max, tg.min):
        assert_values(gradient(extreme, [1, 1]), [0.5, 0.5])
    for pairwise in (tg.maximum, tg.minimum):
        assert_values(gradient(lambda x, f=pairwise: f(x, x), [1]), [1])


def test_a_tie_that_has_an_index_goes_to_the_first():
    assert_values(gradient(lambda x: x.max(0).values, [1, 2, 2]), [0, 1, 0])
    for channels in (1, 17):
        window = np.tile([[1, 2], [2, 2]], (1, channels, 1, 1))
        found = gradient(lambda x: _C.max_pool2d(x, (2, 2), (2, 2), (0, 0), (1, 1), False), window)
        assert_values(found, np.tile([[0, 1], [0, 0]], (1, channels, 1, 1)))


@pytest.mark.parametrize("value", [nan, -inf])
def test_max_pooling_keeps_nan_and_minus_infinity(value):
    x = tg.full((1, 17, 2, 2), -inf)
    x[..., 1, 0] = value
    pooled = _C.max_pool2d(x, (2, 2), (2, 2), (0, 0), (1, 1), False)
    assert_values(pooled.flatten(), [value] * 17)


def test_nan_sorts_last_and_spoils_the_median():
    x = tg.tensor([2, nan, -inf, 1, inf])
    assert_values(x.sort().values, [-inf, 1, 2, inf, nan])
    assert_values(x.topk(2).values, [nan, inf])
    assert x.median().isnan() and x.quantile(0.5).isnan()


def test_repeated_indices_add_their_gradients():
    x = leaf([7, 8])
    x[[0, 0]].backward(tg.tensor([0.2, 0.3]))
    assert_values(x.grad, [0.5, 0])


def test_an_embedding_with_repeated_ids_on_many_threads():
    ids, weight = tg.arange(90_000) % 3, tg.zeros(4, 17, requires_grad=True)
    with threads(5):
        _C.embedding(ids, weight).sum().backward()
    assert_values(weight.grad, np.outer([30_000, 30_000, 30_000, 0], np.ones(17)), 0)


def test_the_padding_row_of_an_embedding_gets_no_gradient():
    found = gradient(lambda w: _C.embedding(tg.tensor([0, 1, 1]), w, 1), [[5], [6]])
    assert_values(found, [[1], [0]])


def test_products_with_zeros():
    assert_values(gradient(tg.prod, [2, 0, 3, 4]), [0, 24, 0, 0])
    assert_values(gradient(tg.prod, [2, 0, 3, 0]), [0, 0, 0, 0])
    assert_values(gradient(lambda x: x.cumprod(0), [2, 0, 3, 4]), [1, 32, 0, 0])


def test_long_sums_stay_accurate():
    tenths = tg.full((1_000_000,), 0.1)
    for total in (tenths.sum(), tenths.cumsum(0)[-1], tenths.view(-1, 2).sum(0).sum()):
        assert total.item() == pytest.approx(100_000, rel=1e-6)
    assert tenths.norm().item() == pytest.approx(100, rel=1e-6)
    assert tg.ones(70_000, dtype=tg.bfloat16).mean().item() == 1


def test_column_means_of_fifty_million_rows():
    block = np.random.default_rng(0).uniform(0.46, 0.5, (10_000, 3)).astype(np.float32)
    means = tg.from_numpy(np.tile(block, (5_000, 1))).mean(0)
    np.testing.assert_allclose(to_numpy(means), block.mean(0, dtype=np.float64), rtol=1e-6)


def test_products_of_empty_matrices():
    a, b = tg.ones(2, 0, requires_grad=True), tg.ones(0, 3, requires_grad=True)
    assert_values(a @ b, np.zeros((2, 3)))
    (a @ b).sum().backward()
    assert (a.grad.shape, b.grad.shape) == ((2, 0), (0, 3))
    with pytest.raises(tg.ShapeError, match=r"0, 3.*4, 2"):
        b @ tg.ones(4, 2)


def test_matrix_products_do_not_skip_zeros():
    assert (tg.zeros(20, 20) @ tg.full((20, 20), inf)).isnan().all()


def test_float64_numbers_are_not_rounded_through_float32():
    one = tg.ones(1, dtype=tg.float64)
    made = [tg.tensor([0.1], dtype=tg.float64), tg.full((1,), 0.1, dtype=tg.float64)]
    computed = [one * 0.1, 0.1 / one, one.clamp(max=0.1), one.clone().fill_(0.1)]
    assert [x.item() for x in made + computed] == [0.1] * 6


def test_int64_numbers_are_not_rounded_through_float64():
    big = 2**62 + 1
    x = tg.tensor([big, big - 1])
    found = [x[0], x.max(), x[:1].sum(), x[1] + 1, tg.full((), big), tg.tensor(0) + big, x[0] // 1]
    found += [x.clamp(min=big)[1], tg.arange(big, big + 1)[0], x.sort().values[1], x.cumsum(0)[0]]
    found += [
        x.abs()[0],
        tg.where(x > 0, big, 0)[0],
        x[:1] @ tg.tensor([1]),
        x.clone().fill_(big)[1],
    ]
    assert [value.item() for value in found] == [big] * len(found)
    assert (x == big).tolist() == [True, False]


@pytest.mark.parametrize("divide", [tg.floor_divide, tg.remainder, tg.fmod])
@pytest.mark.parametrize("dtype", [tg.int32, tg.int64])
def test_integer_division_never_aborts(divide, dtype):
    with pytest.raises((ZeroDivisionError, RuntimeError), match="zero"):
        divide(tg.tensor([1, 2], dtype=dtype), tg.tensor([1, 0], dtype=dtype))
    lowest = -(2 ** (8 * dtype.itemsize - 1))
    wrapped = lowest if divide is tg.floor_divide else 0
    assert divide(tg.tensor([lowest], dtype=dtype), -1).item() == wrapped


def test_nan_counts_as_not_zero():
    assert tg.tensor([math.nan, 0, 1]).norm(0).item() == 2


@pytest.mark.parametrize("reduce", [tg.any, tg.all])
def test_any_and_all_over_no_dims_reduce_nothing(reduce):
    assert reduce(tg.tensor([0, 2]), dim=()).tolist() == [False, True]


def test_a_tensor_beside_keepdim_is_a_dim():
    values, indices = tg.arange(6).view(2, 3).max(tg.tensor(1), keepdim=True)
    assert (values.tolist(), indices.tolist()) == ([[2], [5]], [[2], [2]])


def test_cumprod_gradient_where_a_zero_comes_before_an_overflow():
    x = tg.tensor([0.5] * 4 + [0] + [3] * 197, requires_grad=True)
    x.cumprod(0).sum().backward()
    assert x.grad.tolist() == [1.875, 0.875, 0.375, 0.125, float("inf")] + [0] * 197
