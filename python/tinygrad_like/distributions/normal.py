"""The normal distribution."""

import math
from collections.abc import Mapping, Sequence

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.distributions import constraints
from tinygrad_like.distributions._support import (
    LOG_SQRT_TWO_PI,
    as_floats,
    broadcast_shape,
    log_ratio,
)
from tinygrad_like.distributions.distribution import Family, formula
from tinygrad_like.distributions.kl import register_kl

# Below this probability, `2 p - 1` has lost too many digits of p for erfinv.
FAR_TAIL = 1e-5


class Normal(Family):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    has_rsample = True
    support = constraints.real
    arg_constraints: Mapping[str, constraints.Constraint] = {
        "loc": constraints.real,
        "scale": constraints.positive,
    }

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self._loc, self._scale = as_floats(loc, scale)
        shape = broadcast_shape("Normal: loc and scale", self._loc.shape, self._scale.shape)
        super().__init__({"loc": self._loc, "scale": self._scale}, shape, (), validate_args)

    @property
    def loc(self) -> Tensor:
        """The mean."""
        return self._batched(self._loc)

    @property
    def scale(self) -> Tensor:
        """The standard deviation."""
        return self._batched(self._scale)

    mean = mode = loc
    stddev = scale

    @property
    def variance(self) -> Tensor:
        return self._batched(self._scale.square())

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._loc.addcmul(self._noise(_C.randn, sample_shape), self._scale)

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        log_peak = -LOG_SQRT_TWO_PI - self._scale.log()
        return self._batched(log_peak.sub(self._standardised(value).square(), alpha=0.5))

    @formula
    def cdf(self, value: Tensor) -> Tensor:
        return self._batched(_standard_cdf(self._standardised(value)))

    @formula
    def icdf(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._require("value", value, constraints.unit_interval)
        dtype = _C.promote_types(value.dtype, self._loc.dtype)
        return self._batched(self._loc + self._scale * _standard_icdf(value.double()).to(dtype))

    @formula
    def entropy(self) -> Tensor:
        return self._batched(self._scale.log() + (0.5 + LOG_SQRT_TWO_PI))

    def _standardised(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return (value - self._loc) / self._scale


def _standard_cdf(z: Tensor) -> Tensor:
    return (z * -math.sqrt(0.5)).erfc() / 2


def _standard_icdf(p: Tensor) -> Tensor:
    central = (2 * p - 1).erfinv() * math.sqrt(2)
    far = (p > 0) & (p < FAR_TAIL)
    if _C.all_true(~far):
        return central
    # Newton's method on the log of the cdf, from the tail's asymptote.
    log_p = p.where(far, FAR_TAIL).log()
    z = -(-2 * log_p - (-4 * math.pi * log_p).log()).sqrt()
    for _ in range(3):
        log_cdf = _standard_cdf(z).log()
        z = z - (log_cdf - log_p) * (log_cdf + z.square() / 2 + LOG_SQRT_TWO_PI).exp()
    return z.where(far, central)


@register_kl(Normal, Normal)
@formula
def _divergence(p: Normal, q: Normal) -> Tensor:
    stretch, distance = log_ratio(p._scale, q._scale), (p._loc - q._loc) / q._scale
    return p._batched(q._batched(((2 * stretch).expm1() + distance.square()) / 2 - stretch))
