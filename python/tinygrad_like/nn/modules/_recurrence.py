"""One time step of each kind of recurrent network, shared by the cells and the whole layers.

A step gets the input already multiplied by its weight, because a layer does that for all time steps
in one product. The state is (h,), or (h, c) for an LSTM.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tinygrad_like import _C
from tinygrad_like._C import Tensor, linear
from tinygrad_like._common._checks import require_choice
from tinygrad_like.nn import init
from tinygrad_like.nn._arguments import require_shape
from tinygrad_like.nn.modules.module import Module

State: TypeAlias = tuple[Tensor, ...]


class Weights(NamedTuple):
    """The parameters of one layer in one direction. Gates are stacked along their first size."""

    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None
    bias_hh: Tensor | None
    weight_hr: Tensor | None = None  # Projects an LSTM's output to fewer features.


def _plain_step(activation: Callable[[Tensor], Tensor]) -> Callable[..., State]:
    def step(from_input: Tensor, state: State, weights: Weights) -> State:
        return (activation(from_input + linear(state[0], weights.weight_hh, weights.bias_hh)),)

    return step


def _gru_step(from_input: Tensor, state: State, weights: Weights) -> State:
    (h,) = state
    x_reset, x_update, x_new = from_input.chunk(3, -1)
    h_reset, h_update, h_new = linear(h, weights.weight_hh, weights.bias_hh).chunk(3, -1)
    reset, update = (x_reset + h_reset).sigmoid(), (x_update + h_update).sigmoid()
    return ((x_new + reset * h_new).tanh().lerp(h, update),)


def _lstm_step(from_input: Tensor, state: State, weights: Weights) -> State:
    h, c = state
    gates = from_input + linear(h, weights.weight_hh, weights.bias_hh)
    write, keep, candidate, read = gates.chunk(4, -1)
    c = keep.sigmoid() * c + write.sigmoid() * candidate.tanh()
    h = read.sigmoid() * c.tanh()
    return (h if weights.weight_hr is None else linear(h, weights.weight_hr), c)


STEPS: dict[str, Callable[[Tensor, State, Weights], State]] = {
    "RNN_TANH": _plain_step(_C.tanh),
    "RNN_RELU": _plain_step(_C.relu),
    "GRU": _gru_step,
    "LSTM": _lstm_step,
}
GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def plain_mode(op: str, nonlinearity: str) -> str:
    require_choice(op, "nonlinearity", nonlinearity, ("tanh", "relu"))
    return f"RNN_{nonlinearity.upper()}"


class Recurrent(Module):
    """What cells and layers share: their first weights, and how they take and return a state."""

    mode: str
    input_size: int
    hidden_size: int

    def reset_parameters(self) -> None:
        """Draw every parameter anew, uniformly within ±1 / sqrt(hidden_size)."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _first_state(self, input: Tensor, hx: Any, shapes: Sequence[tuple[int, ...]]) -> State:
        """`hx` as a tuple of tensors of these shapes; zeros if it is None."""
        op, is_lstm = type(self).__name__, self.mode == "LSTM"
        if hx is None:
            return tuple(input.new_zeros(shape) for shape in shapes[: 2 if is_lstm else 1])
        state = tuple(hx) if is_lstm and isinstance(hx, (tuple, list)) else (hx,)
        if len(state) != (2 if is_lstm else 1) or not all(isinstance(s, Tensor) for s in state):
            wanted = "a pair of tensors (h, c)" if is_lstm else "one tensor"
            raise TypeError(f"{op}: the state must be {wanted}, got {type(hx).__name__}")
        for name, tensor, shape in zip(("h", "c"), state, shapes, strict=False):
            require_shape(op, f"the state {name}", tensor, shape)
        return state

    def _as_hx(self, state: Sequence[Tensor]) -> Any:
        return tuple(state) if self.mode == "LSTM" else state[0]
