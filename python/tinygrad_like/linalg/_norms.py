"""Norms of vectors and matrices, and condition numbers."""

import math
from collections.abc import Sequence

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like.linalg._checks import check_matrix
from tinygrad_like.linalg._lapack import largest
from tinygrad_like.linalg._solve import SINGULAR, inverse
from tinygrad_like.linalg._spectral import svdvals

Dims = int | Sequence[int] | None


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: _C.dtype | None = None,
) -> Tensor:
    """The `ord`-norm of the entries along `dim`, or of all entries."""
    if isinstance(ord, str):
        raise ValueError(f"linalg.vector_norm: ord must be a number; {ord!r} is for matrix_norm")
    return _C.norm(_floats("vector_norm", x, dtype), ord, dim, keepdim)


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: _C.dtype | None = None,
) -> Tensor:
    """A norm of the matrices along `dim`: "fro", "nuc", or plus or minus 1, 2 or inf."""
    A = _floats("matrix_norm", A, dtype)
    if A.ndim < 2 or isinstance(dim, int) or len(dim) != 2:
        raise ShapeError(
            f"linalg.matrix_norm: expected two dims of a tensor, got dim={dim} "
            f"of shape {tuple(A.shape)}"
        )
    if ord == "fro":
        return _C.norm(A, 2, dim, keepdim)
    matrices = A.movedim(tuple(dim), (-2, -1))
    if ord == "nuc":
        found = svdvals(matrices).sum(-1)
    elif isinstance(ord, str) or abs(ord) not in (1, 2, math.inf):
        raise ValueError(
            f"linalg.matrix_norm: ord must be 'fro', 'nuc', 1, -1, 2, -2, inf or -inf, got {ord!r}"
        )
    else:
        sizes = (
            svdvals(matrices) if abs(ord) == 2 else matrices.abs().sum(-2 if abs(ord) == 1 else -1)
        )
        found = sizes.amin(-1) if ord < 0 else sizes.amax(-1) if sizes.shape[-1] else sizes.sum(-1)
    return found[..., None, None].movedim((-2, -1), tuple(dim)) if keepdim else found


def norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: _C.dtype | None = None,
) -> Tensor:
    """A vector norm along one dim, or a matrix norm along two. By default, of all entries."""
    A = _floats("norm", A, dtype)
    if dim is None and ord is None:
        return vector_norm(A, 2, None, keepdim)
    dims = (
        tuple(range(A.ndim)) if dim is None else tuple(dim) if isinstance(dim, Sequence) else (dim,)
    )
    if len(dims) == 2 or isinstance(ord, str):
        return matrix_norm(A, "fro" if ord is None else ord, dims, keepdim)
    if len(dims) != 1:
        raise ShapeError(
            f"linalg.norm: expected one or two dims, got {len(dims)} of shape {tuple(A.shape)}; "
            "name them with dim, or use vector_norm"
        )
    return vector_norm(A, 2 if ord is None else ord, dims, keepdim)


def cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """The norm of A times that of its inverse. By default, the ratio of extreme singular values."""
    check_matrix("cond", A, square=p not in (None, 2, -2))
    peak = largest(A.detach())
    # The ratio has no unit, but its two sides could leave the range. A power of two rounds nothing.
    A = A / 2 ** (peak.log2().floor() - 1).where(peak.isfinite() & (peak > 0), 0)
    if p is not None and p not in (2, -2):
        return matrix_norm(A, p) * matrix_norm(inverse(A, "cond", SINGULAR), p)
    S = svdvals(A)
    if not S.shape[-1]:
        return S.sum(-1)
    return S[..., -1] / S[..., 0] if p == -2 else S[..., 0] / S[..., -1]


def _floats(name: str, x: Tensor, dtype: _C.dtype | None) -> Tensor:
    if not isinstance(x, Tensor):
        raise TypeError(f"linalg.{name}: expected a tensor, got {type(x).__name__}; use tg.tensor")
    x = x if dtype is None else x.to(dtype)
    if not x.is_floating_point():
        raise DTypeError(f"linalg.{name}: expected floats, got {x.dtype}; convert with .float()")
    return x
