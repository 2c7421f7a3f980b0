"""Standardising columns, whatever their scale and offset."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass, replace
from functools import cached_property

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._tabular._outliers import fences
from tinygrad_like._tensor._limits import finfo

EPSILON = finfo(_C.float64).eps
_BLOCK = 1 << 20  # the most elements in a float64 temporary
_NOISE_RANGE = 8  # rounding noise spans at most this many times its deviation
_COLLINEAR = (
    1e-4  # a direction with more spread than this is kept, however far the columns' centres
)
_HIDING = 2  # wild values are left alone unless they stretch the spread by more than this
_OPEN = [[-math.inf], [math.inf]]


def row_blocks(x: Tensor) -> tuple[Tensor, ...]:
    """Views of consecutive rows, each of a bounded size."""
    return x.split(max(1, _BLOCK * len(x) // max(1, x.numel())))


def reciprocal_or_zero(x: Tensor) -> Tensor:
    inverse = x.reciprocal()
    return _C.where(inverse.isfinite(), inverse, 0.0)  # type: ignore[no-any-return]


def _rounding_noise(epsilon: Tensor) -> Tensor:
    """The relative deviation that rounding gives a computed constant, such as a sum of shares.

    16-bit values are computed in float32 and rounded once. Wider ones collect several roundings.
    """
    return (epsilon / 2).where(epsilon > finfo(_C.float32).eps, 2 * epsilon)


@dataclass
class Scaling:
    """Each column's centre and spread, in float64."""

    center: Tensor
    deviation: Tensor  # as measured, rounding noise included
    weight: float
    least: Tensor
    greatest: Tensor
    epsilon: Tensor  # the precision in which the columns were given
    fences: Tensor | None = None  # two rows; the statistics count what lies beyond as lying on them

    @staticmethod
    def of(
        x: Tensor,
        weights: Tensor | None = None,
        centered: bool = True,
        epsilon: Tensor | None = None,
    ) -> Scaling:
        """The mean and standard deviation or, if not centred, 0 and the root mean square."""
        total = len(x) if weights is None else float(weights.sum())
        # Measured from one of the rows, an offset costs no digits and a constant is exactly 0.
        origin = x[0 if weights is None else weights.argmax()].double() * bool(centered)
        # Squares of float64 could overflow or vanish, so each column's size is its unit.
        least, greatest = x.amin(0).double(), x.amax(0).double()
        size = _C.maximum(greatest, -least) if x.dtype == _C.float64 else _C.ones_like(origin)
        unit = reciprocal_or_zero(size)

        mean, square = _C.zeros_like(origin), _C.zeros_like(origin)
        blocks = row_blocks(x)
        for i, block in enumerate(blocks):
            gaps = weighted = (block - origin).mul_(unit)
            if weights is not None:
                weighted = gaps * weights.narrow(0, i * len(blocks[0]), len(block))[:, None]
            mean += weighted.sum(0) / total * bool(centered)
            square += weighted.mul_(gaps).sum(0) / total
        deviation = (square - mean.square()).clamp_min(0).sqrt() * size
        if epsilon is None:
            epsilon = _C.full_like(origin, finfo(x.dtype).eps)
        return Scaling(origin + mean * size, deviation, total, least, greatest, epsilon)

    def tamed(self, x: Tensor, weights: Tensor | None = None, centered: bool = True) -> Scaling:
        """This scaling of x, except in columns whose wild values would hide all the others."""
        bounds = fences(x, self.least, self.greatest)
        if not bounds.isfinite().any():
            return self
        spread = Scaling.of(x.clamp(*bounds), weights, centered, self.epsilon).spread
        is_hidden = (spread > 0) & (self.spread > _HIDING * spread)
        if not is_hidden.any():
            return self
        return self.fenced(x, bounds.where(is_hidden, bounds.new_tensor(_OPEN)), weights, centered)

    def fenced(
        self, x: Tensor, bounds: Tensor, weights: Tensor | None = None, centered: bool = True
    ) -> Scaling:
        """The scaling of x within these fences."""
        return replace(Scaling.of(x.clamp(*bounds), weights, centered, self.epsilon), fences=bounds)

    def merged(self, other: Scaling) -> Scaling:
        """The scaling of both sets of rows together."""
        total = self.weight + other.weight
        mine, theirs = self.weight / total, other.weight / total
        shift = other.center - self.center
        within = _C.hypot(self.deviation * mine**0.5, other.deviation * theirs**0.5)
        deviation = _C.hypot(within, shift * (mine * theirs) ** 0.5)
        least, greatest = self.least.minimum(other.least), self.greatest.maximum(other.greatest)
        bounds = other.fences
        if bounds is not None:
            bounds = _C.stack([bounds[0].minimum(least), bounds[1].maximum(greatest)])
        epsilon = self.epsilon.maximum(other.epsilon)
        center = self.center + shift * theirs
        return Scaling(center, deviation, total, least, greatest, epsilon, bounds)

    def widened(self, extra: float | Tensor) -> Scaling:
        """The same, with `extra ** 2` added to each variance."""
        wider = replace(self)
        wider.spread = _C.hypot(self.spread, extra)
        return wider

    @cached_property
    def spread(self) -> Tensor:
        """The deviation, or 0 for a column that varies only by rounding."""
        span = (self.greatest - self.least).maximum(_NOISE_RANGE * self.deviation)
        return self.deviation * (span > self.noise_range)

    @property
    def noise_range(self) -> Tensor:
        """How far apart rounding can put the values of a constant column."""
        return _NOISE_RANGE * _rounding_noise(self.epsilon) * self.center.abs()

    @property
    def rounding(self) -> Tensor:
        """The error that storing each column may have caused, in standardised units."""
        error = self.epsilon * (1 + self.center.abs() * self.gain)
        return error.minimum((4 * self.epsilon).clamp_min(_COLLINEAR))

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

    def softened(self, x: Tensor, dtype: _C.dtype) -> Tensor:
        """Standardised values that grow only like a logarithm beyond the fences."""
        if self.fences is None:
            return self.apply(x, dtype)
        parts = []
        for block in row_blocks(x):
            inside = block.clamp(*self.fences)
            parts.append((self.apply(inside) + ((block - inside) * self.gain).asinh()).to(dtype))
        return _C.cat(parts)

    def undo(self, z: Tensor) -> Tensor:
        return z * self.spread + self.center


# Estimators pickled by 0.1.0 use this name. Loading their own class imports this module first.
sys.modules["tinygrad_like._scaling"] = sys.modules[__name__]
