"""Positive definite matrices."""

from typing import Any

import numpy as np

from tinygrad_like._C import Tensor
from tinygrad_like._common._batching import over_batches
from tinygrad_like._common._precision import unlowered_product
from tinygrad_like._tensor._tables import Array
from tinygrad_like.autograd.function import Function
from tinygrad_like.linalg._checks import (
    EPSILON,
    anywhere,
    check_finite,
    check_matrix,
    error_at,
    refuse,
    rounding,
)
from tinygrad_like.linalg._lapack import (
    diagonal,
    factorise,
    identity_like,
    nan_on_failure,
)
from tinygrad_like.linalg._solve import probes_like
from tinygrad_like.linalg._triangular import checked_substitute, substitute

SINGULAR = (
    "the matrix is not positive definite: it is singular, or so nearly singular that rounding "
    "decides the result; add to its diagonal, or use float64"
)


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """Lower triangular L with `A = L L.mT`, from A's lower triangle; or both upper."""
    check_matrix("cholesky", A, square=True)
    check_finite("cholesky", A)
    L: Tensor = _Cholesky.apply(A.mT if upper else A)
    return L.mT if upper else L


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """X with `A X = input`, given the Cholesky factor `input2` of A."""
    check_matrix("cholesky_solve", input2, square=True)
    L = input2.mT if upper else input2
    halfway = checked_substitute("cholesky_solve", L, input, upper=False)
    return checked_substitute("cholesky_solve", L.mT, halfway, upper=True)


def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of A, given its Cholesky factor."""
    check_matrix("cholesky_inverse", input, square=True)
    L = input.mT if upper else input
    root = checked_substitute("cholesky_inverse", L, identity_like(L), upper=False)
    return unlowered_product(root.mT, root)


class _Cholesky(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Any:
        L = factorise(_factor, A)
        # A pivot that kept little of its diagonal entry may be nothing but rounding.
        if anywhere(diagonal(L).square() < diagonal(A) * EPSILON[A.dtype] ** 0.25):
            over_batches(_refuse_singular, A, L)
        ctx.save_for_backward(L)
        return L

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        (L,) = ctx.saved_tensors
        lower = (L.mT @ gradient).tril()
        middle = (lower + lower.tril(-1).mT) / 2
        return substitute(L.mT, substitute(L.mT, middle, upper=True).mT, upper=True)


def _factor(a: Array) -> Array:
    factor = nan_on_failure(np.linalg.cholesky, a)
    failed = np.isnan(factor[..., :1, :1])
    if not np.count_nonzero(failed):
        return factor
    position = tuple(np.argwhere(failed)[0][:-2])
    values = np.linalg.eigvalsh(a[position])
    cause = (
        f"the matrix is not positive definite: its eigenvalues range from {values[0]:.3g} to "
        f"{values[-1]:.3g}; if it is only singular, add to its diagonal"
    )
    raise error_at("cholesky", position, cause)


def _refuse_singular(A: Tensor, L: Tensor) -> None:
    """Estimates the least eigenvalue of A, scaled to a unit diagonal, by inverse iteration."""
    L = L / diagonal(A).sqrt().unsqueeze(-1)
    direction = substitute(L.mT, substitute(L, probes_like(L), upper=False), upper=True)
    direction = direction / direction.norm(dim=-2, keepdim=True)
    least = 1 / substitute(L, direction, upper=False).square().sum(-2).amax(-1)
    # Less margin than `solve` has: a jitter of 1e-6 in float32 is only eight roundings.
    refuse("cholesky", ~(least > rounding(A.dtype, L.shape[-1]) / 2), SINGULAR)
