"""Recurrent layers that run over whole sequences."""

from __future__ import annotations

from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor
from tinygrad_like._common._checks import require_positive
from tinygrad_like.nn import functional as F
from tinygrad_like.nn._arguments import (
    Device,
    DType,
    require_ndim,
    require_probability,
    require_size,
)
from tinygrad_like.nn.modules._recurrence import GATES, STEPS, Recurrent, State, Weights, plain_mode
from tinygrad_like.nn.utils.rnn import PackedSequence, _blocks

__all__ = ["GRU", "LSTM", "RNN", "RNNBase"]


def _suffix(layer: int, reverse: bool) -> str:
    return f"_l{layer}_reverse" if reverse else f"_l{layer}"


def _reorder(state: State, order: Tensor | None) -> State:
    return state if order is None else tuple(part.index_select(1, order) for part in state)


class RNNBase(Recurrent):
    """Maps a sequence and a first state (zeros if None) to every step's output and the last state.

    The input is (T, N, input_size), or (N, T, input_size) if `batch_first`, or (T, input_size),
    or a `PackedSequence`. A state is (layers * directions, [N,] hidden_size) in every case.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        op = type(self).__name__
        require_positive(op, hidden_size=hidden_size, num_layers=num_layers)
        require_probability(op, dropout)
        if proj_size and not (self.mode == "LSTM" and 0 < proj_size < hidden_size):
            raise ValueError(
                f"{op}: proj_size is for an LSTM, and must be between 0 and hidden_size "
                f"({hidden_size}); got {proj_size}"
            )
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional
        self.proj_size = proj_size
        self._add_weights(device, dtype)
        self.reset_parameters()

    def _directions(self) -> tuple[bool, ...]:
        """For each direction, whether it runs backwards in time."""
        return (False, True) if self.bidirectional else (False,)

    def _add_weights(self, device: Device, dtype: DType) -> None:
        rows, width = GATES[self.mode] * self.hidden_size, self.proj_size or self.hidden_size
        for layer in range(self.num_layers):
            features = width * len(self._directions()) if layer else self.input_size
            shapes: dict[str, tuple[int, ...]] = {
                "weight_ih": (rows, features),
                "weight_hh": (rows, width),
            }
            if self.bias:
                shapes.update(bias_ih=(rows,), bias_hh=(rows,))
            if self.proj_size:
                shapes.update(weight_hr=(self.proj_size, self.hidden_size))
            for reverse in self._directions():
                for name, shape in shapes.items():
                    self._new_parameter(name + _suffix(layer, reverse), shape, device, dtype)

    def _weights(self, layer: int, reverse: bool) -> Weights:
        suffix = _suffix(layer, reverse)
        return Weights._make(getattr(self, name + suffix, None) for name in Weights._fields)

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters, in one list for each layer and direction."""
        return [
            [weight for weight in self._weights(layer, reverse) if weight is not None]
            for layer in range(self.num_layers)
            for reverse in self._directions()
        ]

    def flatten_parameters(self) -> None:
        """Has nothing to do: the kernels take the weights wherever they lie."""

    def _scan(self, input: Tensor, state: State, weights: Weights) -> tuple[Tensor, State]:
        """Run one layer forwards over (T, N, features)."""
        if self.mode == "LSTM" and not self.proj_size:
            output, h, c = _C.lstm(input, state[0], state[1], *weights[:4])
            return output, (h, c)
        step, outputs = STEPS[self.mode], []
        for from_input in F.linear(input, weights.weight_ih, weights.bias_ih).unbind(0):
            state = step(from_input, state, weights)
            outputs.append(state[0])
        return _C.stack(outputs), state

    def _run_direction(
        self, blocks: list[Tensor], state: State, weights: Weights, reverse: bool
    ) -> tuple[list[Tensor], State]:
        """Run over blocks of time steps. A block with a smaller batch leaves the other rows be."""
        outputs = []
        for block in reversed(blocks) if reverse else blocks:
            rows, whole = block.shape[1], block.shape[1] == len(state[0])
            active = state if whole else tuple(part[:rows] for part in state)
            output, active = self._scan(block.flip(0) if reverse else block, active, weights)
            outputs.append(output.flip(0) if reverse else output)
            pairs = zip(active, state, strict=True)
            state = active if whole else tuple(_C.cat([new, old[rows:]]) for new, old in pairs)
        return outputs[::-1] if reverse else outputs, state

    def _run(self, blocks: list[Tensor], first: State) -> tuple[list[Tensor], State]:
        """Run all layers over blocks of shape (steps, batch, features); usually there is one."""
        last: list[State] = []
        for layer in range(self.num_layers):
            if layer:
                blocks = [F.dropout(block, self.dropout, self.training) for block in blocks]
            runs = []
            for reverse in self._directions():
                state = tuple(part[len(last)] for part in first)
                run, state = self._run_direction(
                    blocks, state, self._weights(layer, reverse), reverse
                )
                runs.append(run)
                last.append(state)
            if self.bidirectional:
                blocks = [_C.cat(pair, -1) for pair in zip(*runs, strict=True)]
            else:
                blocks = runs[0]
        return blocks, tuple(_C.stack(parts) for parts in zip(*last, strict=True))

    def _state_for(self, input: Tensor, hx: Any, *batch: int) -> State:
        require_size(type(self).__name__, "input", input, -1, self.input_size, "features")
        count = self.num_layers * len(self._directions())
        widths = (self.proj_size or self.hidden_size, self.hidden_size)
        return self._first_state(input, hx, [(count, *batch, width) for width in widths])

    def _forward_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, Any]:
        require_ndim(type(self).__name__, input.data, (2,), "packed data")
        state = self._state_for(input.data, hx, int(input.batch_sizes[0]))
        blocks, state = self._run(_blocks(input), _reorder(state, input.sorted_indices))
        output = input._replace(data=_C.cat([block.flatten(0, 1) for block in blocks]))
        return output, self._as_hx(_reorder(state, input.unsorted_indices))

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        if isinstance(input, PackedSequence):
            return self._forward_packed(input, hx)
        op = type(self).__name__
        require_ndim(op, input, (2, 3))
        swap = self.batch_first and input.ndim == 3
        steps = input.transpose(0, 1) if swap else input
        if len(steps) == 0:
            raise ShapeError(f"{op}: input of shape {tuple(input.shape)} has no time steps")
        state = self._state_for(input, hx, *steps.shape[1:-1])
        if input.ndim == 2:
            (output,), state = self._run([steps.unsqueeze(1)], tuple(s.unsqueeze(1) for s in state))
            return output.squeeze(1), self._as_hx([part.squeeze(1) for part in state])
        (output,), state = self._run([steps], state)
        return output.transpose(0, 1) if swap else output, self._as_hx(state)

    def extra_repr(self) -> str:
        settings = self._unusual(
            proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )
        return f"{self.input_size}, {self.hidden_size}{settings}"


class RNN(RNNBase):
    """h' = tanh(W x + U h + b), or the same with a ReLU. See `RNNBase` for the other arguments."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        self.mode = plain_mode("RNN", nonlinearity)
        self.nonlinearity = nonlinearity
        super().__init__(input_size, hidden_size, num_layers, *args, **kwargs)


class GRU(RNNBase):
    """Gated recurrent units. See `RNNBase` for the shapes."""

    mode = "GRU"


class LSTM(RNNBase):
    """Long short-term memory. Its state is the pair (h, c). See `RNNBase` for the shapes."""

    mode = "LSTM"
