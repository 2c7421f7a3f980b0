"""The two kinds of tensor that a module registers when they are assigned to it."""

from __future__ import annotations

from typing import Self

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_tensor


def _data_for(kind: str, data: Tensor | None) -> Tensor:
    if data is None:
        return _C.empty(0)
    require_tensor(kind, "data", data)
    return data


class Parameter(Tensor):
    """A tensor that a module trains. It shares memory with `data`."""

    _copies_grad = False  # A deep copy of a model starts without gradients.

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        return Tensor._wrap(cls, _data_for("Parameter", data), requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A tensor that a module moves and (if `persistent`) saves, but does not train."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        data = _data_for("Buffer", data)
        buffer = Tensor._wrap(cls, data, data.requires_grad)
        buffer.persistent = persistent
        return buffer
