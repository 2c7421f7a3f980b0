"""What linear algebra refuses, and how it says so."""

from collections.abc import Sequence

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like._common._batching import over_batches
from tinygrad_like._tensor._limits import finfo
from tinygrad_like._tensor._tables import Array

EPSILON = {dtype: finfo(dtype).eps for dtype in (_C.float32, _C.float64)}


class LinAlgError(RuntimeError):
    """A matrix has no such factorisation, inverse or derivative."""


def rounding(dtype: _C.dtype, size: int) -> float:
    """The relative error of a matrix: that of its entries, and that of factorising in float64."""
    return 4 * EPSILON[dtype] + (size + 8) * EPSILON[_C.float64]


def check_matrix(name: str, matrix: Tensor, *, square: bool = False) -> None:
    """Raises unless this is a float32 or float64 matrix, or a batch of them."""
    if not isinstance(matrix, Tensor):
        raise TypeError(
            f"linalg.{name}: expected a tensor, got {type(matrix).__name__}; use tg.tensor"
        )
    if matrix.dtype not in EPSILON:
        raise DTypeError(
            f"linalg.{name}: expected float32 or float64, got {matrix.dtype}; "
            "convert with .float() or .double()"
        )
    if matrix.ndim < 2 or (square and matrix.shape[-1] != matrix.shape[-2]):
        raise ShapeError(
            f"linalg.{name}: expected a {'square ' * square}matrix or a batch of them, "
            f"got shape {tuple(matrix.shape)}"
        )


def as_system(name: str, A: Tensor, B: Tensor, *, left: bool = True) -> tuple[Tensor, Tensor]:
    """A and B of `A X = B` with one dtype and number of dims. `X A = B` comes back transposed."""
    check_matrix(name, B)
    given = A, B

    def mismatch(cause: str) -> ShapeError:
        a, b = (tuple(matrix.shape) for matrix in given)
        return ShapeError(f"linalg.{name}: {cause} A has shape {a} and B has shape {b}")

    if not left:
        A, B = A.mT, B.mT
    if A.shape[-2] != B.shape[-2]:
        lines = "rows" if left else "columns"
        raise mismatch(f"A and B need the same number of {lines}, but")
    if A.ndim != B.ndim:
        A, B = A[(None,) * (B.ndim - A.ndim)], B[(None,) * (A.ndim - B.ndim)]
    for dim in range(A.ndim - 2):
        if A.size(dim) != B.size(dim) and 1 not in (A.size(dim), B.size(dim)):
            raise mismatch("the batch dims do not broadcast:")
    return (A, B) if A.dtype == B.dtype else (A.double(), B.double())


def holds_vectors(A: Tensor, B: Tensor) -> bool:
    """Whether B is one vector, or one for each matrix of A, rather than a matrix."""
    return isinstance(B, Tensor) and (B.ndim == 1 or B.shape == A.shape[:-1])


def error_at(name: str, position: Sequence[int], cause: str) -> LinAlgError:
    """The error for one matrix of a batch."""
    index = tuple(int(i) for i in position)
    where = f" (batch element {index[0] if len(index) == 1 else index})" if index else ""
    return LinAlgError(f"linalg.{name}{where}: {cause}")


def refuse(name: str, faulty: Array | np.bool_ | Tensor, cause: str) -> None:
    """Raises for the first matrix that is marked. `faulty` has the shape of the batch."""
    if isinstance(faulty, Tensor):
        if anywhere(faulty):
            over_batches(lambda plain: refuse(name, np.array(plain.tolist()), cause), faulty)
    elif faulty.any():
        raise error_at(name, np.argwhere(faulty)[0], cause)


def check_finite(name: str, matrix: Tensor, what: str = "the matrix") -> None:
    """Raises if a matrix holds NaN or an infinity."""
    finite = matrix.isfinite()
    if not _C.all_true(finite):
        refuse(name, ~finite.all((-2, -1)), f"{what} contains NaN or infinity")


def is_tracked(A: Tensor) -> bool:
    """Whether a result of A needs a derivative."""
    return A.requires_grad and _C.is_grad_enabled()


def anywhere(mask: Tensor) -> bool:
    """Whether the mask is true in any place, and under vmap for any sample."""
    return not _C.all_true(~mask)
