"""Standardising columns, whatever their scale and offset."""

from __future__ import annotations

from dataclasses import dataclass

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._limits import finfo

EPSILON = finfo(_C.float64).eps
_BLOCK = 1 << 20  # the most elements in a float64 temporary


def row_blocks(x: Tensor) -> tuple[Tensor, ...]:
    """Views of consecutive rows, each of a bounded size."""
    return x.split(max(1, _BLOCK * len(x) // max(1, x.numel())))


def reciprocal_or_zero(x: Tensor) -> Tensor:
    inverse = x.reciprocal()
    return _C.where(inverse.isfinite(), inverse, 0.0)  # type: ignore[no-any-return]


@dataclass
class Scaling:
    """Each column's centre and spread, in float64. A constant column has a spread of 0."""

    center: Tensor
    spread: Tensor
    weight: float

    @staticmethod
    def of(x: Tensor, weights: Tensor | None = None, centered: bool = True) -> Scaling:
        """The mean and standard deviation or, if not centred, 0 and the root mean square."""
        total = len(x) if weights is None else float(weights.sum())
        # Measured from one of the rows, an offset costs no digits and a constant is exactly 0.
        origin = x[0 if weights is None else weights.argmax()].double() * bool(centered)
        # Squares of float64 could overflow or vanish, so each column's size is its unit.
        size = _C.ones_like(origin)
        if x.dtype == _C.float64:
            size = _C.maximum(x.amax(0), -x.amin(0))
        unit = reciprocal_or_zero(size)

        mean, square = _C.zeros_like(origin), _C.zeros_like(origin)
        blocks = row_blocks(x)
        for i, block in enumerate(blocks):
            gaps = weighted = (block - origin).mul_(unit)
            if weights is not None:
                weighted = gaps * weights.narrow(0, i * len(blocks[0]), len(block))[:, None]
            mean += weighted.sum(0) / total * bool(centered)
            square += weighted.mul_(gaps).sum(0) / total
        center = origin + mean * size
        spread = (square - mean.square()).clamp_min(0).sqrt() * size
        # A column that varies only in its last bit, such as 0.3 and 0.1 + 0.2, is constant.
        return Scaling(center, spread * (spread > EPSILON * center.abs()), total)

    def merged(self, other: Scaling) -> Scaling:
        """The scaling of both sets of rows together."""
        total = self.weight + other.weight
        mine, theirs = self.weight / total, other.weight / total
        shift = other.center - self.center
        within = _C.hypot(self.spread * mine**0.5, other.spread * theirs**0.5)
        spread = _C.hypot(within, shift * (mine * theirs) ** 0.5)
        return Scaling(self.center + shift * theirs, spread, total)

    def widened(self, extra: float) -> Scaling:
        """The same, with `extra ** 2` added to each variance."""
        return Scaling(self.center, _C.hypot(self.spread, extra), self.weight)

    @property
    def gain(self) -> Tensor:
        return reciprocal_or_zero(self.spread)

    def apply(self, x: Tensor, dtype: _C.dtype = _C.float64) -> Tensor:
        """Standardised values. They are rounded to `dtype` only after the offset is gone."""
        gain = self.gain
        if x.requires_grad or x.numel() <= _BLOCK:
            return ((x - self.center) * gain).to(dtype).contiguous()
        result = _C.empty(x.shape, dtype=dtype)
        for block, place in zip(row_blocks(x), row_blocks(result), strict=True):
            place.copy_((block - self.center).mul_(gain))
        return result

    def undo(self, z: Tensor) -> Tensor:
        return z * self.spread + self.center
