"""Normalisation layers that can keep running statistics of each channel for evaluation."""

from __future__ import annotations

from typing import ClassVar

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.nn import functional as F
from tinygrad_like.nn._arguments import Device, DType, require_ndim, require_size
from tinygrad_like.nn.modules.normalization import _Norm

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
]


class _ChannelNorm(_Norm):
    _ndims: ClassVar[tuple[int, ...]]
    _shown = ("num_features", "eps", "momentum", "affine", "track_running_stats")

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__((num_features,), affine, bias, device, dtype)
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        statistics = {
            "running_mean": _C.empty(num_features, device=device, dtype=dtype),
            "running_var": _C.empty(num_features, device=device, dtype=dtype),
            "num_batches_tracked": _C.empty((), device=device, dtype=_C.int64),
        }
        for name, tensor in statistics.items():
            self.register_buffer(name, tensor if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Set the running mean to 0, the running variance to 1 and the count of batches to 0."""
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0, and reset the running statistics."""
        super().reset_parameters()
        self.reset_running_stats()


class _BatchNorm(_ChannelNorm):
    def forward(self, input: Tensor) -> Tensor:
        op = type(self).__name__
        require_ndim(op, input, self._ndims)
        if self.weight is not None or self.running_mean is not None:
            require_size(op, "input", input, 1, self.num_features, "channels")

        tracking = self.training and self.track_running_stats and self.running_mean is not None
        running = (self.running_mean, self.running_var)
        if self.training and not tracking:
            running = (None, None)
        momentum = self.momentum
        if momentum is None:  # The plain average of all batches so far.
            momentum = 1 / (int(self.num_batches_tracked) + 1) if tracking else 0.0

        from_batch = self.training or self.running_mean is None
        output = F.batch_norm(
            input, *running, self.weight, self.bias, from_batch, momentum, self.eps
        )
        if tracking:
            self.num_batches_tracked.add_(1)
        return output


class _InstanceNorm(_ChannelNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        require_ndim(type(self).__name__, input, self._ndims)
        batched = input.ndim == self._ndims[1]
        output = F.instance_norm(
            input if batched else input.unsqueeze(0),
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            self.training or not self.track_running_stats,
            self.momentum or 0.0,
            self.eps,
        )
        return output if batched else output.squeeze(0)


class BatchNorm1d(_BatchNorm):
    """Normalises each channel of (N, C) or (N, C, L) over the batch."""

    _ndims = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of (N, C, H, W) over the batch."""

    _ndims = (4,)


class BatchNorm3d(_BatchNorm):
    """Normalises each channel of (N, C, D, H, W) over the batch."""

    _ndims = (5,)


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each sample of ([N,] C, L)."""

    _ndims = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each sample of ([N,] C, H, W)."""

    _ndims = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Normalises each channel of each sample of ([N,] C, D, H, W)."""

    _ndims = (4, 5)
