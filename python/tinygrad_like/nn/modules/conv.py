"""Convolution layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_choice
from tinygrad_like.nn import init
from tinygrad_like.nn._arguments import (
    Device,
    DType,
    Sizes,
    per_dimension,
    require_divisible,
    require_ndim,
)
from tinygrad_like.nn.functional.convolution import convolve, convolve_transposed, named_padding
from tinygrad_like.nn.modules.module import Module

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]


class _ConvNd(Module):
    _dims: ClassVar[int]
    _padding_modes: ClassVar[tuple[str, ...]] = ("zeros", "reflect", "replicate", "circular")
    transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        op = type(self).__name__
        require_divisible(op, "in_channels", in_channels, "groups", groups)
        require_divisible(op, "out_channels", out_channels, "groups", groups)
        require_choice(op, "padding_mode", padding_mode, self._padding_modes)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = self._sizes("kernel_size", kernel_size, least=1)
        self.stride = self._sizes("stride", stride, least=1)
        self.dilation = self._sizes("dilation", dilation, least=1)
        self.padding = padding if isinstance(padding, str) else self._sizes("padding", padding)
        self.groups = groups
        self.padding_mode = padding_mode
        self._margins()  # Refuses a bad padding now, not at the first call.

        rows, columns = (
            (in_channels, out_channels) if self.transposed else (out_channels, in_channels)
        )
        self._new_parameter("weight", (rows, columns // groups, *self.kernel_size), device, dtype)
        self._new_parameter("bias", (out_channels,) if bias else None, device, dtype)
        self.reset_parameters()

    def _sizes(self, name: str, value: Sizes, least: int = 0) -> tuple[int, ...]:
        sizes = per_dimension(type(self).__name__, name, value, self._dims)
        if min(sizes) < least:
            raise ValueError(f"{type(self).__name__}: {name} must be {least} or more, got {value}")
        return sizes

    def _margins(self) -> list[int]:
        """The padding as `pad` takes it: before and after each dimension, the last one first."""
        if isinstance(self.padding, str):
            op = type(self).__name__
            pairs = named_padding(op, self.padding, self.kernel_size, self.stride, self.dilation)
        else:
            pairs = [(size, size) for size in self.padding]
        return [size for pair in reversed(pairs) for size in pair]

    def reset_parameters(self) -> None:
        """Draw the weight and the bias anew, uniformly within ±1 / sqrt(fan_in)."""
        init._reset_linear(self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._dims, (1,) * self._dims
        settings = f", kernel_size={self.kernel_size}, stride={self.stride}"
        settings += self._unusual(padding=zeros, dilation=ones, groups=1, padding_mode="zeros")
        settings += self._unusual(output_padding=zeros) if self.transposed else ""
        no_bias = ", bias=False" if self.bias is None else ""
        return f"{self.in_channels}, {self.out_channels}{settings}{no_bias}"


class _Conv(_ConvNd):
    def forward(self, input: Tensor) -> Tensor:
        padding: Sizes | str = self.padding
        if self.padding_mode != "zeros":
            input, padding = _C.pad(input, self._margins(), self.padding_mode), 0
        return convolve(
            self._dims,
            input,
            self.weight,
            self.bias,
            self.stride,
            padding,
            self.dilation,
            self.groups,
        )


class _ConvTranspose(_ConvNd):
    _padding_modes = ("zeros",)
    transposed = True
    padding: tuple[int, ...]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        if isinstance(padding, str):
            raise ValueError(f"{type(self).__name__}: padding must be numbers, got {padding!r}")
        window = (kernel_size, stride, padding, dilation)
        super().__init__(
            in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype
        )
        self.output_padding = self._sizes("output_padding", output_padding)

    def _output_padding_for(self, input: Tensor, output_size: Sequence[int]) -> list[int]:
        """A strided convolution maps several sizes to one; this picks which one comes back."""
        op, dims = type(self).__name__, self._dims
        require_ndim(op, input, (dims + 1, dims + 2))
        if len(output_size) not in (dims, input.ndim):
            raise ValueError(f"{op}: output_size needs {dims} sizes, got {tuple(output_size)}")
        extras = []
        for dim in range(-dims, 0):
            span = self.dilation[dim] * (self.kernel_size[dim] - 1) + 1
            least = (input.shape[dim] - 1) * self.stride[dim] + span - 2 * self.padding[dim]
            most = least + self.stride[dim] - 1
            if not least <= output_size[dim] <= most:
                raise ValueError(
                    f"{op}: an input size of {input.shape[dim]} can become {least} to {most}, "
                    f"but output_size asks for {output_size[dim]}"
                )
            extras.append(output_size[dim] - least)
        return extras

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra: Sizes = self.output_padding
        if output_size is not None:
            extra = self._output_padding_for(input, output_size)
        settings = (self.stride, self.padding, extra, self.groups, self.dilation)
        return convolve_transposed(self._dims, input, self.weight, self.bias, *settings)


class Conv1d(_Conv):
    """Convolution over ([N,] C, L). `padding` is a number, 'same' or 'valid'."""

    _dims = 1


class Conv2d(_Conv):
    """Convolution over ([N,] C, H, W). `padding` is one number or two, 'same' or 'valid'."""

    _dims = 2


class Conv3d(_Conv):
    """Convolution over ([N,] C, D, H, W). `padding` is one number or three, 'same' or 'valid'."""

    _dims = 3


class ConvTranspose1d(_ConvTranspose):
    """The transpose of `Conv1d`: with a stride, it lengthens its input."""

    _dims = 1


class ConvTranspose2d(_ConvTranspose):
    """The transpose of `Conv2d`: with a stride, it enlarges its input."""

    _dims = 2


class ConvTranspose3d(_ConvTranspose):
    """The transpose of `Conv3d`: with a stride, it enlarges its input."""

    _dims = 3
