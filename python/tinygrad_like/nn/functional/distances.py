"""Lengths of vectors, and angles and distances between them."""

from __future__ import annotations

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._precision import in_float32, loss_in_float32
from tinygrad_like.nn._arguments import Sizes

__all__ = ["cosine_similarity", "normalize", "pairwise_distance"]


@in_float32
def normalize(input: Tensor, p: float = 2.0, dim: Sizes = 1, eps: float = 1e-12) -> Tensor:
    """Divide the vectors along `dim` by their p-norm, or by `eps` if that is larger."""
    return _C.normalize(input, p, dim, eps)


@loss_in_float32
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between the vectors along `dim`, after broadcasting."""
    x1, x2 = _C.broadcast_tensors(x1, x2)
    cosine = (normalize(x1, 2, dim, eps) * normalize(x2, 2, dim, eps)).sum(dim)
    return cosine.clamp(-1, 1)  # Rounding could take it past them, where acos is NaN.


@loss_in_float32
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The p-norm of `x1 - x2 + eps` along the last dimension."""
    return (x1 - x2 + eps).norm(p, -1, keepdim=keepdim)
