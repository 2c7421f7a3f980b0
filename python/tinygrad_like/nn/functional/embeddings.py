"""Looking up rows of a table."""

from __future__ import annotations

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._precision import in_float32

__all__ = ["embedding"]


def padding_row(op: str, padding_idx: int | None, rows: int) -> int | None:
    """`padding_idx`, counted from the table's start."""
    if padding_idx is None:
        return None
    if not -rows <= padding_idx < rows:
        raise IndexError(f"{op}: padding_idx {padding_idx} is out of range for {rows} rows")
    return padding_idx % rows


@in_float32
def _shrunk(rows: Tensor, max_norm: float, norm_type: float) -> Tensor:
    norms = rows.norm(norm_type, -1, keepdim=True)
    return (rows / (norms + 1e-7) * max_norm).where(norms > max_norm, rows)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
) -> Tensor:
    """The rows of `weight` that `input` names. Row `padding_idx` gets no gradient.

    With `max_norm`, longer rows among them are first scaled down to it, in `weight` itself.
    """
    padding_idx = padding_row("embedding", padding_idx, len(weight))
    if max_norm is not None:
        table = weight.detach()
        table[input.long()] = _shrunk(_C.embedding(input, table), max_norm, norm_type)
    return _C.embedding(input, weight, padding_idx)
