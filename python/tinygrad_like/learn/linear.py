"""Least squares, with an optional ridge."""

from typing import Any, Self

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_choice, require_count, require_positive
from tinygrad_like._tabular._cells import epsilons, to_array
from tinygrad_like._tabular._scaling import Scaling
from tinygrad_like._tensor._tables import Array
from tinygrad_like.learn._base import Regressor, affine, check_amounts, fitting, warn_not_converged
from tinygrad_like.learn._inputs import read_features, read_targets, read_weights
from tinygrad_like.learn._least_squares import descend, solve_directly, solve_wide_ridge


class LinearRegression(Regressor):
    """Minimises the sum of squared errors plus `alpha * sum(coef_ ** 2)`.

    `solver` is "closed_form" or "gradient_descent". Both work on standardised columns, and report
    `coef_` and `intercept_` in the columns' own units.
    """

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        fit_intercept: bool = True,
        solver: str = "closed_form",
        learning_rate: float | str = "auto",
        max_iter: int = 10_000,
        tol: float = 1e-12,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.tol = tol

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits one target, or each column of y. A weight of 2 counts a row twice."""
        self._check_arguments()
        x = read_features(self, X, reset=True)
        given = read_targets(y, len(x))
        targets = given.reshape(len(x), -1)
        weights = read_weights(sample_weight, len(x))
        if not weights.all():
            x, targets, weights = x[weights > 0], targets[weights > 0], weights[weights > 0]

        # In these units each column, with its share of the ridge, has length 1.
        total = float(weights.sum())
        root_alpha = (self.alpha / total) ** 0.5
        columns = Scaling.of(x, weights, self.fit_intercept, epsilons(X, x)).widened(root_alpha)
        outputs = Scaling.of(targets, weights, self.fit_intercept)
        root_shares = (weights / total).sqrt()[:, None]
        z, t = columns.apply(x).mul_(root_shares), outputs.apply(targets).mul_(root_shares)
        ridge = (root_alpha * columns.gain)[:, None]
        rounding = columns.rounding[:, None]

        losses: list[Tensor] = []
        if self.solver == "gradient_descent":
            rate = None if self.learning_rate == "auto" else float(self.learning_rate)
            w, losses, settled = descend(z, t, ridge, rounding, rate, self.max_iter, self.tol)
            if not settled:
                warn_not_converged(self, 'raise max_iter, or use solver="closed_form"')
        elif self.alpha and z.shape[1] > len(z):
            w = solve_wide_ridge(z, t, ridge)
        else:
            w = solve_directly(z, t, ridge, rounding)

        errors = (z @ w - t).square().sum(0)
        losses = losses or [errors + (ridge * w).square().sum(0)]
        self.loss_curve_ = (_C.stack(losses) @ outputs.spread.square()).tolist()
        self.n_iter_ = len(losses)
        coef = (w * columns.gain[:, None] * outputs.spread).T.contiguous()
        fitted = coef, outputs.center - coef @ columns.center, errors * outputs.spread.square()
        self.coef_, self.intercept_, self.noise_variance_ = (
            to_array(value)[0] if given.ndim == 1 else to_array(value) for value in fitted
        )
        return self

    def predict(self, X: Any) -> Array:
        """`X @ coef_.T + intercept_`."""
        return to_array(self.forward(read_features(self, X, reset=False)))

    def forward(self, x: Tensor) -> Tensor:
        """The differentiable function from raw rows to predictions."""
        return affine(self, x)

    def _check_arguments(self) -> None:
        check_amounts(self, "alpha", "tol")
        require_choice(self, "solver", self.solver, ("closed_form", "gradient_descent"))
        require_count(self, "max_iter", self.max_iter)
        if self.learning_rate != "auto":
            require_positive(self, learning_rate=self.learning_rate)
