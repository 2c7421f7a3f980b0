"""Triangular systems, by substitution in blocks."""

import functools
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._batching import over_batches
from tinygrad_like._common._precision import unlowered_product
from tinygrad_like.autograd.function import Function
from tinygrad_like.linalg._broadcasting import once_per_matrix, sum_to, summed_product
from tinygrad_like.linalg._checks import as_system, check_finite, check_matrix, refuse
from tinygrad_like.linalg._lapack import diagonal, identity_like

# A block is halved until it has so few rows, or is so little work, that a matrix product gains
# less than it costs.
FEW_ROWS = 16
LITTLE_WORK = 8192


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """X with `A X = B`, or with `X A = B` if not `left`. Only one triangle of A is read."""
    return checked_substitute("solve_triangular", A, B, upper, left, unitriangular)


def checked_substitute(
    name: str, A: Tensor, B: Tensor, upper: bool, left: bool = True, unit: bool = False
) -> Tensor:
    """`substitute` for a caller's own arguments."""
    check_matrix(name, A, square=True)
    A, B = as_system(name, A, B, left=left)
    upper = bool(upper) == bool(left)
    if unit:
        A = _triangle(A, upper, 1) + identity_like(A)
    X = substitute(A, B, upper=upper)
    # A fault spreads to the solution, which is far smaller to search than the matrix.
    if not (_C.all_true(X.isfinite()) and _C.all_true(diagonal(A).isfinite())):
        check_finite(name, _triangle(A, upper))
        check_finite(name, B, "the right-hand side")
        refuse(name, (diagonal(A) == 0).any(-1), "the matrix is singular: its diagonal has a 0")
        refuse(
            name, ~X.isfinite().all((-2, -1)), "the matrix is so nearly singular that X overflows"
        )
    return X if left else X.mT


def substitute(A: Tensor, B: Tensor, *, upper: bool) -> Tensor:
    """Solves `A X = B` without checks. A and B have the same dtype and number of dims."""
    X: Tensor = _Substitute.apply(A, B, upper)
    return X


class _Substitute(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, B: Tensor, upper: bool) -> Any:
        solver = functools.partial(_by_halves, upper=upper)
        X = over_batches(functools.partial(once_per_matrix, solver), A, B)
        ctx.save_for_backward(A, X)
        ctx.upper, ctx.shape = upper, B.shape
        return X

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        A, X = ctx.saved_tensors
        for_B = substitute(A.mT, gradient, upper=not ctx.upper)
        needed = ctx.needs_input_grad[0]
        for_A = _triangle(summed_product(-for_B, X, A), ctx.upper) if needed else None
        return for_A, sum_to(for_B, ctx.shape), None


def _triangle(A: Tensor, upper: bool, offset: int = 0) -> Tensor:
    return A.triu(offset) if upper else A.tril(-offset)


def _by_halves(A: Tensor, B: Tensor, upper: bool) -> Tensor:
    """Solves for one half of the unknowns, and moves it to the right side of the other half."""
    size = A.shape[-1]
    if size <= FEW_ROWS or size * B.numel() <= LITTLE_WORK:
        return _C.solve_by_substitution(A, B, upper)
    first, second = slice(size // 2), slice(size // 2, None)
    if upper:
        first, second = second, first
    known = _by_halves(A[..., first, first], B[..., first, :], upper)
    remainder = B[..., second, :] - unlowered_product(A[..., second, first], known)
    rest = _by_halves(A[..., second, second], remainder, upper)
    return _C.cat([rest, known] if upper else [known, rest], -2)
