"""What all distributions have in common."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, Self

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Size, Tensor
from tinygrad_like._common._batching import over_batches
from tinygrad_like._common._precision import HALVES, promoted_dtype, widened
from tinygrad_like.autograd.grad_mode import no_grad
from tinygrad_like.distributions._support import broadcast_shape, spread
from tinygrad_like.distributions.constraints import Constraint

P = ParamSpec("P")


def formula(function: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """`in_float32` for a function of families and tensors.

    Parameters are widened on each call, since an optimizer may have written into them.
    """

    @functools.wraps(function)
    def composite(*args: P.args, **kwargs: P.kwargs) -> Tensor:
        given = [*args, *kwargs.values()]
        for x in given:
            if (x.dtype if isinstance(x, Tensor) else getattr(x, "_dtype", None)) in HALVES:
                break
        else:
            return function(*args, **kwargs)
        given += [
            x for family in args if isinstance(family, Family) for x in family._given.values()
        ]
        wide: Any = [x._widened() if isinstance(x, Family) else widened(x) for x in args]
        named: Any = {name: widened(value) for name, value in kwargs.items()}
        return function(*wide, **named).to(promoted_dtype(given))

    return composite


class Distribution:
    """A batch of distributions. A sample has the shape `sample_shape + batch_shape + event_shape`.

    A subclass sets its parameters as attributes, names their constraints in `arg_constraints`,
    and then calls this constructor.
    """

    has_rsample = False
    has_enumerate_support = False
    arg_constraints: Mapping[str, Constraint] = {}
    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            for name, value in self._own_parameters().items():
                self._require(name, value, self.arg_constraints[name])

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Sets whether parameters and values are checked where `validate_args` is not given."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args takes True or False, got {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """The shape over which the parameters vary."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one distribution of the batch."""
        return self._event_shape

    @property
    def support(self) -> Constraint:
        """The values that can be drawn."""
        raise self._lacks("support")

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The likeliest value."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element."""
        raise self._lacks("variance")

    @property
    @formula
    def stddev(self) -> Tensor:
        """The standard deviation of each element."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Random draws, without a gradient."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Random draws that are differentiable functions of the parameters."""
        raise self._lacks("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """The log of the density or probability of each event."""
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw up to `value`."""
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The quantile: the inverse of `cdf`."""
        raise self._lacks("icdf")

    def entropy(self) -> Tensor:
        """The entropy in nats."""
        raise self._lacks("entropy")

    @formula
    def perplexity(self) -> Tensor:
        """`exp` of the entropy."""
        return self.entropy().exp()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible value along dim 0, repeated over the batch if `expand`."""
        raise self._lacks("enumerate_support")

    def expand(self, batch_shape: Sequence[int]) -> "Distribution":
        """The same distribution with a larger batch shape. Nothing is copied."""
        raise self._lacks("expand")

    def __repr__(self) -> str:
        shown = (
            f"{name}: {value if value.numel() == 1 else value.shape}"
            for name, value in self._own_parameters().items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _own_parameters(self) -> Mapping[str, Tensor]:
        return {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        if isinstance(sample_shape, int):
            raise TypeError(f"sample_shape must be a shape, such as ({sample_shape},)")
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _validate_sample(self, value: Tensor) -> None:
        owner, event_dims = type(self).__name__, len(self._event_shape)
        self._require_tensor("value", value)
        if event_dims and value.shape[-event_dims:] != self._event_shape:
            raise ShapeError(
                f"{owner}: the shape of value, {tuple(value.shape)}, must end with the event "
                f"shape, {tuple(self._event_shape)}"
            )
        shape = (*self._batch_shape, *self._event_shape)
        broadcast_shape(f"{owner}: value and the distribution", value.shape, shape)
        self._require("value", value, self.support)

    def _require_tensor(self, name: str, value: object) -> None:
        if not isinstance(value, Tensor):
            raise ValueError(
                f"{type(self).__name__}: {name} must be a tensor, got {type(value).__name__}"
            )

    def _require(self, name: str, value: Tensor, constraint: Constraint) -> None:
        def report(valid: Tensor, values: Tensor) -> None:
            index = tuple((~valid).reshape(1, *valid.shape).nonzero()[0, 1:].tolist())
            shown = values[index] if constraint.event_dim else values[index].item()
            place = f" at index {index[0] if len(index) == 1 else index}" if index else ""
            raise ValueError(
                f"{type(self).__name__}: {name} must be {constraint}, but{place} it is {shown}"
            )

        self._require_tensor(name, value)
        value = value.detach()
        valid = constraint.check(value)
        if not _C.all_true(valid):
            over_batches(
                report, valid, value if constraint.event_dim else spread(value, valid.shape)
            )

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}")


class Family(Distribution):
    """A distribution that keeps its parameters as they were given, and broadcasts results.

    So no work is repeated along the batch, and `expand` only has to change `batch_shape`.
    """

    def __init__(
        self,
        given: dict[str, Tensor],
        batch_shape: Sequence[int],
        event_shape: Sequence[int],
        validate_args: bool | None,
    ) -> None:
        self._given = given
        self._dtype = next(iter(given.values())).dtype
        super().__init__(batch_shape, event_shape, validate_args)

    def expand(self, batch_shape: Sequence[int]) -> Self:
        what = f"{type(self).__name__}.expand: the batch shapes"
        if broadcast_shape(what, batch_shape, self._batch_shape) != tuple(batch_shape):
            raise ShapeError(f"{what} {tuple(self._batch_shape)} cannot shrink to {batch_shape}")
        expanded = copy.copy(self)
        expanded._batch_shape = Size(batch_shape)
        return expanded

    def _own_parameters(self) -> Mapping[str, Tensor]:
        return self._given

    def _widened(self) -> Self:
        """A copy whose 16-bit parameters are float32."""
        wide = copy.copy(self)
        vars(wide).update({name: widened(value) for name, value in vars(self).items()})
        wide._given = {name: widened(value) for name, value in self._given.items()}
        wide._dtype = _C.promote_types(self._dtype, _C.float32)
        return wide

    def _batched(self, tensor: Tensor, last_dims: int = 0) -> Tensor:
        return spread(tensor, self._batch_shape + (1,) * last_dims)

    def _noise(self, draw: Any, sample_shape: Sequence[int]) -> Tensor:
        like = next(iter(self._given.values()))
        noise: Tensor = draw(
            self._extended_shape(sample_shape), dtype=self._dtype, device=like.device
        )
        return noise

    def _outcomes(self, count: int, dtype: _C.dtype, expand: bool) -> Tensor:
        outcomes = _C.arange(count, dtype=dtype, device=next(iter(self._given.values())).device)
        outcomes = outcomes.reshape(count, *(1,) * len(self._batch_shape))
        return self._batched(outcomes) if expand else outcomes
