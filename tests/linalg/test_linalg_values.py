"""Results on hard but valid input."""

import math

import numpy as np
import pytest

import tinygrad_like as tg
from linalg.cases import assert_close, definite, general, leaves, orthogonal
from tinygrad_like import linalg


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(4, 4), (6, 3), (3, 6), (0, 2), (2, 0)])
def test_factors_multiply_back(rng, shape):
    A = tg.tensor(general(rng, (2,), *shape))
    size = min(shape)
    for mode in ("reduced", "complete"):
        found = linalg.qr(A, mode)
        assert_close(found.Q @ found.R, A)
        assert_close(found.R.triu(), found.R, 0)
    found = linalg.svd(A)
    assert (found.U.shape[-1], found.Vh.shape[-2]) == shape
    assert_close(found.U[..., :size] * found.S.unsqueeze(-2) @ found.Vh[..., :size, :], A)
    assert_close(linalg.pinv(A), np.linalg.pinv(A.numpy()))
    assert linalg.matrix_rank(A).tolist() == [size, size]


def test_only_the_named_triangle_is_read(rng):
    (a,) = definite(rng, (), 4, 4)
    lower, upper = tg.tensor(np.tril(a)), tg.tensor(np.triu(a))
    assert_close(linalg.cholesky(lower), np.linalg.cholesky(a))
    assert_close(linalg.cholesky(upper, upper=True), np.linalg.cholesky(a).T)
    assert_close(linalg.eigh(lower).eigenvalues, np.linalg.eigvalsh(a))
    assert_close(linalg.eigvalsh(upper, "U"), np.linalg.eigvalsh(a))


@pytest.mark.parametrize(("size", "sides"), [(1, 3), (65, 1), (200, 7), (9, 500), (70, 300)])
@pytest.mark.parametrize("upper", [False, True])
def test_triangular_blocks_never_read_the_other_triangle(rng, size, sides, upper):
    a = rng.standard_normal((size, size)) / size + np.eye(size)
    a = np.triu(a) if upper else np.tril(a)
    b = rng.standard_normal((2, size, sides))
    found = linalg.solve_triangular(tg.tensor(np.where(a, a, np.nan)), tg.tensor(b), upper=upper)
    assert_close(a @ found.numpy(), b)


def shapes_given_to(monkeypatch, module, name):
    """A list that collects the shape of the first argument of each call."""
    shapes, solve = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda a, *rest: shapes.append(a.shape) or solve(a, *rest))
    return shapes


def test_triangular_solve_substitutes_only_in_small_blocks(monkeypatch):
    shapes = shapes_given_to(monkeypatch, tg._C, "solve_by_substitution")
    linalg.solve_triangular(tg.eye(1024), tg.ones(1024, 1), upper=False)
    assert 0 < max(size for size, _ in shapes) <= 64


@pytest.mark.parametrize(
    ("size", "module", "name"), [(3, tg._C, "solve_by_elimination"), (30, np.linalg, "solve")]
)
def test_a_broadcast_matrix_is_factorised_once(monkeypatch, size, module, name):
    shapes = shapes_given_to(monkeypatch, module, name)
    found = linalg.solve((2 * tg.eye(size)).expand(5, size, size), tg.ones(4, 5, size, 2))
    assert_close(found, np.full((4, 5, size, 2), 0.5))
    assert shapes == [(1, 1, size, size)]


@pytest.mark.parametrize(("dtype", "decades"), [(tg.float32, 8), (tg.float64, 60)])
def test_badly_scaled_matrices_are_solved(rng, dtype, decades):
    for size in (2, 3, 10):
        a, (spd,) = general(rng, (20,), size, size), definite(rng, (20,), size, size)
        rows, columns = 10 ** rng.uniform(-decades, decades, (2, 20, size, 1))
        A, x = tg.tensor(rows * a * columns.mT, dtype=dtype), rng.standard_normal((20, size, 1))
        found = linalg.solve(A, tg.tensor(rows * (a @ x), dtype=dtype))
        tolerance = 1e3 * tg.finfo(dtype).eps
        assert_close(found.numpy() * columns, x, tolerance)
        assert_close(linalg.inv(A).numpy() * columns * rows.mT, np.linalg.inv(a), tolerance)
        factor = linalg.cholesky(tg.tensor(rows * spd * rows.mT, dtype=dtype))
        assert_close(factor.numpy() / rows, np.linalg.cholesky(spd), tolerance)


def test_ill_conditioned_matrices_with_digits_left_are_accepted():
    hilbert = tg.tensor(1 / (np.arange(10)[:, None] + np.arange(10) + 1))
    assert_close(linalg.solve(hilbert, hilbert.sum(1)), np.ones(10), 5e-3)
    assert_close(linalg.cholesky(hilbert).square().sum(1), hilbert.diagonal())
    x = tg.linspace(0, 1, 30)
    kernel = (-(x[:, None] - x).square()).exp() + 1e-6 * tg.eye(30)
    assert_close(linalg.cholesky(kernel).square().sum(1), kernel.diagonal(), 1e-6)


def test_mixed_dtypes_promote():
    A, B = tg.eye(2, requires_grad=True), tg.ones(2, 1, dtype=tg.float64)
    for X in (linalg.solve(A, B), linalg.lstsq(A, B)[0], linalg.solve_triangular(A, B, upper=True)):
        assert X.dtype == tg.float64
        assert tg.autograd.grad(X.sum(), A)[0].dtype == tg.float32


@pytest.mark.parametrize(("dtype", "decades"), [(tg.float32, 12), (tg.float64, 100)])
def test_lstsq_does_not_depend_on_the_units_of_columns(rng, dtype, decades):
    a, b = rng.standard_normal((50, 4)), rng.standard_normal(50)
    units = 10.0 ** (decades * np.array([0, 1, -1, 0.5]))
    plain, scaled = leaves([a, b], dtype), leaves([a * units, b], dtype)
    found, expected = linalg.lstsq(*scaled), linalg.lstsq(*plain).solution
    tolerance = 100 * tg.finfo(dtype).eps
    assert found.rank == 4
    assert_close(found.solution * tg.tensor(units), expected, tolerance)
    (found.solution * tg.tensor(units)).sum().backward()
    expected.sum().backward()
    assert_close(scaled[0].grad * tg.tensor(units), plain[0].grad, tolerance)
    assert_close(scaled[1].grad, plain[1].grad, tolerance)


def test_lstsq_fits_a_polynomial_in_calendar_years():
    years = np.arange(1990.0, 2021)
    a, exact = np.vander(years, 4), np.array([1.0, -6000, 12e6, -8e9])
    assert_close(
        linalg.lstsq(tg.tensor(a), tg.tensor(a @ exact))[0] / tg.tensor(exact), [1] * 4, 1e-7
    )


def test_lstsq_keeps_the_rank_of_a_long_float32_matrix(rng):
    x = rng.uniform(100, 101, 200_000)
    found = linalg.lstsq(tg.tensor(np.stack([x, x**0], 1)).float(), tg.tensor(2 * x - 3).float())
    assert_close(found.solution, [2, -3], 1e-4)


@pytest.mark.parametrize("unit", [1, 2**-30, 2**30])
def test_rank_deficient_lstsq_gives_the_shortest_solution(rng, unit):
    u, v = rng.integers(-9, 9, (2, 20)).astype(float)
    a = np.stack([u, v * unit, 2 * u, 0 * u], 1)
    found = linalg.lstsq(tg.tensor(a), tg.tensor(5 * u + 3 * v))
    assert found.rank == 2
    assert_close(found.solution * tg.tensor([1.0, unit, 1, 1]), [1, 3, 2, 0], 1e-6)


def test_wide_lstsq_with_a_huge_column():
    big = 2.0**70
    A = tg.tensor([[1, big, 0], [0, big, 1]], dtype=tg.float64)
    found = linalg.lstsq(A, tg.tensor([1.0, 3.0], dtype=tg.float64)).solution
    assert_close(found * tg.tensor([1, big, 1]), [-1, 2, 1])


def test_the_driver_chooses_the_other_results(rng):
    a, b = rng.standard_normal((6, 3)), rng.standard_normal((6, 2))
    found = linalg.lstsq(tg.tensor(a), tg.tensor(b), driver="gelsd")
    for ours, expected in zip(found, np.linalg.lstsq(a, b), strict=True):
        assert_close(ours, expected)
    default = linalg.lstsq(tg.tensor(a), tg.tensor(b))
    assert (default.residuals.shape, default.singular_values.shape) == ((0,), (0,))


def test_tolerances_choose_the_rank(rng):
    A = tg.tensor(orthogonal(rng, 4, 4) * [10, 1, 1e-3, 0])
    assert linalg.matrix_rank(A) == 3
    assert linalg.matrix_rank(A, rtol=0.01) == linalg.matrix_rank(A, 0.01) == 2
    assert linalg.matrix_rank(A, atol=tg.tensor([2.0, 0.5, 20])).tolist() == [1, 2, 0]
    assert linalg.matrix_rank(tg.diag(tg.tensor([-1.0, 0, 2])), hermitian=True) == 2
    assert_close(linalg.pinv(A, rtol=0.01), np.linalg.pinv(A.numpy(), 0.01))


def test_determinants_at_the_extremes():
    assert linalg.det(tg.ones(3, 3)) == 0
    assert [x.item() for x in linalg.slogdet(tg.ones(3, 3))] == [0, -math.inf]
    assert linalg.det(tg.ones(0, 0)) == 1
    assert linalg.det(1e3 * tg.eye(200)) == math.inf
    assert_close(tg.stack(linalg.slogdet(-1e3 * tg.eye(201))), [-1, 201 * math.log(1e3)], 1e-6)
    assert linalg.logdet(-tg.eye(1)).isnan()


@pytest.mark.parametrize("order", [None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf])
@pytest.mark.parametrize("dim", [(0, 2), (2, 1), (-1, 0)])
@pytest.mark.parametrize("keepdim", [False, True])
def test_matrix_norms_along_any_dims(rng, order, dim, keepdim):
    a = rng.standard_normal((2, 3, 4))
    found = linalg.norm(tg.tensor(a), order, dim, keepdim)
    assert_close(found, np.linalg.norm(a, order, dim, keepdim))


@pytest.mark.parametrize("order", [None, 0, 1, -1, 0.5, 2, 3, math.inf, -math.inf])
def test_vector_norms(rng, order):
    a = rng.standard_normal(5)
    assert_close(linalg.norm(tg.tensor(a), order), np.linalg.norm(a, order))


def test_norms_of_zeros_have_zero_gradients():
    A = tg.zeros(2, 2, requires_grad=True)
    (linalg.norm(A) + linalg.vector_norm(A, dim=1).sum() + linalg.matrix_norm(A, 1)).backward()
    assert not A.grad.any()


@pytest.mark.parametrize(("rows", "small"), [(200_000, 1e-2), (5000, 1e-4)])
def test_the_rank_of_a_long_float32_matrix_does_not_fall_with_its_length(rng, rows, small):
    x = tg.tensor(rng.normal(size=(rows, 2)) * [1, small], dtype=tg.float32)
    assert linalg.matrix_rank(x) == linalg.matrix_rank(x.T) == 2
    assert_close(linalg.pinv(x) @ x.sum(1), [1, 1], 1e-3)
    assert_close(linalg.lstsq(x, x.sum(1)).solution, [1, 1], 1e-3)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize(("rows", "rank", "columns"), [(20_000, 2, 3), (300, 200, 250), (5, 1, 4)])
def test_a_rounded_product_keeps_its_low_rank(rng, rows, rank, columns, dtype):
    a, b = (tg.tensor(rng.uniform(size=s), dtype=dtype) for s in [(rows, rank), (rank, columns)])
    product = (a - 0.4) @ (b - 0.4)
    assert linalg.matrix_rank(product) == linalg.lstsq(product, a[:, 0]).rank == rank
    assert_close((linalg.pinv(product) @ product).trace(), rank, 1e-3)


@pytest.mark.parametrize("scale", [3e38, 1e20, 1e-20, 1e-37])
def test_ranks_conditions_and_pseudoinverses_at_any_magnitude(scale):
    unit = tg.tensor([[1.0, 1], [-0.5, 0.5]])
    A = unit * scale
    assert linalg.matrix_rank(A) == 2
    for p in (None, -2, 1, "fro"):
        assert_close(linalg.cond(A, p), linalg.cond(unit, p).item(), 1e-6)
    if scale < 1e38:
        assert_close(linalg.pinv(A) * scale, [[0.5, -1], [0.5, 1]], 1e-6)


@pytest.mark.parametrize(
    "function",
    [
        linalg.pinv,
        linalg.cholesky_inverse,
        lambda L: linalg.solve_triangular(L, L.T, upper=False),
        lambda L: linalg.lstsq(L[:, :3], L[:, 3:], driver="gelsd").residuals,
    ],
)
def test_autocast_does_not_coarsen_a_solution(rng, function):
    L = tg.tensor(rng.normal(size=(40, 40)), dtype=tg.float32).tril() + 8 * tg.eye(40)
    with tg.autocast("cpu"):
        found = function(L)
    assert found.dtype == tg.float32
    assert_close(found, function(L).numpy(), 1e-5)
