"""`copy.copy` and `copy.deepcopy` of a tensor."""

from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor


def require_leaf(tensor: Tensor) -> None:
    if not tensor.is_leaf:
        raise RuntimeError("a tensor inside a graph cannot be copied or pickled; detach() it first")


def _on_memory_of(data: Tensor, model: Tensor) -> Tensor:
    return Tensor._wrap(type(model), data, model.requires_grad)


class _StorageCopy:
    """The deep copies of the tensors on one storage, which share memory as the originals do.

    The first is a plain clone, so that a lone row does not bring its whole table along.
    """

    def __init__(self, original: Tensor) -> None:
        self.original = original.detach()  # It also keeps the storage's id in use.
        self.first = _on_memory_of(self.original.clone(), original)
        self.is_whole = (
            original.nbytes == _C.storage_bytes(original).nbytes
            and original.stride() == self.first.stride()
        )

    def another(self, original: Tensor) -> Tensor:
        if not self.is_whole:
            whole = _C.storage_bytes(self.original).clone()
            self.first.data = _C.on_storage_of(self.original, whole)
            self.is_whole = True
        return _on_memory_of(_C.on_storage_of(original, self.first), original)


def deep_copy(self: Tensor, memo: dict[int, Any]) -> Tensor:
    from copy import deepcopy

    require_leaf(self)
    storages: dict[int, _StorageCopy] = memo.setdefault(id(_StorageCopy), {})
    if (storage := _C.storage_id(self)) in storages:
        copy = storages[storage].another(self)
    else:
        storages[storage] = _StorageCopy(self)
        copy = storages[storage].first
    memo[id(self)] = copy
    if (grad := self.grad) is not None and getattr(self, "_copies_grad", True):
        copy.grad = deepcopy(grad if grad.is_leaf else grad.detach(), memo)
    for name, value in vars(self).items():
        setattr(copy, name, deepcopy(value, memo))
    return copy


def shallow_copy(self: Tensor) -> Tensor:
    require_leaf(self)
    copy = _on_memory_of(self, self)
    for name, value in vars(self).items():
        setattr(copy, name, value)
    return copy
