"""Neural networks as estimators."""

from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._tabular._cells import to_array
from tinygrad_like._tabular._scaling import Scaling
from tinygrad_like._tensor._tables import Array
from tinygrad_like.learn._base import Classifier, Regressor
from tinygrad_like.learn._inputs import read_labels, read_targets
from tinygrad_like.learn._network import Network, scaling_so_far
from tinygrad_like.nn.functional import cross_entropy, mse_loss

_ONSET_EPOCHS = 15
_MOST_DECAY = 0.05


class MLPClassifier(Network, Classifier):
    """A network that minimises cross-entropy, in jitted steps.

    The arguments are scikit-learn's, and two more: `module` is any Module to train a copy of, and
    `standardize` scales the columns first.
    """

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Trains for one more epoch. The first call needs all the `classes` that can occur."""
        if classes is None and not hasattr(self, "module_"):
            raise ValueError("classes must be passed on the first call to partial_fit")
        return self._partial_fit(X, y, classes)

    def _read_y(self, y: Any, rows: int, reset: bool, classes: Any) -> tuple[Tensor, int]:
        known = None if classes is None else np.unique(np.asarray(classes))
        if not reset:
            if known is not None and not np.array_equal(known, self.classes_):
                raise ValueError(f"classes is {known}, but it was {self.classes_} before")
            known = self.classes_
        self.classes_, labels = read_labels(y, rows, known)
        return labels, len(self.classes_)

    def _logits(self, X: Any) -> Tensor:
        logits = self._predict(X)
        return logits if logits.dtype == _C.float64 else logits.float()

    @staticmethod
    def _loss(outputs: Tensor, y: Tensor) -> Tensor:
        return cross_entropy(outputs, y)

    @staticmethod
    def _score(outputs: Tensor, y: Tensor) -> float:
        return float((outputs.argmax(1) == y).double().mean())


class MLPRegressor(Network, Regressor):
    """A network that minimises half the mean squared error, in jitted steps.

    The arguments are scikit-learn's, and two more: `module` is any Module to train a copy of, and
    `standardize` scales the columns and the target first.
    """

    _targets: Scaling | None

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Trains for one more epoch."""
        return self._partial_fit(X, y)

    def predict(self, X: Any) -> Array:
        """The prediction for each row, in the target's own units."""
        return to_array(self._predict(X).double())

    def forward(self, x: Tensor) -> Tensor:
        """The differentiable function from raw rows to predictions."""
        outputs = super().forward(x)
        if self._targets is not None:
            outputs = self._targets.undo(outputs)
        return outputs[:, 0] if self._is_flat else outputs

    def _read_y(self, y: Any, rows: int, reset: bool, classes: Any) -> tuple[Tensor, int]:
        given = read_targets(y, rows)
        targets = given.reshape(rows, -1)
        outputs = targets.shape[1]
        if reset:
            self._is_flat, self._targets = given.ndim == 1, None
        elif outputs != self.n_outputs_:
            raise ValueError(f"y has {outputs} columns, but it had {self.n_outputs_} before")
        if self.standardize if reset else self._targets is not None:
            self._targets = scaling_so_far(self._targets, targets)
            targets = self._targets.apply(targets)
        return targets, outputs

    def _automatic_decay(self, batch_size: int) -> float:
        """A Gaussian prior on the weights, which counts for more beside few and noisy rows."""
        # The prior suits our ReLU layers. Smooth ones need larger weights before they bend.
        is_suited = self.module is None and self.activation == "relu"
        if not is_suited or self._targets is None or not self.loss_curve_:
            return super()._automatic_decay(batch_size)
        noise_variance = min(2 * self.best_loss_, 1.0)
        prior_variance = 1 / (2 * self._row_shape[0])
        decay = noise_variance / prior_variance / (self._targets.weight * self.n_outputs_)
        # At first the signal looks like noise too, and the full penalty would stifle the network.
        return min(decay, _MOST_DECAY) * min(self.n_iter_ / _ONSET_EPOCHS, 1.0)

    @staticmethod
    def _tames(y: Tensor) -> bool:
        """Not if the target has wild values too: then they are real, and the scale to learn on."""
        return Scaling.of(y).tamed(y).fences is None

    @staticmethod
    def _loss(outputs: Tensor, y: Tensor) -> Tensor:
        return mse_loss(outputs.reshape(y.shape), y) / 2

    @staticmethod
    def _score(outputs: Tensor, y: Tensor) -> float:
        return float(r2_score(to_array(y.double()), to_array(outputs.double())))
