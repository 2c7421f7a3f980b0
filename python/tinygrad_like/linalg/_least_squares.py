"""Least squares, whatever the rank and the units of the columns."""

from typing import Any, NamedTuple

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._precision import unlowered_product
from tinygrad_like.autograd.function import Function
from tinygrad_like.linalg._broadcasting import sum_to
from tinygrad_like.linalg._checks import (
    anywhere,
    as_system,
    check_finite,
    check_matrix,
    holds_vectors,
    rounding,
)
from tinygrad_like.linalg._lapack import column_peaks, factorise, identity_like, largest
from tinygrad_like.linalg._pseudoinverse import Pinv, has_null_space, truncated_inverse
from tinygrad_like.linalg._qr import qr
from tinygrad_like.linalg._solve import PROBE_MARGIN, probes_like
from tinygrad_like.linalg._spectral import svd, svdvals
from tinygrad_like.linalg._triangular import substitute


class Lstsq(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Lstsq:
    """The shortest X that minimises `|A X - B|`.

    Without `rcond`, the rank does not depend on the units of A's columns. With it, singular
    values up to `rcond` times the largest count as 0. `driver` chooses which other results are
    filled: the rank by default, all with "gelsd" or "gelss", and the residuals with "gels".
    """
    check_matrix("lstsq", A)
    if driver not in (None, "gels", "gelsy", "gelsd", "gelss"):
        raise ValueError(
            f"linalg.lstsq: driver must be gels, gelsy, gelsd or gelss, got {driver!r}"
        )
    rows, columns = A.shape[-2:]
    error = rounding(A.dtype, max(rows, columns))
    vectors = holds_vectors(A, B)
    A, B = as_system("lstsq", A, B.unsqueeze(-1) if vectors else B)
    check_finite("lstsq", A)
    check_finite("lstsq", B, "the right-hand side")
    if rcond is None:
        X, rank = _Lstsq.apply(A.double(), B.double(), error)
    else:
        inverse, rank = truncated_inverse(A.double(), None, rcond if rcond >= 0 else error)
        X = inverse @ B
    X, empty = X.to(A.dtype), A.new_empty(0)
    has_residuals = (
        driver not in (None, "gelsy") and rows > columns and not anywhere(rank < columns)
    )
    return Lstsq(
        X.squeeze(-1) if vectors else X,
        (unlowered_product(A, X) - B).square().sum(-2) if has_residuals else empty,
        empty.long() if driver == "gels" else rank.expand(X.shape[:-2]).clone(),
        svdvals(A).expand(*X.shape[:-2], -1) if driver in ("gelsd", "gelss") else empty,
    )


def _unit_columns(A: Tensor) -> tuple[Tensor, Tensor]:
    """A with columns of length 1 or 0, and the row of factors that restores it."""
    peaks = column_peaks(A)
    peaks = peaks.where(peaks > 0, 1.0)
    scale = peaks * (A / peaks).norm(dim=-2, keepdim=True).clamp(min=1)
    return A / scale, scale


def _balanced_rank(R: Tensor, error: float) -> Tensor:
    """The rank of a triangle whose columns are brought to the same length."""
    balanced, size = _unit_columns(R)[0], R.shape[-1]
    if R.shape[-2] == size:  # A small inverse shows full rank far sooner than an SVD.
        growth = substitute(balanced, probes_like(R), upper=True).norm(dim=(-2, -1))
        if not anywhere(~(growth * (size**0.5 * PROBE_MARGIN * error) < 1)):
            return _C.full_like(growth, size, dtype=_C.int64)
    S = svdvals(balanced)
    return (S[..., :1] * error < S).sum(-1)


def _balanced_inverse(A: Tensor, rank: Tensor, error: float) -> Tensor:
    """The pseudoinverse for a known rank, as accurate as if all columns had the same units."""
    if not has_null_space(A, rank):
        Q, R = qr(A)
        return substitute(R, Q.mT, upper=True)
    balanced, scale = _unit_columns(A)
    U, S, Vh = svd(balanced, full_matrices=False)
    kept = (_C.arange(S.shape[-1], device=A.device) < rank.unsqueeze(-1)).unsqueeze(-1)
    reciprocals = S.unsqueeze(-1).reciprocal().where(kept, 0.0)
    rows, targets = Vh * kept, U.mT * reciprocals
    # A column that depends on no other has the same coefficient in every best fit. Counting its
    # length would only let rounding trade it for huge coefficients elsewhere.
    noise = (error * largest(reciprocals)).clamp(max=1e-3).square() + rounding(A.dtype, A.shape[-1])
    weights = scale.where(1 - rows.square().sum(-2, keepdim=True) > noise, largest(scale))
    # QR finds the shortest Z with `(rows * weights) Z = targets`. It keeps small rows accurate if
    # they come last.
    order = weights.mT.argsort(-2, descending=True)
    Q, R = qr((rows * weights).mT.take_along_dim(order, -2))
    Z = Q @ substitute(R.where(kept, identity_like(R)).mT, targets, upper=False)
    return Z.take_along_dim(order.argsort(-2), -2) * (weights / scale).mT


class _Lstsq(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, B: Tensor, error: float) -> Any:
        R, target = _reduced(A, B)
        rank = _balanced_rank(R, error)
        if has_null_space(A, rank):
            inverse = _balanced_inverse(R, rank, error)
            X = inverse @ target
            X = X + inverse @ (target - R @ X)
        else:
            X = substitute(R, target, upper=True)
        ctx.save_for_backward(A, B, X)
        ctx.rank, ctx.error = rank, error
        return X, rank.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> Any:
        A, B, X = ctx.saved_tensors
        inverse = Pinv.apply(A, _balanced_inverse(A.detach(), ctx.rank, ctx.error), ctx.rank)
        for_B = inverse.mT @ gradient
        for_A = (B - A @ X) @ (inverse @ for_B).mT - for_B @ X.mT
        if has_null_space(A, ctx.rank):
            for_A = for_A + (inverse.mT @ X) @ (gradient - A.mT @ for_B).mT
        return sum_to(for_A, A.shape), sum_to(for_B, B.shape), None


def _reduced(A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    """R and `Q.mT @ B` for `A = Q R`: the same problem in no more rows than columns."""
    columns = A.shape[-1]
    if A.shape[:-2] != B.shape[:-2] or B.shape[-1] > columns:
        Q, R = qr(A.detach())
        return R, Q.mT @ B
    both = factorise(lambda a: np.linalg.qr(a, "r"), _C.cat([A, B], -1))
    return both[..., :columns, :columns], both[..., :columns, columns:]
