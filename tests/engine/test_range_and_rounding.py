"""Answers that are in range although a step on the way is not, and roundings that would show."""

import math

import numpy as np
import pytest

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from ops.harness import decomposed, threads
from tinygrad_like import nn

INF = math.inf


def in_vmap(function):
    return lambda *args: tg.vmap(function)(*(tg.stack([x, x]) for x in args))[1]


def in_parts(function):
    def call(*args):
        with decomposed():
            return function(*args)

    return call


@pytest.fixture(
    params=[lambda f: f, tg.jit, in_vmap, in_parts], ids=["eager", "jit", "vmap", "parts"]
)
def mode(request):
    """Wraps a function of tensors."""
    return request.param


def assert_near(actual, expected, tolerance=1e-6):
    np.testing.assert_allclose(actual.detach().double().numpy(), expected, tolerance)


def gradient(function, x):
    x = x.clone().requires_grad_()
    function(x).sum().backward()
    return x.grad


@pytest.mark.parametrize("floor", [1e-38, 1e-45])
def test_a_subnormal_floor_keeps_entropy_finite(mode, floor):
    entropy = mode(lambda p: -(p * (p + floor).log()).sum())
    assert entropy(tg.tensor([0.0, 1.0])) == 0
    assert_near(gradient(entropy, tg.tensor([0.0, 1.0])), [-math.log(np.float32(floor)), -1])


def test_reductions_softmax_and_conversions_keep_subnormals(mode):
    x = tg.full((3,), 2.0**-140)
    assert_near(
        mode(lambda x: x.sum() + x.cumsum(0)[-1] + x.double().float().amax())(x), 7 * 2.0**-140
    )
    assert_near(mode(lambda x: x.softmax(0).log())(tg.tensor([0.0, -95])), [0, -95], 1e-5)
    assert_near(gradient(mode(lambda x: x.log() * 2.0**-140), x), [1, 1, 1])


def test_the_jit_keeps_subnormals_after_a_product_and_before_an_update():
    weight = nn.Parameter(tg.zeros(4))
    optimizer = tg.optim.SGD([weight], lr=1)

    @tg.jit
    def step(x):
        weight.grad = (weight.detach() + 1e-40).log()
        optimizer.step()
        optimizer.zero_grad()
        return (x @ x + 1e-40).log()

    assert_near(step(tg.zeros(64, 64)), math.log(1e-40))
    assert_near(weight, -math.log(1e-40))


@pytest.mark.parametrize(
    ("dtype", "size"),
    [
        *[(tg.float16, size) for size in (1000, 1e-4)],
        *[(tg.float32, size) for size in (1e20, 1e-20, 3e38, 1e-37)],
        *[(tg.bfloat16, size) for size in (1e30, 1e-30)],
        *[(tg.float64, size) for size in (1e300, 1e-300)],
    ],
)
def test_deviation_and_norm_at_any_magnitude(mode, dtype, size):
    x, tolerance = tg.tensor([0, size], dtype=dtype), 2 * tg.finfo(dtype).eps
    assert_near(mode(tg.std)(x), size / math.sqrt(2), tolerance)
    assert_near(gradient(mode(tg.std), x), [-(0.5**0.5), 0.5**0.5], tolerance)
    for p in (2, 3, 20):
        assert_near(mode(lambda x, p=p: x.norm(p))(x), size, tolerance)
        assert_near(gradient(mode(lambda x, p=p: x.norm(p)), x), [0, 1], tolerance)


def test_high_low_and_negative_powers(mode):
    x = tg.tensor([100.0, 90])
    for p in (20, -30, 0.5):
        expected = (100.0**p + 90.0**p) ** (1 / p)
        norm = mode(lambda x, p=p: x.norm(p))
        assert_near(norm(x), expected)
        assert_near(gradient(norm, x), (np.array([100, 90]) / expected) ** (p - 1), 1e-5)
    assert_near(mode(tg.norm)(tg.tensor([3e-20, 4e-20])), 5e-20)
    assert_near(gradient(mode(tg.norm), tg.tensor([3e-20, 4e-20])), [0.6, 0.8])


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("length", [5, 40_000])
def test_each_line_is_rescaled_by_itself(dim, length):
    sizes = np.array([1e30, 1, 0, 1e-30, 1e-42, INF], np.float32).astype(np.float64)
    x = tg.tensor(sizes).float().expand(length, -1).movedim(0, dim).contiguous()
    assert_near(x.norm(dim=dim), sizes * math.sqrt(length), 1e-3)
    assert_near(x.norm(dim=dim)[:4], sizes[:4] * math.sqrt(length))


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_sums_that_overflow_on_the_way(mode, dtype):
    top = tg.finfo(dtype).max * 0.9
    x = tg.tensor([top] * 70 + [-top] * 69, dtype=dtype)
    assert_near(mode(tg.mean)(x[:70]), top)
    assert_near(mode(tg.sum)(x), top, 1e-4)
    assert_near(mode(tg.std)(tg.tensor([top, -top, 0], dtype=dtype)), top)
    assert_near(mode(lambda x: tg.lerp(x[0], x[-1], 0.25))(x), top / 2)


@pytest.mark.parametrize("p", [2, 3])
def test_distances_of_every_size_in_one_call(mode, p):
    a = tg.tensor([[0.0, 0], [3e25, 4e25], [3, 4], [3e-25, 4e-25]])
    unit = (3**p + 4**p) ** (1 / p)
    distances = mode(lambda a: tg.cdist(a, tg.zeros(1, 2), p)[:, 0])
    assert_near(distances(a), [0, unit * 1e25, unit, unit * 1e-25])
    slopes = [(3 / unit) ** (p - 1), (4 / unit) ** (p - 1)]
    assert_near(gradient(distances, a), [[0, 0], slopes, slopes, slopes])


@pytest.mark.parametrize("p", [1, 2, 3, INF])
@pytest.mark.parametrize(
    ("dtype", "size"), [(tg.float16, 4e4), (tg.float32, 1e25), (tg.float32, 2e38)]
)
def test_clipping_gradients_whose_norm_is_out_of_range(dtype, size, p):
    weight = nn.Parameter(tg.zeros(4, dtype=dtype))
    weight.grad = tg.full_like(weight, size)
    norm = nn.utils.clip_grad_norm_([weight], 1, p)
    assert_near(weight.grad, 4 ** (-1 / p), 1e-3)
    assert_near(norm, tg.tensor(size * 4 ** (1 / p), dtype=tg.float64).float().item())


def test_half_running_statistics_are_rounded_once():
    x = tg.tensor([[0.0], [600]]).half()
    layer = nn.BatchNorm1d(1).half()
    layer(x)
    assert_near(layer.running_var, 18_001, 1e-3)
    layer = nn.InstanceNorm1d(1, track_running_stats=True).half()
    layer(x.T[None])
    assert_near(layer.running_var, 18_001, 1e-3)


NORMS = {
    "layer": lambda x, eps: F.layer_norm(x, x.shape[-1:], eps=eps),
    "group": lambda x, eps: F.group_norm(x, 2, eps=eps),
    "instance": lambda x, eps: F.instance_norm(x, eps=eps),
    "batch": lambda x, eps: F.batch_norm(x, None, None, training=True, eps=eps),
    "rms": lambda x, eps: F.rms_norm(x, x.shape[-1:], eps=eps),
}
CENTRING = [name for name in NORMS if name != "rms"]


@pytest.mark.parametrize(
    ("dtype", "size"),
    [
        (tg.float32, 2.0**66),
        (tg.float32, 2.0**126),
        (tg.float32, 2.0**-100),
        (tg.float64, 2.0**900),
    ],
)
@pytest.mark.parametrize("name", NORMS)
def test_a_norm_layer_is_blind_to_magnitude(mode, name, dtype, size):
    rng = np.random.default_rng(0)
    x, weights = (tg.tensor(rng.uniform(-3, 3, (3, 4, 37)), dtype=dtype) for _ in range(2))
    norm = mode(lambda x: NORMS[name](x, 1e-5 if size > 1 else 1e-90))

    def plain(x):
        return NORMS[name](x, 1e-30)

    assert tg.allclose(norm(x * size), plain(x), atol=1e-5)
    slopes = gradient(lambda x: norm(x) * weights, x * size) * size
    assert tg.allclose(slopes, gradient(lambda x: plain(x) * weights, x), atol=1e-5)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize("value", [3.3, 293.15, -1e30])
@pytest.mark.parametrize("shape", [(2, 2, 768), (1, 2, 224 * 224)])
def test_a_constant_has_no_spread(mode, shape, value, dtype):
    x = tg.full(shape, value, dtype=dtype)
    for name in CENTRING:
        assert not mode(lambda x, name=name: NORMS[name](x, 1e-12))(x).any(), name
    assert not mode(lambda x: x.var(-1) + x.std())(x).any()
    assert not gradient(mode(tg.std), x).any()


def test_a_spread_of_one_last_place(mode):
    x = tg.tensor([1, 1 + 2.0**-23]).repeat(1, 2, 8)
    for name in CENTRING:
        assert_near(mode(lambda x, name=name: NORMS[name](x, 1e-30))(x)[0, 0, :2], [-1, 1])
    assert_near(mode(lambda x: x.std(correction=0))(x), 2.0**-24)


def test_half_vectors_are_normalised_in_float32():
    assert not F.normalize(tg.zeros(1, 3).half()).any()
    large = tg.full((1, 4), 5e4).half()
    assert_near(F.normalize(large), 0.5)
    assert F.cosine_similarity(large, large) == 1
    assert F.cosine_similarity(0 * large, large) == 0


def test_a_cosine_is_at_most_one(mode):
    x = tg.tensor(np.random.default_rng(0).normal(size=(500, 20))).float()
    assert mode(F.cosine_similarity)(x, x).max() == 1
    assert mode(F.cosine_similarity)(x, -x).min() == -1


COUNT = 2_000_000


@pytest.mark.parametrize("slots", [1, 3 * COUNT])
def test_many_additions_to_one_slot(slots):
    index, values = tg.zeros(COUNT, dtype=tg.int64), tg.full((COUNT,), 0.1)
    for add in (
        lambda x: x.scatter_add(0, index, values),
        lambda x: x.index_add(0, index, values),
        lambda x: x.index_put((index,), values, accumulate=True),
    ):
        assert_near(add(tg.ones(slots))[0], 200_001, 1e-7)


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit], ids=["eager", "jit"])
def test_an_embedding_row_that_is_used_a_million_times(wrap):
    ids = tg.cat([tg.full((1_000_000,), 7), tg.arange(1000)])
    table = nn.Embedding(1000, 4)
    wrap(lambda: (table(ids) * 0.1).sum().backward())()
    expected = np.full((1000, 4), 0.1)
    expected[7] += 100_000
    assert_near(table.weight.grad, expected, 1e-7)


@pytest.mark.parametrize("count", [1, 2])
def test_deep_products_and_wide_windows(count):
    tenths = tg.full((), 0.1)
    weight = tg.zeros(2, 1, 1, 1, requires_grad=True)
    with threads(count):
        for size in (4, 16):
            assert_near(
                tenths.expand(COUNT, size).T @ tg.ones(1, size).expand(COUNT, -1), 200_000, 1e-5
            )
        F.conv2d(tenths.expand(20, 1, 500, 1000), weight).sum().backward()
    assert_near(weight.grad, 1_000_000, 1e-5)
    assert_near(F.adaptive_avg_pool2d(tenths.expand(1, 1, 1000, 2000), 1), 0.1)
    assert_near(tg.cdist(tenths.expand(1, 1_000_000), tg.zeros(1, 1_000_000)), 100)


def test_an_infinity_with_a_weight_of_zero(mode):
    finite, infinite = tg.ones(2, 2), tg.full((2, 2), INF)
    assert_near(mode(lambda a, b: tg.lerp(a, b, 0.0) + tg.lerp(b, a, 1.0))(finite, infinite), 2)
    assert_near(mode(lambda a, b: tg.lerp(a, b, 0.7) + tg.lerp(b, b, 0.5))(finite, infinite), INF)
    assert_near(mode(lambda a, b: tg.addmm(b, a, a, beta=0))(finite, infinite), 2)
    assert_near(mode(lambda a, b: tg.baddbmm(b, a, a, beta=0))(finite[None], infinite[None]), 2)
    assert_near(mode(lambda x: x.quantile(0.5))(tg.tensor([1, 2, INF])), 2)


def test_slopes_whose_formula_squares_a_large_argument(mode):
    large = tg.tensor([1e25])
    assert_near(gradient(mode(tg.asinh), large), 1e-25)
    assert_near(gradient(mode(tg.acosh), large), 1e-25)
    for x in (large, 1 / large):
        assert_near(gradient(mode(lambda y, x=x: tg.atan2(y, x)), x), 0.5 / x.item())


FILLS = {
    "masked_fill": lambda x, value: x.masked_fill(x == 0, value),
    "fill_": lambda x, value: x.fill_(value),
    "full": lambda x, value: tg.full((2,), value, dtype=x.dtype),
    "full_like": tg.full_like,
    "new_full": lambda x, value: x.new_full((2,), value),
    "index_fill": lambda x, value: x.index_fill(0, tg.tensor([0]), value),
    "scatter": lambda x, value: x.scatter(0, tg.tensor([0]), value),
    "pad": lambda x, value: F.pad(x, (1, 0), value=value),
}


@pytest.mark.parametrize("fill", FILLS.values(), ids=FILLS)
@pytest.mark.parametrize("dtype", [tg.float16, tg.bfloat16, tg.float32], ids=str)
def test_a_fill_value_cannot_become_an_infinity(fill, dtype):
    lowest = tg.finfo(dtype).min
    with pytest.raises(RuntimeError, match=r"does not fit .*finfo"):
        fill(tg.zeros(2, dtype=dtype), lowest * 1.01)
    for value in (lowest, -INF):
        assert fill(tg.zeros(2, dtype=dtype), value)[0].item() == value


@pytest.mark.parametrize("index", [0, tg.tensor([0]), tg.tensor([True, False])], ids=str)
def test_an_assignment_rounds_like_a_conversion(index):
    x = tg.zeros(2).half()
    x[index] = -1e9
    assert x.tolist() == [-INF, 0]


@pytest.mark.parametrize("p", [1, 2, 3, INF])
@pytest.mark.parametrize("mode", [lambda f: f, tg.jit, in_vmap], ids=["eager", "jit", "vmap"])
def test_normalize_where_the_norm_is_beyond_the_dtype(mode, p):
    x = tg.tensor([[3.0, -2, 3, 1, 2.5]])
    expected = x / x.norm(p)
    assert tg.equal(F.normalize(x, p), expected)
    for huge in (x * 1e38, x.double() * 5e307):
        assert tg.allclose(mode(lambda x: F.normalize(x, p))(huge).float(), expected)
        assert mode(F.cosine_similarity)(huge, huge).item() == pytest.approx(1)
