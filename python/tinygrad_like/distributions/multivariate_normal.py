"""The normal distribution of vectors."""

from collections.abc import Mapping, Sequence

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor
from tinygrad_like._common._precision import widened
from tinygrad_like.distributions import constraints
from tinygrad_like.distributions._support import (
    LOG_SQRT_TWO_PI,
    as_floats,
    broadcast_shape,
    log_ratio,
    not_negative,
    only_one,
    spread,
)
from tinygrad_like.distributions.distribution import Family, formula
from tinygrad_like.distributions.kl import register_kl
from tinygrad_like.linalg._checks import LinAlgError, as_system
from tinygrad_like.linalg._cholesky import cholesky, cholesky_inverse
from tinygrad_like.linalg._lapack import diagonal, identity_like
from tinygrad_like.linalg._triangular import substitute


class MultivariateNormal(Family):
    """Normal vectors, given their covariance, its inverse, or its lower Cholesky factor."""

    has_rsample = True
    support = constraints.real_vector
    arg_constraints: Mapping[str, constraints.Constraint] = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.symmetric,
        "precision_matrix": constraints.symmetric,
        "scale_tril": constraints.lower_cholesky,
    }

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = only_one(
            "MultivariateNormal",
            covariance_matrix=covariance_matrix,
            precision_matrix=precision_matrix,
            scale_tril=scale_tril,
        )
        loc, matrix = as_floats(loc, matrix)
        size = matrix.shape[-1] if matrix.ndim else 0
        if not loc.ndim or matrix.shape[-2:] != (size, size) or loc.shape[-1] not in (1, size):
            raise ShapeError(
                f"MultivariateNormal: expected loc of shape (..., n) and {name} of shape "
                f"(..., n, n), got {tuple(loc.shape)} and {tuple(matrix.shape)}"
            )
        what = f"MultivariateNormal: the batch shapes of loc and {name}"
        batch_shape = broadcast_shape(what, loc.shape[:-1], matrix.shape[:-2])
        super().__init__({"loc": loc, name: matrix}, batch_shape, (size,), validate_args)
        self._loc = loc if loc.shape[-1] == size else spread(loc, (size,))
        try:
            self._factor = _factor_of(name, matrix)
        except LinAlgError as error:
            raise ValueError(f"MultivariateNormal: {name} is not valid: {error}") from None

    @property
    def loc(self) -> Tensor:
        """The mean vector."""
        return self._batched(self._loc, 1)

    mean = mode = loc

    @property
    @formula
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._batched(self._factor, 2)

    @property
    @formula
    def covariance_matrix(self) -> Tensor:
        """The covariance."""
        given = self._given.get("covariance_matrix")
        return self._batched(self._factor @ self._factor.mT if given is None else given, 2)

    @property
    @formula
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        given = self._given.get("precision_matrix")
        return self._batched(cholesky_inverse(self._factor) if given is None else given, 2)

    @property
    @formula
    def variance(self) -> Tensor:
        return self._batched(self._factor.square().sum(-1), 1)

    @property
    @formula
    def stddev(self) -> Tensor:
        return self._batched(self._factor.norm(dim=-1), 1)

    @formula
    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self._noise(_C.randn, sample_shape)
        return self._loc + _C.einsum("...ij,...j->...i", self._factor, noise)

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        distance = self._whitened((value - self._loc).unsqueeze(-1)).square().sum((-2, -1))
        return self._batched(-self._log_volume() - distance / 2)

    @formula
    def entropy(self) -> Tensor:
        return self._batched(self._log_volume() + self._event_shape[0] / 2)

    def _log_volume(self) -> Tensor:
        return diagonal(self._factor).log().sum(-1) + self._event_shape[0] * LOG_SQRT_TWO_PI

    def _whitened(self, columns: Tensor) -> Tensor:
        return substitute(*as_system("solve_triangular", self._factor, columns), upper=False)


def _factor_of(name: str, matrix: Tensor) -> Tensor:
    if name == "scale_tril":
        return matrix
    matrix = widened(matrix)
    if name == "covariance_matrix":
        return cholesky(matrix)
    # Factorising in reverse order gives `U U.mT`, so the covariance's factor is `inv(U.mT)`.
    lower = cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT
    return substitute(lower, identity_like(lower).expand(lower.shape), upper=False)


@register_kl(MultivariateNormal, MultivariateNormal)
@formula
def _divergence(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ShapeError(
            f"kl_divergence: p has vectors of size {p.event_shape[0]} and q of {q.event_shape[0]}"
        )
    stretch = q._whitened(p._factor).square().sum((-2, -1))
    distance = q._whitened((p._loc - q._loc).unsqueeze(-1)).square().sum((-2, -1))
    volumes = log_ratio(diagonal(q._factor), diagonal(p._factor)).sum(-1)
    divergence = not_negative(volumes + (stretch + distance - p.event_shape[0]) / 2)
    return p._batched(q._batched(divergence))
