"""The two kinds of tensor that a module registers when they are assigned to it."""

from __future__ import annotations

from typing import Self

from tinygrad_like._C import Tensor

from tinygrad_like import _C


def _require_tensor(kind: str, data: Tensor | None) -> Tensor:
    if data is None:
        return _C.empty(0)
    if not isinstance(data, Tensor):
        raise TypeError(
            f"{kind}: expected a tensor, got {type(data).__name__}; wrap it in tg.tensor(...)"
        )
    return data


class Parameter(Tensor):
    """A tensor that a module trains. It shares memory with `data`."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        return Tensor._wrap(cls, _require_tensor("Parameter", data), requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A tensor that a module moves and (if `persistent`) saves, but does not train."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        data = _require_tensor("Buffer", data)
        buffer = Tensor._wrap(cls, data, data.requires_grad)
        buffer.persistent = persistent
        return buffer
