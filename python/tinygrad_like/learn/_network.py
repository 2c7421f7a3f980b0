"""The arguments and the training loop of the two neural estimators."""

import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from tinygrad_like import _C, nn, optim
from tinygrad_like._C import Generator, Tensor
from tinygrad_like._common._checks import require_choice, require_count, require_positive
from tinygrad_like._tabular._cells import epsilons
from tinygrad_like._tabular._scaling import Scaling
from tinygrad_like.autograd import no_grad
from tinygrad_like.learn._base import check_amounts, fitting
from tinygrad_like.learn._inputs import read_features
from tinygrad_like.learn._training import ACTIVATIONS, Trainer, hold_out, perceptron

_SOLVERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adam": optim.Adam,
    "sgd": functools.partial(optim.SGD, momentum=0.9, nesterov=True),
}
_EVALUATION_ROWS = 512


class Network:
    """The training that the classifier and the regressor share."""

    _columns: Scaling | None

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (100,),
        activation: str = "relu",
        *,
        module: nn.Module | None = None,
        solver: str | Callable[..., optim.Optimizer] = "adam",
        alpha: float | str = "auto",
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        standardize: bool = True,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.module = module
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.standardize = standardize

    def _read_y(self, y: Any, rows: int, reset: bool, classes: Any) -> tuple[Tensor, int]:
        """What the network is to learn, and the number of outputs that it takes."""
        raise NotImplementedError

    @staticmethod
    def _tames(y: Tensor) -> bool:
        """Whether wild values in the columns are to be pulled in."""
        return True

    @staticmethod
    def _loss(outputs: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    @staticmethod
    def _score(outputs: Tensor, y: Tensor) -> float:
        raise NotImplementedError

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Trains a new network until the loss stops falling, or for `max_iter` epochs."""
        x, y = self._prepare(X, y, reset=True)
        rows = _C.arange(len(x))
        if self.early_stopping:
            strata = _C.zeros_like(rows) if y.is_floating_point() else y
            rows, held = hold_out(strata, self.validation_fraction, self._trainer.generator)
            held_x, held_y = x[held], y[held]

        best, best_weights, stale = math.inf, None, 0
        with tqdm(range(self.max_iter), unit="epoch", disable=not self.verbose) as epochs:
            for _ in epochs:
                watched = self._epoch(x, y, rows)
                shown = {"loss": watched}
                if self.early_stopping:
                    watched = shown["validation loss"] = self._validate(held_x, held_y)
                    if watched < best:
                        best_weights = self._trainer.weights()
                if self.verbose:
                    epochs.set_postfix(shown, refresh=False)
                stale = 0 if watched < best - self.tol else stale + 1
                best = min(best, watched)
                if stale > self.n_iter_no_change:
                    break
        if best_weights is not None:
            self.module_.load_state_dict(best_weights)
        self.module_.zero_grad()
        return self

    @fitting
    def _partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        if self.early_stopping:
            raise ValueError("partial_fit holds no rows out; set early_stopping=False")
        x, y = self._prepare(X, y, reset=not hasattr(self, "module_"), classes=classes)
        weights = self._trainer.weights()
        try:
            self._epoch(x, y, _C.arange(len(x)))
        except BaseException:
            self.module_.load_state_dict(weights)
            self._trainer.optimizer.state.clear()  # Its averages may hold NaN by now.
            raise
        return self

    def forward(self, x: Tensor) -> Tensor:
        """The differentiable function from raw rows to logits or predictions."""
        check_is_fitted(self)
        self._check_row_shape(x)
        # Our own layers answer float64 in float64, so a row's result does not depend on its batch.
        is_precise = self.module is None and x.dtype == _C.float64
        return self._outputs(self._standardized(x, _C.float64 if is_precise else self._dtype))

    def _predict(self, X: Any) -> Tensor:
        x = read_features(self, X, reset=False, allow_nd=self.module is not None)
        with no_grad():
            return _C.cat([self.forward(rows) for rows in x.split(_EVALUATION_ROWS)])

    def _outputs(self, z: Tensor) -> Tensor:
        outputs: Tensor = self.module_(z)
        return outputs[:, None] if outputs.ndim == 1 else outputs

    def _standardized(self, x: Tensor, dtype: _C.dtype) -> Tensor:
        if self._columns is None:
            return x.to(dtype).contiguous()
        return self._columns.softened(x, dtype)

    def _prepare(self, X: Any, y: Any, reset: bool, classes: Any = None) -> tuple[Tensor, Tensor]:
        """Inputs and targets as the network takes them. `reset` starts a new network."""
        self._check_arguments()
        x = read_features(self, X, reset=reset, allow_nd=self.module is not None)
        if reset:
            self._row_shape, self._columns = tuple(x.shape[1:]), None
        self._check_row_shape(x)
        y, self.n_outputs_ = self._read_y(y, len(x), reset, classes)
        if self.standardize if reset else self._columns is not None:
            self._columns = scaling_so_far(self._columns, x, epsilons(X, x), self._tames(y))
        if reset:
            self._start()
        x = self._standardized(x, self._dtype)
        if reset and self.module is not None:
            self._check_module(x[:2])
        return x, y.to(self._dtype) if y.is_floating_point() else y

    def _start(self) -> None:
        if self.random_state is None:
            seed = _C.randint(2**31, ())
        else:
            seed = check_random_state(self.random_state).randint(2**31)
        generator = Generator().manual_seed(int(seed))
        if self.module is None:
            sizes = [*self._row_shape, *self._hidden_sizes(), self.n_outputs_]
            self.module_ = perceptron(sizes, self.activation, generator)
        else:
            self.module_ = copy.deepcopy(self.module)
        parameters = [p for p in self.module_.parameters() if p.requires_grad]
        if not parameters:
            raise ValueError("module has no parameters to train")
        self._dtype = parameters[0].dtype
        weights, others = ([p for p in parameters if (p.ndim > 1) == kind] for kind in (1, 0))
        solver = _SOLVERS[self.solver] if isinstance(self.solver, str) else self.solver
        groups = [{"params": group} for group in (weights, others) if group]
        optimizer = solver(groups, lr=self.learning_rate_init)
        if self.alpha and "weight_decay" not in optimizer.defaults:
            raise ValueError(f"{type(optimizer).__name__} has no weight_decay; set alpha=0")
        self._trainer = Trainer(self.module_, optimizer, generator, self.module is not None)
        self.loss_curve_: list[float] = []
        self.validation_loss_curve_: Any = [] if self.early_stopping else None
        self.validation_scores_: Any = [] if self.early_stopping else None
        self.best_loss_ = math.inf

    def _epoch(self, x: Tensor, y: Tensor, rows: Tensor) -> float:
        automatic = min(200, max(8, len(rows) // 16))
        size = min(len(rows), automatic if self.batch_size == "auto" else int(self.batch_size))
        decay = self._automatic_decay(size) if self.alpha == "auto" else float(self.alpha) / size
        for group in self._trainer.optimizer.param_groups:
            group["lr"] = self.learning_rate_init
            group["weight_decay"] = decay if group["params"][0].ndim > 1 else 0.0
        if self.shuffle:
            rows = rows[_C.randperm(len(rows), generator=self._trainer.generator)]
        loss = self._trainer.epoch(self._loss, x, y, rows, size)
        if not math.isfinite(loss):
            raise ValueError(
                f"training diverged, to a loss of {loss}; lower learning_rate_init"
                + ("" if self.standardize else ", or set standardize=True")
            )
        self.loss_, self.best_loss_ = loss, min(loss, self.best_loss_)
        self.loss_curve_.append(loss)
        self.n_iter_ = len(self.loss_curve_)
        return loss

    def _automatic_decay(self, batch_size: int) -> float:
        return 1e-4 / batch_size  # scikit-learn's default

    def _validate(self, z: Tensor, y: Tensor) -> float:
        with no_grad():
            outputs = _C.cat([self._outputs(rows) for rows in z.split(_EVALUATION_ROWS)])
        loss = float(self._loss(outputs, y))
        self.validation_loss_curve_.append(loss)
        self.validation_scores_.append(self._score(outputs, y))
        return loss

    def _hidden_sizes(self) -> list[int]:
        return list(np.atleast_1d(self.hidden_layer_sizes).tolist())

    def _check_row_shape(self, x: Tensor) -> None:
        if tuple(x.shape[1:]) != self._row_shape:
            raise ValueError(f"X has rows of shape {tuple(x.shape[1:])}, not {self._row_shape}")

    def _check_module(self, z: Tensor) -> None:
        with no_grad():
            shape = tuple(self._trainer.on_own_stream(lambda: self._outputs(z)).shape)
        if shape != (len(z), self.n_outputs_):
            raise ValueError(
                f"module must give {self.n_outputs_} outputs a row, one for each class or target, "
                f"but for {len(z)} rows it gave the shape {shape}"
            )

    def _check_arguments(self) -> None:
        check_amounts(self, "tol")
        if self.alpha != "auto":
            check_amounts(self, "alpha")
        require_positive(self, learning_rate_init=self.learning_rate_init)
        require_choice(self, "activation", self.activation, ACTIVATIONS)
        require_count(self, "max_iter", self.max_iter)
        require_count(self, "n_iter_no_change", self.n_iter_no_change)
        for size in self._hidden_sizes():
            require_count(self, "each of hidden_layer_sizes", size)
        if self.batch_size != "auto":
            require_count(self, "batch_size", self.batch_size)
        if not callable(self.solver):
            require_choice(self, "solver", self.solver, _SOLVERS)
        if not 0 < self.validation_fraction < 1:
            raise ValueError(f"validation_fraction must be in (0, 1): {self.validation_fraction}")
        if not isinstance(self.module, nn.Module | None):
            raise TypeError(f"module must be an instance of nn.Module, got {self.module!r}")
        if self.module is not None and (self._hidden_sizes(), self.activation) != ([100], "relu"):
            raise ValueError("give either a module, or hidden_layer_sizes and activation")


def scaling_so_far(
    scaling: Scaling | None, values: Tensor, epsilon: Tensor | None = None, tames: bool = False
) -> Scaling:
    """The scaling of all rows so far. The values of an image or a sequence share one."""
    table = values if values.ndim == 2 else values.reshape(-1, 1)
    new = plain = Scaling.of(table, epsilon=epsilon)
    if tames:
        new = plain.tamed(table)
    if scaling is None:
        return new
    if scaling.fences is not None:  # A batch may be too small to show that its values are wild.
        bounds = scaling.fences
        if new.fences is not None:
            bounds = bounds.where(bounds.isfinite(), new.fences)
        new = plain.fenced(table, bounds)
    return scaling.merged(new)
