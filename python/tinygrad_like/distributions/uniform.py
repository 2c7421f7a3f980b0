"""The uniform distribution."""

import math
from collections.abc import Mapping, Sequence

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._precision import widened
from tinygrad_like.distributions import constraints
from tinygrad_like.distributions._support import as_floats, broadcast_shape, log_ratio
from tinygrad_like.distributions.distribution import Family, formula
from tinygrad_like.distributions.kl import register_kl
from tinygrad_like.distributions.normal import Normal

WIDTH = constraints.Constraint("greater than 0 and finite", lambda x: (x > 0) & x.isfinite())


class Uniform(Family):
    """The uniform distribution from `low` up to, but not including, `high`."""

    has_rsample = True
    arg_constraints: Mapping[str, constraints.Constraint] = {
        "low": constraints.real,
        "high": constraints.real,
    }

    def __init__(
        self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self._low, self._high = as_floats(low, high)
        shape = broadcast_shape("Uniform: low and high", self._low.shape, self._high.shape)
        super().__init__({"low": self._low, "high": self._high}, shape, (), validate_args)
        if self._validate_args:
            self._require("high - low", self._width, WIDTH)

    @property
    def low(self) -> Tensor:
        """The lower bound, which is included."""
        return self._batched(self._low)

    @property
    def high(self) -> Tensor:
        """The upper bound, which is not included."""
        return self._batched(self._high)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self._low, self._high)

    @property
    def mean(self) -> Tensor:
        return self._batched(self._low.lerp(self._high, 0.5))

    @property
    def mode(self) -> Tensor:
        return self.high * math.nan

    @property
    @formula
    def variance(self) -> Tensor:
        return self.stddev.square()

    @property
    @formula
    def stddev(self) -> Tensor:
        return self._batched(self._width / math.sqrt(12))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        draws = self._draws(sample_shape)
        # Rounding can reach `high`, where the density is 0.
        return draws.where(draws < self._high, self._low)

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        inside = (self._low <= value) & (self._high > value)
        return self._batched(_C.where(inside, -self._width.log(), -math.inf))

    @formula
    def cdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return self._batched(((value - self._low) / self._width).clamp(0, 1))

    @formula
    def icdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._require("value", value, constraints.unit_interval)
        return self._batched(self._low + value * self._width)

    @formula
    def entropy(self) -> Tensor:
        return self._batched(self._width.log())

    @formula
    def _draws(self, sample_shape: Sequence[int]) -> Tensor:
        return self._low + self._noise(_C.rand, sample_shape) * self._width

    @property
    def _width(self) -> Tensor:
        return widened(self._high) - widened(self._low)


@register_kl(Uniform, Uniform)
@formula
def _divergence(p: Uniform, q: Uniform) -> Tensor:
    covered = (q.low <= p.low) & (q.high >= p.high)
    return log_ratio(q._width, p._width).where(covered, math.inf)


@register_kl(Uniform, Normal)
@formula
def _divergence_from_normal(p: Uniform, q: Normal) -> Tensor:
    return (p.stddev / q.stddev).square() / 2 - q.log_prob(p.mean) - p.entropy()
