"""The distribution of one choice among several."""

import math
from collections.abc import Mapping, Sequence

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor
from tinygrad_like._common._precision import widened
from tinygrad_like.distributions import constraints
from tinygrad_like.distributions._support import (
    as_floats,
    divergence_terms,
    not_negative,
    only_one,
    spread,
)
from tinygrad_like.distributions.distribution import Family, formula
from tinygrad_like.distributions.kl import register_kl

# No float holds a probability as small as exp(-NEVER).
NEVER = 1000.0


def _are_weights(x: Tensor) -> Tensor:
    total = widened(x).sum(-1)
    return (x.amin(-1) >= 0) & (total > 0) & total.isfinite()


def _are_logits(x: Tensor) -> Tensor:
    return x.amax(-1).isfinite()


class Categorical(Family):
    """An index into the last dim of `probs` or `logits`, neither of which need be normalised."""

    has_enumerate_support = True
    arg_constraints: Mapping[str, constraints.Constraint] = {
        "probs": constraints.Constraint(
            "at least 0, with a finite and positive sum", _are_weights, event_dim=1
        ),
        "logits": constraints.Constraint(
            "free of NaN and +inf, and not all -inf", _are_logits, event_dim=1
        ),
    }

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, given = only_one("Categorical", probs=probs, logits=logits)
        (given,) = as_floats(given)
        if not given.ndim or not given.shape[-1]:
            raise ShapeError(
                f"Categorical: {name} needs a last dim with at least one category, "
                f"got shape {tuple(given.shape)}"
            )
        super().__init__({name: given}, given.shape[:-1], (), validate_args)
        self._has_logits, self._count = name == "logits", given.shape[-1]
        given = widened(given)
        self._normalised = (
            given.log_softmax(-1) if self._has_logits else given / given.sum(-1, keepdim=True)
        )

    @property
    def probs(self) -> Tensor:
        """The probability of each index, normalised."""
        return self._exact_probs().to(self._dtype)

    @property
    def logits(self) -> Tensor:
        """The log of `probs`."""
        logits = self._normalised if self._has_logits else self._normalised.log()
        return self._batched(logits.to(self._dtype), 1)

    @property
    def param_shape(self) -> _C.Size:
        """The shape of `probs` and `logits`."""
        return _C.Size((*self._batch_shape, self._count))

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._count - 1)

    @property
    def mean(self) -> Tensor:
        """NaN: categories have no order."""
        return self._normalised.new_full(self._batch_shape, math.nan, dtype=self._dtype)

    variance = mean

    @property
    def mode(self) -> Tensor:
        return self._batched(self._normalised.argmax(-1))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        if not shape.numel():
            return _C.zeros(shape, dtype=_C.int64, device=self._normalised.device)
        rows = self._exact_probs().detach().reshape(-1, self._count)
        return rows.multinomial(math.prod(sample_shape), True).T.reshape(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        # The draws for each row go along its last dim, so the gradient is no larger than the rows.
        index = self._batched(value.long())
        shape, draws = index.shape, index.ndim - len(self._batch_shape)
        index = index.reshape(math.prod(shape[:draws]), *shape[draws:]).movedim(0, -1)
        rows = spread(self._normalised, (*shape[draws:], 1))
        chosen = rows.gather(-1, index).movedim(-1, 0).reshape(shape)
        return (chosen if self._has_logits else chosen.log()).to(self._dtype)

    @formula
    def entropy(self) -> Tensor:
        finite = self.logits.clamp(min=-NEVER)
        return 0 - (self.probs * finite).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._outcomes(self._count, _C.int64, expand)

    def _exact_probs(self) -> Tensor:
        """`probs` before they are rounded to 16 bits, where rare categories would vanish."""
        return self._batched(self._normalised.exp() if self._has_logits else self._normalised, 1)


@register_kl(Categorical, Categorical)
@formula
def _divergence(p: Categorical, q: Categorical) -> Tensor:
    if p._count != q._count:
        raise ShapeError(f"kl_divergence: p has {p._count} categories and q has {q._count}")
    return not_negative(divergence_terms(p.probs, p.logits, q.logits).sum(-1))
