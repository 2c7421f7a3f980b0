"""Logistic and softmax regression."""

from typing import Any, Self

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_choice, require_count, require_positive
from tinygrad_like._tabular._cells import epsilons, to_array
from tinygrad_like._tabular._scaling import Scaling, reciprocal_or_zero
from tinygrad_like._tensor._tables import Array
from tinygrad_like.learn._base import Classifier, affine, fitting, warn_not_converged
from tinygrad_like.learn._inputs import (
    in_class_order,
    read_features,
    read_labels,
    read_numbers,
    read_weights,
)
from tinygrad_like.nn.functional import cross_entropy
from tinygrad_like.optim import LBFGS

_MOST_STRETCH = 1e3  # wild values that stretch a column further than this would stall L-BFGS


class LogisticRegression(Classifier):
    """Minimises the summed cross-entropy plus `sum(coef ** 2) / (2 * C)`, by L-BFGS.

    With `standardize`, the penalty is on the coefficients of standardised columns, so that units
    do not matter. `cost_matrix[i][j]` is the cost of predicting class j when class i is true.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        cost_matrix: Any = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
    ) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.class_weight = class_weight
        self.cost_matrix = cost_matrix
        self.max_iter = max_iter
        self.tol = tol

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the labels y. A weight of 2 counts a row twice."""
        require_positive(self, C=self.C, tol=self.tol)
        require_count(self, "max_iter", self.max_iter)
        x = read_features(self, X, reset=True)
        self.classes_, labels = read_labels(y, len(x))
        self._set_costs(self.cost_matrix)
        weights = read_weights(sample_weight, len(x))
        weights = weights * self._class_weights(labels, weights)[labels]
        if not weights.all():
            x, labels, weights = x[weights > 0], labels[weights > 0], weights[weights > 0]

        plain = Scaling.of(x, weights, self.fit_intercept, epsilons(X, x))
        tamed = plain.tamed(x, weights, self.fit_intercept)
        strength = (self.C * plain.weight) ** -0.5
        # The search runs on standardised columns in any case, with the penalty in their units.
        columns = tamed.widened(plain.spread / _MOST_STRETCH)
        if not self.standardize:
            columns = columns.widened(strength)
        ridge = strength * columns.gain * (tamed.spread if self.standardize else 1)
        coef, intercept = self._minimize(columns.apply(x), labels, weights / columns.weight, ridge)
        coef = coef * columns.gain
        self.coef_, self.intercept_ = to_array(coef), to_array(intercept - coef @ columns.center)
        return self

    def decision_function(self, X: Any) -> Array:
        """Each class's score or, for two classes, the log odds of the second."""
        scores = self.forward(read_features(self, X, reset=False))
        return to_array(scores[:, 0] if len(self.classes_) == 2 else scores)

    def forward(self, x: Tensor) -> Tensor:
        """The differentiable function from raw rows to logits, of which two classes have one."""
        return affine(self, x)

    def _logits(self, X: Any) -> Tensor:
        return self._for_each_class(self.forward(read_features(self, X, reset=False)))

    def _for_each_class(self, scores: Tensor) -> Tensor:
        # Two classes need one score: the softmax of [0, s] is the sigmoid of s.
        return _C.cat([_C.zeros_like(scores), scores], 1) if len(self.classes_) == 2 else scores

    def _class_weights(self, labels: Tensor, weights: Tensor) -> Tensor:
        totals = labels.bincount(weights, len(self.classes_))
        if isinstance(self.class_weight, str | None):
            require_choice(self, "class_weight", self.class_weight, ("balanced", None))
            balanced = totals.mean() * reciprocal_or_zero(totals)
            return balanced if self.class_weight else _C.ones_like(totals)
        given = in_class_order(self.class_weight, "class_weight", self.classes_, default=1.0)
        factors = read_numbers(given, "class_weight", (len(totals),))
        if (factors < 0).any() or not (factors * totals).any():
            raise ValueError("class_weight must have no negative weight, and not all can be zero")
        return factors

    def _minimize(
        self, z: Tensor, labels: Tensor, shares: Tensor, ridge: Tensor
    ) -> tuple[Tensor, Tensor]:
        outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        coef = z.new_zeros(outputs, z.shape[1]).requires_grad_()
        intercept = z.new_zeros(outputs).requires_grad_(bool(self.fit_intercept))
        # The loss is counted in units of tol, since L-BFGS ignores curvature below a fixed size.
        optimizer = LBFGS(
            [coef, intercept],
            max_iter=self.max_iter,
            max_eval=25 * self.max_iter,
            tolerance_grad=1.0,
            tolerance_change=1e-14,
            history_size=30,
            line_search_fn="strong_wolfe",
        )

        def closure() -> Tensor:
            optimizer.zero_grad()
            logits = self._for_each_class(_C.linear(z, coef, intercept))
            surprise = cross_entropy(logits, labels, reduction="none")
            loss = (surprise @ shares + (ridge * coef).square().sum() / 2) / self.tol
            loss.backward()
            return loss

        optimizer.step(closure)
        self.n_iter_ = max(1, optimizer.state[coef]["n_iter"])
        if optimizer.state[coef]["n_iter"] == self.max_iter:
            warn_not_converged(self, "raise max_iter, or lower C")
        return coef.detach(), intercept.detach()
