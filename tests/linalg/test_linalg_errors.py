"""Bad matrices raise, naming the cause and the batch element."""

import math

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like import linalg
from tinygrad_like.linalg import LinAlgError


def ones_for(A):
    return A.new_ones(A.shape[-2], 1)


def solve(A):
    return linalg.solve(A, ones_for(A))


def solve_triangular(A):
    return linalg.solve_triangular(A, ones_for(A), upper=False)


def lstsq(A):
    return linalg.lstsq(A, ones_for(A))


def slogdet_gradient(A):
    linalg.slogdet(A.requires_grad_(A.is_floating_point())).logabsdet.sum().backward()


INVERTING = [solve, linalg.inv, linalg.cholesky, slogdet_gradient]
SQUARE = [*INVERTING, solve_triangular, linalg.det, linalg.eigh, linalg.eigvalsh]
ALL = [*SQUARE, lstsq, linalg.qr, linalg.svd, linalg.svdvals, linalg.pinv, linalg.matrix_rank]


def batch_with(matrix):
    batch = tg.eye(2).repeat(2, 3, 1, 1)
    batch[1, 2] = tg.tensor(matrix)
    return batch


@pytest.mark.parametrize("function", ALL)
@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize("place", [(0, 0), (1, 0), (1, 1)])
def test_nan_and_infinity(function, value, place):
    batch = batch_with([[1.0, 0], [0, 1]])
    batch[1, 2][place] = value
    with pytest.raises(LinAlgError, match=r"element \(1, 2\)\): the matrix contains NaN or inf"):
        function(batch)


@pytest.mark.parametrize("function", [linalg.solve, linalg.lstsq, linalg.cholesky_solve])
def test_nan_on_the_right_hand_side(function):
    A, B = tg.eye(2), tg.tensor([[1.0], [math.nan]])
    with pytest.raises(LinAlgError, match="right-hand side contains NaN"):
        function(B, A) if function is linalg.cholesky_solve else function(A, B)


def test_a_nan_gradient_passes_through():
    A = tg.eye(2, requires_grad=True)
    (solve(A) * math.nan).sum().backward()
    assert A.grad.isnan().all()


@pytest.mark.parametrize("function", [*INVERTING, solve_triangular])
@pytest.mark.parametrize("matrix", [[[1.0, 0], [0, 0]], [[0.0, 0], [0, 0]]])
def test_exactly_singular(function, matrix):
    with pytest.raises(LinAlgError, match=r"element \(1, 2\).*singular"):
        function(batch_with(matrix))


@pytest.mark.parametrize("function", INVERTING)
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize("size", [2, 3, 10, 60])
def test_singular_but_for_rounding(function, dtype, size):
    rng = np.random.default_rng(size)
    for _ in range(40):
        units = 10 ** rng.uniform(-3, 3, (size, 1))
        X = tg.tensor(rng.standard_normal((size, size - 1)) * units, dtype=dtype)
        with pytest.raises(LinAlgError, match="singular"):
            function(X @ X.T)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
def test_well_known_singular_matrices(dtype):
    counting = tg.arange(1, 10, dtype=dtype).reshape(3, 3)
    weights = tg.tensor(np.random.default_rng(0).random((200, 200)), dtype=dtype)
    weights = (weights + weights.T) * (weights + weights.T > 1.5)
    for A in (counting, counting / 10, weights.sum(1).diag() - weights):
        for function in (solve, linalg.inv):
            with pytest.raises(LinAlgError, match="singular"):
                function(A)


@pytest.mark.parametrize("function", [solve, linalg.inv])
@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize("rows", [300, 3000])
def test_the_normal_equations_of_collinear_columns(function, dtype, rows):
    rng = np.random.default_rng(rows)
    for _ in range(40):
        x, flag = rng.standard_normal((rows, 5)), rng.random(rows) < 0.4
        mixed = np.column_stack([x, x @ rng.standard_normal(5)])
        dummies = np.column_stack([x, np.full(rows, 0.1), 0.3 * flag, 0.3 * ~flag])
        for X in (tg.tensor(mixed, dtype=dtype), tg.tensor(dummies, dtype=dtype)):
            with pytest.raises(LinAlgError, match="singular"):
                function(X.T @ X)


@pytest.mark.parametrize("size", [2, 20])
def test_the_usual_jitter_gives_a_singular_covariance_its_factor(size):
    singular = tg.ones(size, size)
    with pytest.raises(LinAlgError, match="not positive definite"):
        linalg.cholesky(singular)
    jittered = singular + 1e-6 * tg.eye(size)
    L = linalg.cholesky(jittered).double()
    assert tg.allclose(L @ L.mT, jittered.double(), rtol=0, atol=2e-7)


def test_singular_even_if_the_system_has_solutions():
    A = tg.arange(1.0, 10).reshape(3, 3) / 10
    with pytest.raises(LinAlgError, match="singular"):
        linalg.solve(A, A.sum(1))


def test_indefinite():
    with pytest.raises(LinAlgError, match=r"element 2\).*not positive definite.*from -1 to 3"):
        linalg.cholesky(batch_with([[1.0, 2], [2, 1]])[1])


def test_a_triangular_solution_that_overflows():
    with pytest.raises(LinAlgError, match="overflows"):
        solve_triangular(tg.tensor([[1e-30, 0], [1, 1e-30]]))


@pytest.mark.parametrize("function", ALL)
def test_wrong_types(function):
    with pytest.raises(tg.DTypeError, match=r"int64; convert with \.float"):
        function(tg.eye(2, dtype=tg.int64))


@pytest.mark.parametrize("function", SQUARE)
def test_not_square(function):
    with pytest.raises(tg.ShapeError, match=r"square matrix.*\(2, 3\)"):
        function(tg.ones(2, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda A: linalg.inv(A.numpy()), TypeError, "use tg.tensor"),
        (lambda A: linalg.svd(A[0]), tg.ShapeError, r"got shape \(2,\)"),
        (lambda A: linalg.solve(A, tg.ones(3)), tg.ShapeError, "same number of rows"),
        (lambda A: linalg.solve(A.expand(2, 2, 2), tg.ones(3, 2, 1)), tg.ShapeError, "broadcast"),
        (lambda A: linalg.qr(A, "full"), ValueError, "mode"),
        (lambda A: linalg.eigh(A, "X"), ValueError, "UPLO"),
        (lambda A: linalg.lstsq(A, A, driver="fast"), ValueError, "driver"),
        (lambda A: linalg.pinv(A, 0.1, rtol=0.1), TypeError, "only one"),
        (lambda A: linalg.matrix_norm(A, 3), ValueError, "ord"),
        (lambda A: linalg.vector_norm(A, "fro"), ValueError, "matrix_norm"),
        (lambda A: linalg.norm(A[None], 2), tg.ShapeError, "one or two dims"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(tg.eye(2))
