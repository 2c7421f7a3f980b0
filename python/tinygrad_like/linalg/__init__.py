"""Batched, differentiable linear algebra with the names of `torch.linalg`."""

from tinygrad_like.linalg._checks import LinAlgError
from tinygrad_like.linalg._cholesky import cholesky, cholesky_inverse, cholesky_solve
from tinygrad_like.linalg._determinants import det, logdet, slogdet
from tinygrad_like.linalg._least_squares import lstsq
from tinygrad_like.linalg._norms import cond, matrix_norm, norm, vector_norm
from tinygrad_like.linalg._pseudoinverse import matrix_rank, pinv
from tinygrad_like.linalg._qr import qr
from tinygrad_like.linalg._solve import inv, matrix_power, solve
from tinygrad_like.linalg._spectral import eigh, eigvalsh, svd, svdvals
from tinygrad_like.linalg._triangular import solve_triangular

__all__ = [
    "LinAlgError",
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "cond",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "logdet",
    "lstsq",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "vector_norm",
]
