"""The gradient of a broadcast operand: right, and not made once for each repeat."""

import itertools

import numpy as np
import pytest

import tinygrad_like as tg
from ops.harness import assert_all_close, threads, to_numpy
from ops.peak import MEGABYTE, peak_of
from tinygrad_like.nn.functional import linear
from tinygrad_like.nn.functional import scaled_dot_product_attention as attention

BATCHES = [(), (1,), (3,), (1, 1), (2, 1), (1, 3), (2, 3)]


def leaves(*shapes, dtype=tg.float64):
    rng = np.random.default_rng(0)
    return [tg.tensor(rng.normal(size=s), dtype=dtype, requires_grad=True) for s in shapes]


def spread(x, batch=(2, 3)):
    return x.expand(*batch, *x.shape[-2:])


def derivatives(function, inputs, second=False):
    y = function(*inputs)
    weights = tg.arange(y.numel(), dtype=y.dtype).cos().view(y.shape)
    gradients = tg.autograd.grad(y, inputs, weights, create_graph=second)
    if second:
        gradients = tg.autograd.grad(sum(g.square().sum() for g in gradients), inputs)
    return [to_numpy(t) for t in (y, *gradients)]


def pair_sums(a, b):
    return (a[..., None] * b[..., None, :, :]).sum(-2)


@pytest.mark.parametrize("second", [False, True])
@pytest.mark.parametrize("sizes", [(1, 9, 8), (9, 8, 1), (8, 1, 9), (2, 3, 2)], ids=str)
def test_matmul_in_every_pattern(sizes, second):
    m, k, n = sizes
    forms = [lambda x: x, spread, lambda x: spread(x.mT.contiguous()).mT]
    for left, right in itertools.product(BATCHES, repeat=2):
        inputs = leaves((*left, m, k), (*right, k, n))
        for f, g in [*zip(forms, forms, strict=True), *zip(forms, forms[::-1], strict=True)]:
            assert_all_close(
                derivatives(lambda a, b, f=f, g=g: f(a) @ g(b), inputs, second),
                derivatives(lambda a, b, f=f, g=g: pair_sums(f(a), g(b)), inputs, second),
                1e-10,
                (left, right),
            )


@pytest.mark.parametrize("way", ["hook", "retain_grad", "grad", "inputs"])
def test_an_expanded_operand_has_a_gradient_of_its_own_if_asked(way):
    x, w = leaves((5, 1, 9), (8, 9))
    each = w.expand(5, 8, 9)
    loss, found = tg.bmm(x, each.mT).sum(), []
    if way == "grad":
        found, total = tg.autograd.grad(loss, [each, w])
    else:
        each.register_hook(found.append) if way == "hook" else None
        each.retain_grad() if way == "retain_grad" else None
        loss.backward(inputs=[each, w] if way == "inputs" else None)
        found, total = found[0] if way == "hook" else each.grad, w.grad
    assert tg.equal(found, x.expand(5, 8, 9)) and tg.allclose(total, found.sum(0))


@pytest.mark.parametrize("p", [2, 1, 3, float("inf")])
@pytest.mark.parametrize(
    "shapes",
    [((3, 1, 1, 9), (2, 8, 9)), ((8, 9), (2, 3, 1, 9)), ((3, 1, 2, 400), (2, 90, 400))],
    ids=str,
)
def test_distances(shapes, p):
    def plainly(a, b):
        return (a[..., None, :] - b[..., None, :, :]).norm(p, -1)

    inputs = leaves(*shapes)
    actual = derivatives(lambda a, b: tg.cdist(a, b, p), inputs)
    assert_all_close(actual, derivatives(plainly, inputs), 1e-10)


@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"dropout_p": 0.5}], ids=str)
@pytest.mark.parametrize(
    ("keys", "values"),
    [((), ()), ((5, 1), (5, 1)), ((1, 6), (6,)), ((5, 1), (1, 6)), ((5, 2),) * 2],
)
@pytest.mark.parametrize("length", [7, 1500])
def test_attention_with_shared_keys(keys, values, options, length):
    grouped = keys == (5, 2)
    mask = None if "is_causal" in options else tg.arange(6 * length).view(6, 1, -1) % 5 > 0

    def shared(q, k, v):
        tg.manual_seed(0)
        return attention(q, k, v, mask, enable_gqa=grouped, **options)

    def copied(q, *both):
        both = [x.repeat_interleave(3, 1) if grouped else spread(x, (5, 6)) * 1 for x in both]
        tg.manual_seed(0)
        return attention(q, *both, mask, **options)

    inputs = leaves((5, 6, 3, 8), (*keys, length, 8), (*values, length, 8))
    actual = derivatives(shared, inputs)
    assert_all_close(actual, derivatives(copied, inputs), 1e-10)
    with threads(3):
        assert_all_close(derivatives(shared, inputs), actual, 0)


def test_shared_operands_under_jit_and_vmap():
    def gradients(q, k):
        loss = attention(q * 2, k, k).square().sum() + (q @ k.mT).square().sum()
        return tg.autograd.grad(loss, [q, k])

    def by_samples(q, k):
        return tg.func.vmap(lambda sample: sample @ k.mT)(q)

    for batch in [(1, 4), (32, 1), (1, 1)]:
        inputs = leaves((32, 4, 2, 32), (*batch, 200, 32))
        for actual, expected in zip(tg.jit(gradients)(*inputs), gradients(*inputs), strict=True):
            assert tg.allclose(actual, expected)
    inputs = leaves((5, 3, 1, 9), (3, 8, 9))
    expected = derivatives(lambda q, k: q @ k.mT, inputs)
    assert_all_close(derivatives(by_samples, inputs), expected, 1e-10)


N = 500  # A gradient of w for each of these would take 128 MB.
USES = {
    "x @ w": lambda x, w: x @ w,
    "w @ x": lambda x, w: w @ x.mT,
    "matrix @ x": lambda x, w: w[0] @ x.mT,
    "outer batch axis": lambda x, w: x.view(-1, 2, 1, 256) @ w.view(2, 256, 128),
    "inner batch axis": lambda x, w: x.view(2, -1, 1, 256) @ w.view(2, 1, 256, 128),
    "bmm": lambda x, w: tg.bmm(x, w.expand(N, -1, -1)),
    "bmm, transposed": lambda x, w: tg.bmm(x, w.expand(N, -1, -1).mT),
    "baddbmm": lambda x, w: tg.baddbmm(x, x, w.expand(N, -1, -1)),
    "linear": lambda x, w: linear(w.expand(N, -1, -1), x[0]),
    "einsum": lambda x, w: tg.einsum("bij,bjk->bik", x, w),
    "einsum, ellipsis": lambda x, w: tg.einsum("...ij,...kj->...ik", w, x),
    "einsum, expanded": lambda x, w: tg.einsum("bij,bkj->bik", x, w.expand(N, -1, -1)),
    "vmap": lambda x, w: tg.func.vmap(lambda sample: sample @ w)(x),
    "attention": lambda x, w: attention(x, w, w),
    "attention, expanded": lambda x, w: attention(x, *[w.expand(N, -1, -1)] * 2),
    "attention, grouped": lambda x, w: attention(x, *[w.view(2, -1, 256)] * 2, enable_gqa=True),
    "attention, learned mask": lambda x, w: attention(x, w, w, w[0, 0]),
    "gather": lambda x, w: w.expand(N, -1, -1).gather(1, (x > 0).long()),
    "take_along_dim": lambda x, w: w.take_along_dim((x > 0).long(), 1),
    "indices": lambda x, w: w.expand(N, -1, -1)[tg.arange(N), tg.arange(N) % 256],
    "cdist": lambda x, w: tg.cdist(x, w),
    "cdist, p = 1": lambda x, w: tg.cdist(x[:100], w, 1),
}


@pytest.mark.parametrize("dtype", [tg.float32, tg.bfloat16], ids=str)
@pytest.mark.parametrize("use", USES)
def test_the_peak_does_not_grow_with_the_repeats(use, dtype):
    x, w = leaves((N, 1, 256), (1, 256, 256), dtype=dtype)
    _, peak = peak_of(lambda: USES[use](x, w).sum().backward())
    assert peak < 8 * MEGABYTE and w.grad.shape == w.shape


PICKS = {
    "gather": lambda x, i: x.gather(2, i[:, None, None].expand(-1, 3, 2)),
    "gather along the repeats": lambda x, i: x.gather(0, i[:, None, None].expand(-1, 3, 2)),
    "gather, transposed": lambda x, i: x.transpose(0, 2).gather(0, i.expand(2, 3, -1)),
    "take_along_dim": lambda x, i: x.take_along_dim(i[:, None, None], 1),
    "index_select": lambda x, i: x.index_select(1, i[:2]),
    "index_select of repeats": lambda x, i: x.index_select(0, i[:2]),
    "two indices": lambda x, i: x[tg.arange(len(i)), i],
    "two indices, apart": lambda x, i: x[i, :, -i],
    "after the repeats": lambda x, i: x[:, i[:3], i[3:6]],
}


@pytest.mark.parametrize("shape", [(1, 16, 16), (16, 16), (40, 1, 16), (1, 16, 1), ()], ids=str)
@pytest.mark.parametrize("pick", PICKS.values(), ids=PICKS)
def test_picking_from_an_expanded_tensor(pick, shape):
    (w,) = leaves(shape)
    index = tg.arange(40) * 7 % 16

    def gradient(x, fill=lambda x: x):
        return tg.func.grad(lambda x: pick(fill(x.expand(40, 16, 16)), index).sin().sum())(x)

    expected = gradient(w, lambda x: x * 1)
    for actual in (gradient(w), tg.jit(gradient)(w), tg.func.vmap(gradient)(tg.stack([w, w]))[1]):
        assert tg.allclose(actual, expected)
    second = [tg.autograd.grad(g.square().sum(), w)[0] for g in (gradient(w), expected)]
    assert tg.allclose(*second)
