"""Batches of sequences that differ in length: padded to one length, or packed without padding."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor
from tinygrad_like._common._checks import require_choice
from tinygrad_like.nn._arguments import require_shape

__all__ = [
    "PackedSequence",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
]


class PackedSequence(NamedTuple):
    """Sequences sorted longest first, and stored time step by time step.

    `batch_sizes[t]` of them reach step t. The indices map to and from the caller's order.
    """

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """Move or cast the data, with the arguments of `Tensor.to`."""
        data = self.data.to(*args, **kwargs)
        orders = (None if order is None else order.to(data.device) for order in self[2:])
        return PackedSequence(data, self.batch_sizes, *orders)


def _blocks(sequence: PackedSequence) -> list[Tensor]:
    """The data as blocks of shape (steps, batch, *), cut wherever a sequence ends."""
    runs = itertools.groupby(sequence.batch_sizes.tolist())
    shapes = [(len(list(run)), batch) for batch, run in runs]
    pieces = sequence.data.split([steps * batch for steps, batch in shapes])
    return [piece.unflatten(0, shape) for piece, shape in zip(pieces, shapes, strict=True)]


def _pad_to(tensor: Tensor, dim: int, size: int, value: float, side: str = "right") -> Tensor:
    missing = size - tensor.shape[dim]
    margins = (0, missing) if side == "right" else (missing, 0)
    return _C.pad(tensor, (0, 0) * (tensor.ndim - dim - 1) + margins, "constant", value)


def pad_sequence(
    sequences: Sequence[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack tensors of shape (length, *) into (longest, N, *), or (N, longest, *)."""
    require_choice("pad_sequence", "padding_side", padding_side, ("right", "left"))
    if len(sequences) == 0:
        raise ValueError("pad_sequence: got no sequences")
    longest = max(map(len, sequences))
    padded = [_pad_to(sequence, 0, longest, padding_value, padding_side) for sequence in sequences]
    return _C.stack(padded, 0 if batch_first else 1)


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Drop the padding of a (T, N, *) batch, so that a recurrent layer never sees it."""
    op = "pack_padded_sequence"
    if input.ndim < 2 or input.numel() == 0:
        raise ShapeError(f"{op}: input must be a batch of sequences, got {tuple(input.shape)}")
    steps = input.transpose(0, 1) if batch_first else input
    lengths = _C.as_tensor(lengths).long().cpu()
    require_shape(op, "lengths", lengths, steps.shape[1:2])
    if lengths.min() < 1 or lengths.max() > len(steps):
        raise ValueError(f"{op}: lengths must be from 1 to {len(steps)}, got {lengths.tolist()}")

    order = None
    if not enforce_sorted:
        lengths, order = lengths.sort(descending=True, stable=True)
        order = order.to(input.device)
        steps = steps.index_select(1, order)
    elif (lengths[1:] > lengths[:-1]).any():
        raise ValueError(f"{op}: lengths must not increase; sort them, or set enforce_sorted=False")
    present = _C.arange(int(lengths[0])).unsqueeze(1) < lengths
    data = steps[: len(present)][present]
    return PackedSequence(data, present.sum(1), order, None if order is None else order.argsort())


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors of shape (length, *)."""
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The inverse of `pack_padded_sequence`: the padded batch, and the lengths."""
    batch = int(sequence.batch_sizes[0])
    padded = _C.cat([_pad_to(block, 1, batch, padding_value) for block in _blocks(sequence)])
    lengths = (_C.arange(batch).unsqueeze(1) < sequence.batch_sizes).sum(1)
    if total_length is not None:
        if total_length < len(padded):
            raise ValueError(
                f"pad_packed_sequence: total_length ({total_length}) is less than "
                f"the longest sequence ({len(padded)})"
            )
        padded = _pad_to(padded, 0, total_length, padding_value)
    if (order := sequence.unsorted_indices) is not None:
        padded, lengths = padded.index_select(1, order), lengths[order.cpu()]
    return padded.transpose(0, 1) if batch_first else padded, lengths
