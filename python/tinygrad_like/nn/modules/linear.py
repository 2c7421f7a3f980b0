"""Fully connected layers."""

from __future__ import annotations

import math
from typing import Any

from tinygrad_like._C import Tensor, linear
from tinygrad_like.nn import init
from tinygrad_like.nn._arguments import Device, DType
from tinygrad_like.nn.modules.module import Module

__all__ = ["Identity", "Linear"]


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Linear(Module):
    """`input @ weight.T + bias`, over the last dimension.

    - `in_features`: the size of the input's last dimension.
    - `out_features`: the size of the result's. `weight` has shape `(out_features, in_features)`.
    - `bias`: whether to add a learned `bias`, of shape `(out_features,)`.
    - `device`, `dtype`: those of the parameters.

    Both parameters start uniform within ±1 / sqrt(in_features).
    """

    _shown = ("in_features", "out_features", "bias")

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        self._new_parameter("weight", (out_features, in_features), device, dtype)
        self._new_parameter("bias", (out_features,) if bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias anew, uniformly within ±1 / sqrt(fan_in)."""
        fan_in = self.weight.shape[1]
        bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)  # input @ weight.T + bias, as one op
