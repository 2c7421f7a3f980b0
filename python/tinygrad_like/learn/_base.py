"""What the estimators share: all-or-nothing fitting, and decisions from probabilities."""

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_range
from tinygrad_like._tabular._cells import to_array
from tinygrad_like._tensor._tables import Array
from tinygrad_like.autograd import enable_grad
from tinygrad_like.learn._inputs import in_class_order, read_numbers

Method = TypeVar("Method", bound=Callable[..., Any])


def fitting(method: Method) -> Method:
    """Runs a method with gradients on. If it raises, the estimator keeps its old attributes."""

    @functools.wraps(method)
    def fit(self: Any, *arguments: Any, **keywords: Any) -> Any:
        before = dict(vars(self))
        try:
            with enable_grad():
                return method(self, *arguments, **keywords)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, fit)


def check_amounts(estimator: Any, *names: str) -> None:
    """Raises unless each of these arguments is a finite number of at least 0."""
    for name in names:
        require_range(estimator, name, getattr(estimator, name))
        if getattr(estimator, name) == math.inf:
            raise ValueError(f"{type(estimator).__name__}: {name} must be finite")


def warn_not_converged(estimator: Any, mend: str) -> None:
    message = f"{type(estimator).__name__} did not converge in {estimator.max_iter} steps; {mend}"
    warnings.warn(message, ConvergenceWarning, stacklevel=4)


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Tells scikit-learn that sparse input is welcome."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    """A regressor for one target or several."""


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A classifier that states `_logits`: log probabilities, up to a constant in each row."""

    classes_: Array
    _costs: Tensor | None = None

    def _logits(self, X: Any) -> Tensor:
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row or, with a cost matrix, that of least expected cost."""
        choices = to_array(self._decide(self._logits(X)))
        return self.classes_[choices]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, for each row."""
        return to_array(self._logits(X).softmax(1))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, without its underflow."""
        return to_array(self._logits(X).log_softmax(1))

    def _decide(self, logits: Tensor) -> Tensor:
        if self._costs is None:
            return logits.argmax(1)
        return (logits.softmax(1) @ self._costs).argmin(1)

    def _set_costs(self, costs: Any) -> None:
        costs = in_class_order(costs, "cost_matrix", self.classes_)
        shape = (len(self.classes_), len(self.classes_))
        self._costs = None if costs is None else read_numbers(costs, "cost_matrix", shape)


def affine(estimator: Any, x: Tensor) -> Tensor:
    """`x @ coef_.T + intercept_` in float64, for a fitted linear model."""
    check_is_fitted(estimator)
    coef = _C.tensor(estimator.coef_, dtype=_C.float64)
    return x.double() @ coef.t() + _C.tensor(estimator.intercept_, dtype=_C.float64)
