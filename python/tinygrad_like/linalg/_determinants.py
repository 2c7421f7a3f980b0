"""Determinants. That of a singular matrix has derivatives too, since it is a polynomial."""

from typing import Any, NamedTuple

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._tensor._tables import Array
from tinygrad_like.autograd.function import Function
from tinygrad_like.linalg._checks import anywhere, check_finite, check_matrix, is_tracked
from tinygrad_like.linalg._lapack import factorise, identity_like, largest, nan_on_failure
from tinygrad_like.linalg._solve import inverse

# Past this condition number, the short formula for a second derivative loses too many digits.
WELL_CONDITIONED = 1e5
NO_DERIVATIVE = (
    "the log-determinant has no derivative, because the matrix is singular or within rounding of "
    "it; add to its diagonal, or use float64"
)


class Slogdet(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def det(A: Tensor) -> Tensor:
    """The determinant. For large matrices it overflows where `slogdet` does not."""
    check_matrix("det", A, square=True)
    check_finite("det", A)
    found: Tensor = _Det.apply(A.double()) if is_tracked(A) else factorise(_determinant, A)
    return found.to(A.dtype)


def slogdet(A: Tensor) -> Slogdet:
    """The determinant's sign, and the log of its magnitude: 0 and -inf if it is 0."""
    check_matrix("slogdet", A, square=True)
    check_finite("slogdet", A)
    return Slogdet(*(_Slogdet.apply(A) if is_tracked(A) else factorise(np.linalg.slogdet, A)))


def logdet(input: Tensor) -> Tensor:
    """The log of the determinant: -inf if that is 0, and NaN if it is negative."""
    sign, logabsdet = slogdet(input)
    return logabsdet + sign.log()


class _Slogdet(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Any:
        sign, logabsdet = factorise(np.linalg.slogdet, A)
        ctx.save_for_backward(A)
        ctx.mark_non_differentiable(sign)
        return sign, logabsdet

    @staticmethod
    def backward(ctx: Any, _: Tensor, gradient: Tensor) -> Any:
        (A,) = ctx.saved_tensors
        return gradient[..., None, None] * inverse(A, "slogdet", NO_DERIVATIVE).mT


class _Det(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Any:
        determinant = factorise(_determinant, A)
        ctx.save_for_backward(A, determinant.clone())
        return determinant

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return gradient[..., None, None] * _Cofactors.apply(*ctx.saved_tensors)


class _Cofactors(Function):
    """The gradient of the determinant: `det(A) * inv(A).mT` wherever the inverse exists."""

    @staticmethod
    def forward(ctx: Any, A: Tensor, determinant: Tensor) -> Any:
        inverted = factorise(lambda a: nan_on_failure(np.linalg.inv, a), A)
        determinant = determinant[..., None, None]
        cofactors = determinant * inverted.mT
        singular = (determinant == 0) | ~largest(cofactors).isfinite()
        if anywhere(singular):
            cofactors = _C.where(singular, _cofactors_by_svd(A), cofactors)
        ctx.doubtful = singular | (largest(A) * largest(inverted) > WELL_CONDITIONED)
        ctx.save_for_backward(A, cofactors)
        return cofactors

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        A, cofactors = ctx.saved_tensors
        if not anywhere(ctx.doubtful):
            turned = inverse(A, "det", NO_DERIVATIVE).mT
            along = (turned * gradient).sum((-2, -1), keepdim=True)
            return along * cofactors - turned @ gradient.mT @ cofactors, None
        # The determinant is linear in each column, so its derivative along `gradient` is a sum
        # of determinants, each with one column replaced.
        replaced = identity_like(A).bool().unsqueeze(-2)
        matrices = gradient.unsqueeze(-3).where(replaced, A.unsqueeze(-3))
        terms = _Cofactors.apply(matrices, factorise(_determinant, matrices))
        return terms.masked_fill(replaced, 0.0).sum(-3), None


def _determinant(a: Array) -> Any:
    with np.errstate(all="ignore"):
        return np.linalg.det(a)


def _cofactors_by_svd(A: Tensor) -> Tensor:
    def run(a: Array) -> Any:
        u, s, vh = np.linalg.svd(a)
        return u, s, vh, np.linalg.det(u), np.linalg.det(vh)

    found: tuple[Tensor, ...] = factorise(run, A)
    U, S, Vh, sign_U, sign_V = found
    others = S.unsqueeze(-2).where(identity_like(A) == 0, 1.0).prod(-1)
    return (U * (others * (sign_U * sign_V).unsqueeze(-1)).unsqueeze(-2)) @ Vh
