"""The way to LAPACK and back. Every factorisation runs in float64."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._batching import over_batches
from tinygrad_like._tensor._tables import Array


def to_array(tensor: Tensor) -> Array:
    """A private float64 copy: sharing the caller's memory with NumPy would hold tg.jit back."""
    array: Array = tensor.to(_C.float64, copy=True).cpu().numpy()
    return array


def from_array(array: Array, like: Tensor) -> Tensor:
    """A copy with the dtype and device of `like`."""
    array = np.asarray(array)  # A NumPy scalar would take a slower way.
    return _C.tensor(array, dtype=like.dtype, device=like.device)


def factorise(function: Callable[[Array], Any], matrix: Tensor) -> Any:
    """Applies a NumPy function to a batch of matrices. It gives an array or a tuple of them."""

    def run(plain: Tensor) -> Tensor | tuple[Tensor, ...]:
        matrices = to_array(plain)
        found = function(matrices) if matrices.size else _of_empty_matrices(function, matrices)
        if isinstance(found, tuple):
            return tuple([from_array(array, plain) for array in found])
        return from_array(found, plain)

    return over_batches(run, matrix)


def _of_empty_matrices(function: Callable[[Array], Any], matrices: Array) -> Any:
    """NumPy would visit each of billions of matrices or columns, so a small one stands in."""
    batch, sides = matrices.shape[:-2], matrices.shape[-2:]
    first = matrices[(slice(1),) * len(batch)]
    found = function(first[..., :2, :2] if 0 in sides else first)
    arrays = found if isinstance(found, tuple) else (found,)
    shapes = [np.shape(array)[len(batch) :] for array in arrays]
    if 0 in sides and max(sides) > 2:
        if any(shape == (2, 2) and a.size for shape, a in zip(shapes, arrays, strict=True)):
            return function(matrices)  # a full basis is not empty
        shapes = [tuple(max(sides) if size == 2 else size for size in shape) for shape in shapes]
    results = [
        np.broadcast_to(array, batch + shape)
        if array.size
        else np.empty(batch + shape, array.dtype)
        for array, shape in zip(arrays, shapes, strict=True)
    ]
    return tuple(results) if isinstance(found, tuple) else results[0]


def nan_on_failure(function: Callable[[Array], Array], matrices: Array) -> Array:
    """`function` of each matrix, or NaN where it fails. NumPy does not say which one did."""
    try:
        return function(matrices)
    except np.linalg.LinAlgError:
        if matrices.size == matrices.shape[-1] ** 2:
            return np.full_like(matrices, np.nan)
    halves = np.array_split(matrices.reshape(-1, *matrices.shape[-2:]), 2)
    found = np.concatenate([nan_on_failure(function, half) for half in halves])
    return found.reshape(matrices.shape)


def identity_like(matrix: Tensor) -> Tensor:
    """The identity with as many columns as `matrix`."""
    return _C.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)


def diagonal(matrix: Tensor) -> Tensor:
    """The diagonal of each matrix of a batch."""
    return matrix.diagonal(0, -2, -1)


def largest(matrix: Tensor) -> Tensor:
    """The largest magnitude in each matrix, shaped to broadcast against it."""
    if not matrix.numel():
        return matrix.sum((-2, -1), keepdim=True)
    return matrix.abs().amax((-2, -1), keepdim=True)


def column_peaks(matrix: Tensor) -> Tensor:
    """The largest magnitude in each column, as a row."""
    return largest(matrix.mT.unsqueeze(-1))[..., 0].mT
