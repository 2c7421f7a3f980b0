"""Square systems and inverses."""

import functools
import operator
from typing import Any

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._batching import over_batches
from tinygrad_like._tensor._tables import Array
from tinygrad_like.autograd.function import Function
from tinygrad_like.linalg._broadcasting import once_per_matrix, sum_to, summed_product
from tinygrad_like.linalg._checks import (
    EPSILON,
    as_system,
    check_finite,
    check_matrix,
    holds_vectors,
    refuse,
    rounding,
)
from tinygrad_like.linalg._lapack import (
    from_array,
    identity_like,
    nan_on_failure,
    to_array,
)

SINGULAR = (
    "the matrix is singular, or so nearly singular that rounding decides the result; "
    "use float64, add to its diagonal, or use lstsq or pinv"
)
# How far random probes may underestimate an inverse without a singular matrix slipping through.
PROBE_MARGIN = 100
# Up to this many unknowns, the way to LAPACK costs more than the work.
SMALL = 16
# The further roundings that a long sum collects. float32 has few digits to spare for a margin.
SUMMED = {_C.float32: 12, _C.float64: 116}


def _entry_error(A: Tensor) -> float:
    """Entries are often long sums, as in `X.T @ X`, and so carry several roundings each."""
    return rounding(A.dtype, A.shape[-1]) + SUMMED[A.dtype] * EPSILON[A.dtype]


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """X with `A X = B`, or with `X A = B` if not `left`. B may hold vectors or matrices."""
    check_matrix("solve", A, square=True)
    error = _entry_error(A)
    vectors = holds_vectors(A, B)
    A, B = as_system("solve", A, B.unsqueeze(-1 if left else -2) if vectors else B, left=left)
    check_finite("solve", B, "the right-hand side")
    X: Tensor = _Solve.apply(A, B, error)
    return X.squeeze(-1) if vectors else X if left else X.mT


def inv(A: Tensor) -> Tensor:
    """The inverse. To multiply by it, `solve` is faster and more accurate."""
    check_matrix("inv", A, square=True)
    return inverse(A, "inv", SINGULAR)


def matrix_power(input: Tensor, n: int) -> Tensor:
    """The product of `n` copies of a matrix, or of its inverse if `n` is negative."""
    check_matrix("matrix_power", input, square=True)
    n = operator.index(n)
    if n < 0:
        return matrix_power(inverse(input, "matrix_power", SINGULAR), -n)
    if n < 2:
        return input.clone() if n else identity_like(input).expand(input.shape).clone()
    half = matrix_power(input, n // 2)
    return half @ half @ input if n % 2 else half @ half


def inverse(A: Tensor, name: str, cause: str) -> Tensor:
    """The inverse, or an error in the words of the function that needs it."""
    found: Tensor = _Inverse.apply(A, name, cause)
    return found


class _Inverse(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, name: str, cause: str) -> Any:
        error = _entry_error(A)

        def invert(a: Tensor) -> Any:
            if a.shape[-1] <= SMALL:
                found = _solve_small(a, identity_like(a).expand(a.shape), error)
                if found is not None:
                    return found
            check_finite(name, a)
            return from_array(_checked_inverse(name, to_array(a), error, cause), a)

        found = over_batches(invert, A)
        ctx.save_for_backward(found)
        return found

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        transposed = ctx.saved_tensors[0].mT
        return -(transposed @ gradient @ transposed), None, None


class _Solve(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, B: Tensor, error: float) -> Any:
        def solver(a: Tensor, b: Tensor) -> Tensor:
            if (found := _solve_small(a, b, error)) is not None:
                return found
            check_finite("solve", a)
            return from_array(_checked_solve(to_array(a), to_array(b), error), b)

        X = over_batches(functools.partial(once_per_matrix, solver), A, B)
        ctx.save_for_backward(A, X)
        ctx.error, ctx.shape = error, B.shape
        return X

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        A, X = ctx.saved_tensors
        for_B = _Solve.apply(A.mT, gradient, ctx.error)
        for_A = -summed_product(for_B, X, A) if ctx.needs_input_grad[0] else None
        return for_A, sum_to(for_B, ctx.shape), None


@functools.lru_cache(maxsize=16)
def _probes(size: int) -> Array:
    """Two fixed random columns, whose solutions show how large an inverse is."""
    return np.random.default_rng(0).standard_normal((size, 2))


def probes_like(A: Tensor) -> Tensor:
    """The probes as right-hand sides for each matrix of A."""
    return from_array(_probes(A.shape[-1]), A).expand(*A.shape[:-1], 2)


def _solve_small(a: Tensor, b: Tensor, error: float) -> Tensor | None:
    """The solution, if the systems are small and too well conditioned to need any more care."""
    if a.shape[-1] > SMALL or b.shape[-1] > 4 * SMALL:
        return None
    found: Tensor | None = _C.solve_by_elimination(a, b, min(1 / error, 1e10))
    return found


def _checked_solve(a: Array, b: Array, error: float) -> Array:
    columns = b.shape[-1]
    sides = np.empty((*b.shape[:-1], columns + 2))
    sides[..., :columns], sides[..., columns:] = b, _probes(a.shape[-1])
    try:
        x = np.linalg.solve(a, sides)
        doubtful = _doubtful(a, x[..., columns:], error)
    except np.linalg.LinAlgError:
        x, doubtful = sides, np.full(a.shape[:-2], True)
    if doubtful.any():
        _careful_inverse("solve", a, doubtful, error, SINGULAR)
        scale = _row_scale(a[doubtful])
        x[doubtful, :, :columns] = np.linalg.solve(a[doubtful] / scale, b[doubtful] / scale)
    return x[..., :columns]


def _checked_inverse(name: str, a: Array, error: float, cause: str) -> Array:
    found = nan_on_failure(np.linalg.inv, a)
    doubtful = _doubtful(a, found, error)
    if doubtful.any():
        found[doubtful] = _careful_inverse(name, a, doubtful, error, cause)
    return found


def _doubtful(a: Array, solved: Array, error: float) -> Any:
    """Marks the matrices with large inverses: singular ones, and those that are badly scaled."""
    squares = "...ij,...ij->..."
    with np.errstate(all="ignore"):
        growth = np.einsum(squares, a, a) * np.einsum(squares, solved, solved)
    limit = max(a.shape[-1], 1) / (PROBE_MARGIN * error) ** 2
    return ~((growth > 0) & (growth < limit))


def _careful_inverse(name: str, a: Array, chosen: Array, error: float, cause: str) -> Array:
    """The inverses of the chosen matrices, unless rounding could make one of them singular.

    A relative change e of entry (i, j) changes the determinant by the fraction
    `e * a[i, j] * inverse[j, i]`. No scaling of rows or columns alters that product.
    """
    scale = _row_scale(a[chosen])
    balanced = a[chosen] / scale
    with np.errstate(all="ignore"):
        found = nan_on_failure(np.linalg.inv, balanced)
        sensitivity = np.linalg.norm(balanced * found.swapaxes(-2, -1), axis=(-2, -1))
        singular = np.zeros(a.shape[:-2], bool)
        singular[chosen] = ~(sensitivity * error < 1)
        refuse(name, singular, cause)
        return np.asarray(found / scale.swapaxes(-2, -1))


def _row_scale(a: Array) -> Array:
    """Powers of two that even out the rows, so that pivoting is not misled by their units."""
    return np.asarray(np.ldexp(0.5, np.frexp(np.abs(a).max(-1, keepdims=True, initial=0))[1]))
