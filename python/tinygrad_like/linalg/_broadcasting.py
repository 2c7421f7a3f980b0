"""Batches of systems in which several right-hand sides share a matrix."""

import math
from collections.abc import Callable

import numpy as np

from tinygrad_like._C import Tensor


def sum_to(gradient: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Undoes broadcasting between shapes of equal length."""
    dims = [dim for dim, size in enumerate(shape) if size != gradient.shape[dim]]
    return gradient.sum(dims, keepdim=True) if dims else gradient


def summed_product(left: Tensor, right: Tensor, A: Tensor) -> Tensor:
    """`left @ right.mT` summed to the shape of A, without a matrix for each term of the sum."""
    shared = _shared_dims(A, left)
    return _as_columns(left, shared) @ _as_columns(right, shared).mT


def once_per_matrix(solver: Callable[[Tensor, Tensor], Tensor], A: Tensor, B: Tensor) -> Tensor:
    """Solves with all the right-hand sides that share a matrix as the columns of one."""
    if A.ndim == 2 or (A.shape[:-2] == B.shape[:-2] and all(A.stride())):
        return solver(A, B)
    batch = np.broadcast_shapes(A.shape[:-2], B.shape[:-2])
    if not A.numel():  # NumPy would visit each of billions of empty systems
        return B.new_empty(*batch, *B.shape[-2:])
    A = A[tuple(slice(None) if step else slice(1) for step in A.stride()[:-2])]
    B = B.expand(*batch, *B.shape[-2:])
    shared = _shared_dims(A, B)
    X = solver(A, _as_columns(B, shared))
    if not shared:
        return X
    moved = B.movedim(shared, list(range(-len(shared), 0)))
    return X.reshape(moved.shape).movedim(list(range(-len(shared), 0)), shared).contiguous()


def _shared_dims(A: Tensor, B: Tensor) -> list[int]:
    return [dim for dim in range(A.ndim - 2) if A.shape[dim] != B.shape[dim]]


def _as_columns(B: Tensor, dims: list[int]) -> Tensor:
    if not dims:
        return B
    kept = [1 if dim in dims else size for dim, size in enumerate(B.shape[:-1])]
    columns = B.shape[-1] * math.prod(B.shape[dim] for dim in dims)
    return B.movedim(dims, list(range(-len(dims), 0))).reshape(*kept, columns)
