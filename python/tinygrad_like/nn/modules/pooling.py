"""Pooling layers."""

from __future__ import annotations

from typing import Any, ClassVar

from tinygrad_like._C import Tensor
from tinygrad_like.nn._arguments import Sizes
from tinygrad_like.nn.functional import pooling
from tinygrad_like.nn.modules.module import Module

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
]


class _WindowPool(Module):
    _dims: ClassVar[int]

    def __init__(
        self, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, ceil_mode: bool
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode


class _MaxPool(_WindowPool):
    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.dilation = dilation
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        window = (self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode)
        return pooling.max_pool(self._dims, input, *window, self.return_indices)


class _AvgPool(_WindowPool):
    _shown = ("kernel_size", "stride", "padding", "ceil_mode")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding, self.ceil_mode)
        divisor = (self.count_include_pad, self.divisor_override)
        return pooling.avg_pool(self._dims, input, *window, *divisor)


class _AdaptivePool(Module):
    _dims: ClassVar[int]
    _shown = ("output_size",)

    def __init__(self, output_size: pooling.OutputSize) -> None:
        super().__init__()
        self.output_size = output_size


class _AdaptiveMaxPool(_AdaptivePool):
    def __init__(self, output_size: pooling.OutputSize, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        return pooling.adaptive_max_pool(self._dims, input, self.output_size, self.return_indices)


class _AdaptiveAvgPool(_AdaptivePool):
    def forward(self, input: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool(self._dims, input, self.output_size)


class MaxPool1d(_MaxPool):
    """The largest value of each window of ([N,] C, L)."""

    _dims = 1


class MaxPool2d(_MaxPool):
    """The largest value of each window of ([N,] C, H, W)."""

    _dims = 2


class MaxPool3d(_MaxPool):
    """The largest value of each window of ([N,] C, D, H, W)."""

    _dims = 3


class AvgPool1d(_AvgPool):
    """The mean of each window of ([N,] C, L)."""

    _dims = 1


class AvgPool2d(_AvgPool):
    """The mean of each window of ([N,] C, H, W)."""

    _dims = 2


class AvgPool3d(_AvgPool):
    """The mean of each window of ([N,] C, D, H, W)."""

    _dims = 3


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Max pooling of ([N,] C, L) to a given size."""

    _dims = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Max pooling of ([N,] C, H, W) to a given size."""

    _dims = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Max pooling of ([N,] C, D, H, W) to a given size."""

    _dims = 3


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """Average pooling of ([N,] C, L) to a given size."""

    _dims = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Average pooling of ([N,] C, H, W) to a given size."""

    _dims = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """Average pooling of ([N,] C, D, H, W) to a given size."""

    _dims = 3
