"""The distribution of a coin."""

import math
from collections.abc import Mapping, Sequence

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._weighting import weighted
from tinygrad_like.distributions import constraints
from tinygrad_like.distributions._support import as_floats, divergence_terms, not_negative, only_one
from tinygrad_like.distributions.distribution import Family, formula
from tinygrad_like.distributions.kl import register_kl


class Bernoulli(Family):
    """1 with probability `probs`, or `sigmoid(logits)`, and otherwise 0."""

    has_enumerate_support = True
    support = constraints.boolean
    arg_constraints: Mapping[str, constraints.Constraint] = {
        "probs": constraints.unit_interval,
        "logits": constraints.real,
    }

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, given = only_one("Bernoulli", probs=probs, logits=logits)
        (self._parameter,) = as_floats(given)
        self._has_logits = name == "logits"
        super().__init__({name: self._parameter}, self._parameter.shape, (), validate_args)

    @property
    def probs(self) -> Tensor:
        """The probability of 1."""
        return self._batched(self._parameter.sigmoid() if self._has_logits else self._parameter)

    @property
    def logits(self) -> Tensor:
        """The log-odds of 1."""
        return self._batched(self._parameter if self._has_logits else self._parameter.logit())

    @property
    def param_shape(self) -> _C.Size:
        """The shape of `probs` and `logits`."""
        return self._batch_shape

    mean = probs

    @property
    def mode(self) -> Tensor:
        logits = self.logits.detach()
        return (logits > 0).to(logits.dtype).masked_fill(logits == 0, math.nan)

    @property
    @formula
    def variance(self) -> Tensor:
        return self.probs * self._complement()

    @formula
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        value = value if value.is_floating_point() else value.to(self._parameter.dtype)
        if self._validate_args and self._has_logits and not value.requires_grad:
            return self._batched((self._parameter * (2 * value - 1)).logsigmoid())
        log_zero, log_one = self._logs()
        return self._batched(weighted(value, log_one) + weighted(1 - value, log_zero))

    @formula
    def entropy(self) -> Tensor:
        log_zero, log_one = self._logs()
        return 0 - weighted(self.probs, log_one) - weighted(self._complement(), log_zero)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._outcomes(2, self._parameter.dtype, expand)

    def _complement(self) -> Tensor:
        return (-self._parameter).sigmoid() if self._has_logits else 1 - self._parameter

    def _logs(self) -> tuple[Tensor, Tensor]:
        """The log-probabilities of 0 and of 1."""
        if self._has_logits:
            return (-self._parameter).logsigmoid(), self._parameter.logsigmoid()
        return (-self._parameter).log1p(), self._parameter.log()


@register_kl(Bernoulli, Bernoulli)
@formula
def _divergence(p: Bernoulli, q: Bernoulli) -> Tensor:
    (p_zero, p_one), (q_zero, q_one) = p._logs(), q._logs()
    of_zero = divergence_terms(p._complement(), p_zero, q_zero)
    return q._batched(not_negative(of_zero + divergence_terms(p.probs, p_one, q_one)))
