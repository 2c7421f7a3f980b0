"""A network, its optimizer and its own random stream, trained one epoch at a time."""

import itertools
import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from tinygrad_like import _C, nn
from tinygrad_like._C import Generator, Tensor
from tinygrad_like._common._atomic import at_exit
from tinygrad_like._jit import jit
from tinygrad_like.optim import Optimizer

T = TypeVar("T")
Loss = Callable[[Tensor, Tensor], Tensor]

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "logistic": nn.Sigmoid,
    "identity": nn.Identity,
}
_default_stream_lock = threading.RLock()


class Dense(nn.Linear):
    """A Linear layer with Glorot's initialisation, drawn from a given stream."""

    weight: nn.Parameter

    def __init__(self, inputs: int, outputs: int, generator: Generator) -> None:
        self._generator: Generator | None = generator
        super().__init__(inputs, outputs, dtype=_C.float32)
        self._generator = None
        # Stored input by input, the weights are in the order that the matrix product reads them.
        self.weight = nn.Parameter(self.weight.detach().T.contiguous().T)

    def reset_parameters(self) -> None:
        bound = math.sqrt(6 / (self.in_features + self.out_features))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator=self._generator)


def perceptron(sizes: list[int], activation: str, generator: Generator) -> nn.Module:
    """Dense layers of these sizes, with the activation between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [Dense(inputs, outputs, generator), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers[:-1])


def _step(
    module: nn.Module, optimizer: Optimizer, loss_of: Loss, x: Tensor, y: Tensor, batch: Tensor
) -> Tensor:
    optimizer.zero_grad()
    loss = loss_of(module(x.index_select(0, batch)), y.index_select(0, batch))
    loss.backward()
    optimizer.step()
    return loss.detach()


class Trainer:
    """Keeps the module in evaluation mode between epochs."""

    def __init__(
        self, module: nn.Module, optimizer: Optimizer, generator: Generator, may_draw: bool
    ) -> None:
        self.module, self.optimizer, self.generator = module.eval(), optimizer, generator
        self.may_draw = may_draw
        self.step = jit(_step)

    def epoch(self, loss_of: Loss, x: Tensor, y: Tensor, rows: Tensor, batch_size: int) -> float:
        """One pass over these rows, in order. Returns their mean loss."""
        sizes = [batch_size] * (len(rows) // batch_size)
        left = len(rows) % batch_size
        if left == 1 and sizes:
            sizes[-1] += 1  # Batch norm cannot train on a single row.
        elif left:
            sizes.append(left)

        def mean_loss() -> float:
            total = 0.0
            for batch in rows.split(sizes):
                loss = self.step(self.module, self.optimizer, loss_of, x, y, batch)
                total += loss.item() * len(batch)
            return total / len(rows)

        if not self.may_draw:
            return mean_loss()
        with at_exit([(vars(m).update, {"training": False}) for m in self.module.modules()]):
            self.module.train()
            try:
                return self.on_own_stream(mean_loss)
            finally:
                self.module.eval()  # A subclass's may do more than clear the flags.

    def weights(self) -> dict[str, Any]:
        """A copy of the module's state."""
        return {name: value.clone() for name, value in self.module.state_dict().items()}

    def on_own_stream(self, work: Callable[[], T]) -> T:
        """Layers such as dropout draw from the default stream, so ours takes its place."""
        default = _C.default_generator
        keep_ours = map(self.generator.set_state, map(Generator.get_state, [default]))  # Lazy.
        with _default_stream_lock, at_exit([(default.set_state, default.get_state())]):
            default.set_state(self.generator.get_state())
            with at_exit([(list, keep_ours)]):
                return work()


def hold_out(strata: Tensor, fraction: float, generator: Generator) -> tuple[Tensor, Tensor]:
    """Random row numbers to train on and to validate on, with each stratum in proportion."""
    rows = len(strata)
    if rows < 2:
        raise ValueError("early_stopping needs rows to hold out, but X has only 1 sample")
    shuffled = _C.randperm(rows, generator=generator)
    ordered = shuffled[strata[shuffled].argsort()]
    count = min(math.ceil(fraction * rows), rows - 1)
    is_held = _C.zeros(rows, dtype=_C.bool)
    is_held[ordered[(2 * _C.arange(count) + 1) * rows // (2 * count)]] = True
    return (~is_held).nonzero()[:, 0], is_held.nonzero()[:, 0]
