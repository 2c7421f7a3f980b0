"""The native convolution and pooling kernels take (N, C, H, W) images only.

An unbatched input becomes a batch of one, and a 1-d signal an image of height 1.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from tinygrad_like._C import Tensor
from tinygrad_like.nn._arguments import per_dimension, require_ndim

P = ParamSpec("P")
R = TypeVar("R")


def for_dims(function: Callable[Concatenate[int, P], R], dims: int, name: str) -> Callable[P, R]:
    """`function` with its number of spatial dimensions filled in, under a name of its own."""
    bound = partial(function, dims)
    vars(bound).update(__name__=name, __doc__=function.__doc__)
    return bound


class Images:
    """Carries the tensors and sizes of one call with `dims` spatial dimensions there and back."""

    def __init__(self, op: str, dims: int, input: Tensor) -> None:
        require_ndim(op, input, (dims + 1, dims + 2))
        self.op = op
        self.dims = dims
        self.batched = input.ndim == dims + 2
        self.input = self.lift(input if self.batched else input.unsqueeze(0))

    def lift(self, tensor: Tensor) -> Tensor:
        """Give a batch or a weight a height."""
        return tensor if self.dims == 2 else tensor.unsqueeze(2)

    def pair(self, name: str, value: Any, height: int = 1) -> Any:
        """A size as (height, width); `height` is its neutral value, which a 1-d signal gets."""
        sizes = per_dimension(self.op, name, value, self.dims)
        return sizes if self.dims == 2 else (height, *sizes)

    def restore(self, output: Tensor) -> Tensor:
        """Give a kernel's result the dimensions of the input."""
        if self.dims == 1:
            output = output.squeeze(2)
        return output if self.batched else output.squeeze(0)
