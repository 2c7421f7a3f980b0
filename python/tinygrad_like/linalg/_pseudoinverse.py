"""Pseudoinverses and ranks."""

import math
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._precision import unlowered_product
from tinygrad_like.autograd.function import Function
from tinygrad_like.linalg._broadcasting import sum_to
from tinygrad_like.linalg._checks import (
    EPSILON,
    anywhere,
    check_finite,
    check_matrix,
    rounding,
)
from tinygrad_like.linalg._lapack import largest
from tinygrad_like.linalg._spectral import eigvalsh, svd, svdvals

Tolerance = float | Tensor | None

ENTRY_ROUNDINGS = 32  # what an entry may have collected in the steps that computed it


def pinv(
    A: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """The pseudoinverse. Singular values up to `max(atol, rtol * largest)` count as 0."""
    check_matrix("pinv", A, square=hermitian)
    check_finite("pinv", A)
    if rcond is not None and rtol is not None:
        raise TypeError("linalg.pinv: rcond is another name for rtol; give only one of them")
    if hermitian:
        A = A.tril() + A.tril(-1).mT
    return truncated_inverse(A, atol, rtol if rcond is None else rcond)[0]


def matrix_rank(
    A: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """The number of singular values above `max(atol, rtol * largest)`."""
    check_matrix("matrix_rank", A, square=hermitian)
    check_finite("matrix_rank", A)
    if tol is not None and atol is not None:
        raise TypeError("linalg.matrix_rank: tol is another name for atol; give only one of them")
    wide = A.detach().double()  # The largest singular value may be out of float32's range.
    S = eigvalsh(wide).abs() if hermitian else svdvals(wide)
    return _kept(A, S, atol if tol is None else tol, rtol).sum(-1)


def _default_rtol(A: Tensor) -> float:
    """The singular value, beside the largest, that rounding can give a matrix of lower rank.

    The error of factorising grows with the longer side, but is that of float64. The entries' own
    errors do not, as the singular values grow alike; each may be a sum along the shorter side.
    """
    short, long = sorted(A.shape[-2:])
    roundings = min(long, ENTRY_ROUNDINGS + 2 * math.sqrt(short))
    return max(EPSILON[A.dtype] * roundings, EPSILON[_C.float64] * long)


def _kept(A: Tensor, S: Tensor, atol: Tolerance, rtol: Tolerance) -> Tensor:
    """Marks the singular values that count. A positive `atol` replaces the default `rtol`."""
    absolute = _C.as_tensor(0.0 if atol is None else atol, dtype=S.dtype, device=S.device)
    if rtol is None:
        rtol = (absolute <= 0).to(S.dtype) * _default_rtol(A)
    cutoff = _C.maximum(absolute, largest(S.unsqueeze(-1))[..., 0, 0] * rtol)
    return cutoff.clamp(min=0).unsqueeze(-1) < S


def truncated_inverse(A: Tensor, atol: Tolerance, rtol: Tolerance) -> tuple[Tensor, Tensor]:
    """The pseudoinverse from the singular values above the tolerances, and their number."""
    U, S, Vh = svd(A.detach().double(), full_matrices=False)
    kept = _kept(A, S, atol, rtol)
    inverse = (Vh.mT @ (U.mT * S.reciprocal().where(kept, 0.0).unsqueeze(-1))).to(A.dtype)
    rank = kept.sum(-1)
    if not A.requires_grad:
        return inverse, rank
    if anywhere(~kept & (largest(S.unsqueeze(-1))[..., 0] * rounding(A.dtype, 0) < S)):
        # More than rounding was cut off, so this is the pseudoinverse of another matrix.
        rows = svd(A, full_matrices=False).Vh * kept.unsqueeze(-1)
        A = unlowered_product(unlowered_product(A, rows.mT), rows)
    return Pinv.apply(A, inverse, rank), rank


def has_null_space(A: Tensor, rank: Tensor) -> bool:
    """Whether any matrix of the batch has dependent columns."""
    return A.shape[-2] < A.shape[-1] or anywhere(rank < A.shape[-1])


class Pinv(Function):
    """Gives a pseudoinverse its derivative among the matrices of the same rank."""

    @staticmethod
    def forward(ctx: Any, A: Tensor, inverse: Tensor, rank: Tensor) -> Any:
        inverse = inverse.clone()
        ctx.save_for_backward(A, inverse)
        ctx.rank = rank
        return inverse

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        A, P = ctx.saved_tensors
        wide = A.shape[-2] < A.shape[-1]
        if wide:  # Transposing keeps every square product below on the short side.
            A, P, gradient = A.mT, P.mT, gradient.mT
        overlap = gradient @ P.mT
        found = (gradient.mT - P.mT @ (gradient @ A).mT) @ (P @ P.mT) - P.mT @ overlap
        if has_null_space(A, ctx.rank):
            found = found + P.mT @ (overlap.mT - overlap.mT @ (P @ A))
        return sum_to(found.mT if wide else found, ctx.saved_tensors[0].shape), None, None
