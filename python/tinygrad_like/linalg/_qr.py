"""The QR factorisation, and the columns that complete an orthonormal basis."""

from typing import Any, NamedTuple

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.autograd.function import Function
from tinygrad_like.linalg._checks import EPSILON, check_finite, check_matrix, refuse, rounding
from tinygrad_like.linalg._lapack import column_peaks, diagonal, factorise, largest
from tinygrad_like.linalg._triangular import substitute


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """`A = Q R` with orthonormal columns in Q. "complete" makes Q square, and "r" leaves it out."""
    check_matrix("qr", A)
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"linalg.qr: mode must be 'reduced', 'complete' or 'r', got {mode!r}")

    check_finite("qr", A)
    if mode == "r" and not A.requires_grad:
        return QR(A.new_empty(0), factorise(lambda a: np.linalg.qr(a, "r"), A))
    Q, R = factorise(lambda a: np.linalg.qr(a, "complete" if mode == "complete" else "reduced"), A)
    if A.requires_grad:
        size = min(A.shape[-2:])
        thin, top = _QR.apply(A, Q[..., :size], R[..., :size, :])
        Q, R = completed("qr", thin, Q), _C.cat([top, R[..., size:, :]], -2)
    return QR(A.new_empty(0) if mode == "r" else Q, R)


def completed(name: str, thin: Tensor, full: Tensor) -> Tensor:
    """The columns of `thin`, then the remaining ones of `full`, which turn along with them."""
    size = thin.shape[-1]
    if size == full.shape[-1]:
        return thin
    return _C.cat([thin, _Complement.apply(thin, full[..., size:], name)], -1)


class _Complement(Function):
    @staticmethod
    def forward(ctx: Any, thin: Tensor, rest: Tensor, name: str) -> Any:
        rest = rest.clone()
        ctx.save_for_backward(thin, rest)
        ctx.name = name
        return rest

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        thin, rest = ctx.saved_tensors
        turning = rest.detach().mT @ gradient.detach()
        noise = largest(gradient.detach()) * EPSILON[rest.dtype] ** 0.5
        refuse(
            ctx.name,
            ((turning - turning.mT).abs() > noise).any((-2, -1)),
            "there is no derivative: the result depends on the choice of the vectors that "
            "complete the basis, which is arbitrary; use the reduced factorisation",
        )
        return -(rest @ (gradient.mT @ thin)), None, None


class _QR(Function):
    """Gives the reduced factors of A their derivative."""

    @staticmethod
    def forward(ctx: Any, A: Tensor, Q: Tensor, R: Tensor) -> Any:
        Q, R = Q.clone(), R.clone()
        ctx.save_for_backward(Q, R)
        return Q, R

    @staticmethod
    def backward(ctx: Any, for_Q: Tensor, for_R: Tensor) -> Any:
        Q, R = ctx.saved_tensors
        size = Q.shape[-1]
        square = R[..., :size]
        noise = column_peaks(square.detach())[..., 0, :] * rounding(R.dtype, Q.shape[-2])
        refuse(
            "qr",
            (diagonal(square).abs() <= noise).any(-1),
            f"there is no derivative: the first {size} columns are linearly dependent",
        )
        # The further columns of a wide matrix's R are Q.mT times those of A.
        for_rest = for_R[..., size:]
        if size < R.shape[-1]:
            for_Q = for_Q + Q @ (R[..., size:] @ for_rest.mT)
        lower = (square @ for_R[..., :size].mT - for_Q.mT @ Q).tril()
        moved = for_Q + Q @ (lower + lower.tril(-1).mT)
        return _C.cat([substitute(square, moved.mT, upper=True).mT, Q @ for_rest], -1), None, None
