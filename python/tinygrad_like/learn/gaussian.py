"""A normal distribution for each class, and Bayes' rule."""

import math
from typing import Any, Self

from tinygrad_like import _C, linalg
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_choice
from tinygrad_like._tabular._cells import epsilons, to_array
from tinygrad_like._tabular._scaling import Scaling
from tinygrad_like._tensor._tables import Array
from tinygrad_like.learn._base import Classifier, check_amounts, fitting
from tinygrad_like.learn._inputs import in_class_order, read_features, read_labels, read_numbers

_FLAT = 1e-13  # a variance this small beside the largest is rounding error
_REACH = 14.5  # thresholds are sought within sinh(14.5), a million, standard deviations


class GaussianClassifier(Classifier):
    """Fits each class's mean and covariance by maximum likelihood.

    `covariance_type` is "full", "tied" (shared by the classes) or "diag" (naive Bayes).
    `var_smoothing` is the share of each column's variance that is added to every class's; "auto"
    adds none unless a class's covariance is singular. `cost_matrix[i][j]` is the cost of predicting
    class j when class i is true.
    """

    def __init__(
        self,
        *,
        priors: Any = None,
        covariance_type: str = "full",
        var_smoothing: float | str = "auto",
        cost_matrix: Any = None,
    ) -> None:
        self.priors = priors
        self.covariance_type = covariance_type
        self.var_smoothing = var_smoothing
        self.cost_matrix = cost_matrix

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Fits the labels y."""
        require_choice(self, "covariance_type", self.covariance_type, ("full", "tied", "diag"))
        if self.var_smoothing != "auto":
            check_amounts(self, "var_smoothing")
        x = read_features(self, X, reset=True)
        self.classes_, labels = read_labels(y, len(x))
        self._set_costs(self.cost_matrix)
        counts = labels.bincount()
        self.priors_ = to_array(self._read_priors(counts))

        self._columns = Scaling.of(x, epsilon=epsilons(X, x))
        z = self._columns.apply(x)
        groups = z[labels.argsort()].split(counts.tolist())
        self._means = _C.stack([group.mean(0) for group in groups])
        self.means_ = to_array(self._columns.undo(self._means))
        deviations = [group - mean for group, mean in zip(groups, self._means, strict=True)]

        # Directions in which no row varies say nothing about the class, and are left out.
        if self.covariance_type == "diag":
            varying = self._columns.spread.nonzero()[:, 0]
            self._axes = [varying] * len(groups)
            variances = _C.stack([rows.square().mean(0)[varying] for rows in deviations])
        else:
            span = _span(z, self._columns.rounding)
            if self.covariance_type == "tied":
                shapes = [_principal_axes(_C.cat(deviations), span)] * len(groups)
            else:
                shapes = [_principal_axes(rows, span) for rows in deviations]
            variances = _C.stack([variance for variance, _ in shapes])
            self._axes = [axes for _, axes in shapes]
        self.var_smoothing_ = self._smoothing(variances, len(x))
        self._variances = variances + self.var_smoothing_
        return self

    @property
    def covariances_(self) -> Array:
        """Each class's covariance matrix, in the columns' own units."""
        spread = self._columns.spread
        axes = [_along(spread.diag(), class_axes) for class_axes in self._axes]
        matrices = [(a * v) @ a.T for a, v in zip(axes, self._variances, strict=True)]
        return to_array(_C.stack(matrices))

    @property
    def thresholds_(self) -> Array:
        """For one feature: the sorted values at which the predicted class changes."""
        if self.n_features_in_ != 1:
            raise AttributeError(f"thresholds_ needs one feature, not {self.n_features_in_}")

        def decide(z: Tensor) -> Tensor:
            return self._decide(self._log_joint(z[:, None]))

        # Costs leave no closed form. So bisect each change on a grid that is fine near the means.
        steps = _C.linspace(-_REACH, _REACH, 20_001, dtype=_C.float64).sinh()
        grid = (self._means + self._variances.sum(1, keepdim=True).sqrt() * steps).flatten()
        grid = grid.sort().values
        choices = decide(grid)
        changes = choices[:-1] != choices[1:]
        low, high, before = grid[:-1][changes], grid[1:][changes], choices[:-1][changes]
        for _ in range(60):
            middle = (low + high) / 2
            is_before = decide(middle) == before
            low, high = _C.where(is_before, middle, low), _C.where(is_before, high, middle)
        return to_array(self._columns.undo(low))

    def _logits(self, X: Any) -> Tensor:
        x = read_features(self, X, reset=False)
        return self._log_joint(self._columns.apply(x).clamp_(-1e100, 1e100))  # squares stay finite

    def _log_joint(self, z: Tensor) -> Tensor:
        """log(prior * density) of standardised rows for each class, up to a constant."""
        distances = [
            _along(z - mean, axes).square() @ variances.reciprocal()
            for mean, axes, variances in zip(self._means, self._axes, self._variances, strict=True)
        ]
        log_priors = _C.tensor(self.priors_).log()
        return log_priors - (_C.stack(distances, 1) + self._variances.log().sum(1)) / 2

    def _read_priors(self, counts: Tensor) -> Tensor:
        if self.priors is None:
            return counts.double() / counts.sum()
        given = in_class_order(self.priors, "priors", self.classes_)
        priors = read_numbers(given, "priors", (len(counts),))
        if (priors < 0).any() or abs(float(priors.sum()) - 1) > 1e-6:
            raise ValueError(f"priors must be at least 0 and sum to 1, got {self.priors}")
        return priors

    def _smoothing(self, variances: Tensor, rows: int) -> float:
        classes, dimensions = variances.shape
        if self.var_smoothing != "auto" and self.var_smoothing:
            return float(self.var_smoothing)
        if not dimensions or (variances.amin(1) > _FLAT * (variances.amax(1) + _FLAT)).all():
            return 0.0
        if self.var_smoothing != "auto":
            raise ValueError(
                "a class does not vary in some direction, so its likelihood has no maximum; "
                'set var_smoothing above 0, or to "auto"'
            )
        # As if each class had seen a few more rows, spread like the whole table.
        imagined = math.sqrt(dimensions)
        return imagined / (imagined + rows / classes)


def _span(z: Tensor, rounding: Tensor) -> Tensor:
    """Orthonormal columns that span the directions in which centred rows z vary beyond rounding."""
    if len(z) >= z.shape[1]:
        variances, directions = linalg.eigh(z.T @ z)
    else:
        _, sizes, transposed = linalg.svd(z, full_matrices=False)
        variances, directions = sizes.square(), transposed.T
    noise = len(z) * (rounding.square() @ directions.square())
    span: Tensor = directions[:, variances > noise.maximum(_FLAT * variances.amax())]
    return span


def _principal_axes(deviations: Tensor, span: Tensor) -> tuple[Tensor, Tensor]:
    """The variances along a covariance's axes within the span, and those axes as columns."""
    inside = deviations @ span
    variances, axes = linalg.eigh(inside.T @ inside / len(inside))
    return variances.clamp_min(0), span @ axes


def _along(rows: Tensor, axes: Tensor) -> Tensor:
    """Coordinates along axes, which are a matrix's columns or the numbers of the rows' own."""
    return rows @ axes if axes.ndim == 2 else rows[:, axes]
