"""Eigenvalues of symmetric matrices, and singular values."""

from typing import Any, NamedTuple

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._precision import unlowered_product
from tinygrad_like.autograd.function import Function
from tinygrad_like.linalg._checks import anywhere, check_finite, check_matrix, is_tracked
from tinygrad_like.linalg._lapack import factorise, identity_like
from tinygrad_like.linalg._qr import completed
from tinygrad_like.linalg._ties import (
    Ties,
    Witnessed,
    coarse_noise,
    differences,
    noise_of,
    significant,
    tied_pairs,
)


class Eigh(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def eigh(A: Tensor, UPLO: str = "L") -> Eigh:
    """Ascending eigenvalues, and eigenvectors as columns. `UPLO` is the triangle that is read."""
    A = _read_from("eigh", A, UPLO)
    values, vectors = factorise(np.linalg.eigh, A)
    if not is_tracked(A):
        return Eigh(values, vectors)
    ties = _eigenvalue_ties(A.detach(), values, vectors)
    if ties:
        ties.unturned = values, vectors
        vectors = unlowered_product(vectors, ties.turn(vectors))
    values, vectors, of_values, of_vectors = _Eigh.apply(A, values, vectors, ties)
    if ties:
        values, vectors = Witnessed.apply(values, of_values), Witnessed.apply(vectors, of_vectors)
    return Eigh(values, vectors)


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of a symmetric matrix, in ascending order."""
    A = _read_from("eigvalsh", A, UPLO)
    return eigh(A)[0] if is_tracked(A) else factorise(np.linalg.eigvalsh, A)


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """`A = U diag(S) Vh` with S descending. `full_matrices` makes U and Vh square."""
    check_matrix("svd", A)
    check_finite("svd", A)
    full_U, S, full_Vh = factorise(lambda a: np.linalg.svd(a, full_matrices), A)
    if not is_tracked(A):
        return SVD(full_U, S, full_Vh)
    size = S.shape[-1]
    U, V = full_U[..., :size], full_Vh.mT[..., :size]
    ties = _singular_value_ties(A.detach(), U, S, V)
    if ties:
        ties.unturned = U, S, V
        full_U, full_Vh = ties.tilted(full_U, size), ties.tilted(full_Vh.mT, size).mT
        turn = ties.turn(U)
        U, V = (unlowered_product(full[..., :size], turn) for full in (full_U, full_Vh.mT))
    U, S, V, of_values, of_vectors = _SVD.apply(A, U, S, V, ties)
    if ties:
        S = Witnessed.apply(S, of_values)
        U, V = Witnessed.apply(U, of_vectors), Witnessed.apply(V, of_vectors)
    return SVD(completed("svd", U, full_U), S, completed("svd", V, full_Vh.mT).mT)


def svdvals(A: Tensor) -> Tensor:
    """The singular values, in descending order."""
    check_matrix("svdvals", A)
    check_finite("svdvals", A)
    if is_tracked(A):
        return svd(A, full_matrices=False).S
    found: Tensor = factorise(lambda a: np.linalg.svd(a, compute_uv=False), A)
    return found


def _read_from(name: str, A: Tensor, triangle: str) -> Tensor:
    check_matrix(name, A, square=True)
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f"linalg.{name}: UPLO must be 'L' or 'U', got {triangle!r}")
    check_finite(name, A)
    return A if triangle in "Ll" else A.mT


def _any_close(A: Tensor, values: Tensor) -> bool:
    return anywhere((values[..., 1:] - values[..., :-1]).abs() <= 2 * coarse_noise(A, values))


def _eigenvalue_ties(A: Tensor, values: Tensor, vectors: Tensor) -> Ties | None:
    if not _any_close(A, values):
        return None
    pairs = tied_pairs(values, noise_of(A.tril() + A.tril(-1).mT, vectors, values, vectors))
    return Ties("eigh", "repeated eigenvalues", pairs) if anywhere(pairs) else None


def _singular_value_ties(A: Tensor, U: Tensor, S: Tensor, V: Tensor) -> Ties | None:
    if not _any_close(A, _C.cat([S, _C.zeros_like(S[..., :1])], -1)):
        return None
    noise = noise_of(A, U, S, V)
    pairs, zeros = tied_pairs(S, noise), noise >= S
    if A.shape[-2] == A.shape[-1]:
        zeros = zeros & pairs.any(-1)  # The other vectors determine those of a single 0.
    ties = Ties("svd", "repeated or zero singular values", pairs, zeros)
    return ties if anywhere(ties.places) else None


def _divide(top: Tensor, bottom: Tensor, ties: Ties | None) -> Tensor:
    """`top / bottom` for pairs of distinct values, and 0 elsewhere."""
    skipped = identity_like(bottom).bool()
    return top / bottom.masked_fill(skipped | ties.pairs if ties else skipped, float("inf"))


class _Eigh(Function):
    """Gives the factors of A their derivative. The last two results are witnesses."""

    @staticmethod
    def forward(ctx: Any, A: Tensor, values: Tensor, V: Tensor, ties: Ties | None) -> Any:
        values, V = values.clone(), V.clone()
        ctx.save_for_backward(values, V)
        ctx.ties = ties
        return values, V, _witness(A), _witness(A)

    @staticmethod
    def backward(ctx: Any, for_values: Tensor, for_V: Tensor, *used: Tensor) -> Any:
        ties = ctx.ties
        values, V = ties.frozen(ctx.saved_tensors, used[1]) if ties else ctx.saved_tensors
        overlap = V.mT @ for_V
        turning = _divide(overlap - overlap.mT, 2 * differences(values), ties)
        inner = _C.diag_embed(for_values) + turning
        if ties and anywhere(used[1] != 0):
            ties.check([overlap], for_values, used[0])
            inner = ties.unsplit(inner)
        return V @ inner @ V.mT, None, None, None


class _SVD(Function):
    """Gives the reduced factors of A their derivative. The last two results are witnesses."""

    @staticmethod
    def forward(ctx: Any, A: Tensor, U: Tensor, S: Tensor, V: Tensor, ties: Ties | None) -> Any:
        U, S, V = U.clone(), S.clone(), V.clone()
        ctx.save_for_backward(U, S, V)
        ctx.ties = ties
        return U, S, V, _witness(A), _witness(A)

    @staticmethod
    def backward(ctx: Any, for_U: Tensor, for_S: Tensor, for_V: Tensor, *used: Tensor) -> Any:
        ties = ctx.ties
        U, S, V = ties.frozen(ctx.saved_tensors, used[1]) if ties else ctx.saved_tensors
        of_U, of_V = U.mT @ for_U, V.mT @ for_V
        divisor = (S.masked_fill(ties.zeros, float("inf")) if ties else S).unsqueeze(-2)
        sums = S.unsqueeze(-2) + S.unsqueeze(-1)
        if ties:
            sums = sums.masked_fill(ties.zeros.unsqueeze(-2) & ties.pairs, float("inf"))
        together, apart = of_U + of_V, of_U - of_V
        inner = (
            _C.diag_embed(for_S)
            + _divide(together - together.mT, 2 * differences(S), ties)
            + _divide(apart - apart.mT, 2 * sums, None)
        )
        if ties and anywhere(used[1] != 0):
            ties.refuse(
                ties.zeros.unsqueeze(-2) & _needs_both_sides(for_U, for_S.unsqueeze(-2), for_V),
                "the result depends on the arbitrary vectors of a zero, so it has no derivative",
            )
            ties.check([of_U, of_V], for_S, used[0])
            inner = ties.unsplit(inner)
        # The longer vectors can also turn out of the space that they span.
        if U.shape[-2] > V.shape[-2]:
            gradient = (U @ inner + (for_U - U @ of_U) / divisor) @ V.mT
        elif U.shape[-2] < V.shape[-2]:
            gradient = U @ (V @ inner.mT + (for_V - V @ of_V) / divisor).mT
        else:
            gradient = U @ inner @ V.mT
        return gradient, None, None, None, None


def _needs_both_sides(for_U: Tensor, for_S: Tensor, for_V: Tensor) -> Tensor:
    """Marks the columns where the loss needs more than the short vector, which A determines."""
    U, S, V = (significant(g, g).any(-2, keepdim=True) for g in (for_U, for_S, for_V))
    rows, columns = for_U.shape[-2], for_V.shape[-2]
    return S | (U if rows > columns else V if rows < columns else U & V)


def _witness(A: Tensor) -> Tensor:
    return _C.zeros((), dtype=A.dtype, device=A.device)
