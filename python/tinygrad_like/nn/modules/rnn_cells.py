"""Recurrent cells: one time step a call, for loops that you write yourself."""

from __future__ import annotations

from typing import Any

from tinygrad_like._C import Tensor, linear
from tinygrad_like._common._checks import require_positive
from tinygrad_like.nn._arguments import Device, DType, require_ndim, require_size
from tinygrad_like.nn.modules._recurrence import GATES, STEPS, Recurrent, Weights, plain_mode

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "RNNCellBase"]


class RNNCellBase(Recurrent):
    """Maps an input of shape ([N,] input_size) and a state (zeros if None) to the next state."""

    _shown = ("input_size", "hidden_size", "bias")

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        require_positive(self, hidden_size=hidden_size)
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        rows = GATES[self.mode] * hidden_size
        self._new_parameter("weight_ih", (rows, input_size), device, dtype)
        self._new_parameter("weight_hh", (rows, hidden_size), device, dtype)
        self._new_parameter("bias_ih", (rows,) if bias else None, device, dtype)
        self._new_parameter("bias_hh", (rows,) if bias else None, device, dtype)
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        require_ndim(type(self).__name__, input, (1, 2))
        require_size(type(self).__name__, "input", input, -1, self.input_size, "features")
        state = self._first_state(input, hx, [(*input.shape[:-1], self.hidden_size)] * 2)
        weights = Weights(self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        from_input = linear(input, self.weight_ih, self.bias_ih)
        return self._as_hx(STEPS[self.mode](from_input, state, weights))


class RNNCell(RNNCellBase):
    """h' = tanh(W x + U h + b), or the same with a ReLU."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        self.mode = plain_mode("RNNCell", nonlinearity)
        self.nonlinearity = nonlinearity
        super().__init__(input_size, hidden_size, bias, device, dtype)


class GRUCell(RNNCellBase):
    """One step of a gated recurrent unit."""

    mode = "GRU"


class LSTMCell(RNNCellBase):
    """One step of a long short-term memory. Its state is the pair (h, c)."""

    mode = "LSTM"
