"""Shortcuts that handle a whole batch at once, where they give what item-by-item code would."""

from collections.abc import Callable
from typing import Any

from tinygrad_like._C import Tensor

Gather = Callable[[Tensor], list[Tensor]]  # from indices to the batch that default_collate makes
BatchTransform = Callable[[Tensor], Tensor]  # on images stacked along a new first dimension


def shortcut(owner: object, name: str, *, replaces: set[str]) -> Any:
    """The method `name`; None if `owner` lacks it, or a subclass overrides what it replaces."""
    for cls in type(owner).__mro__:
        if name in vars(cls):
            return getattr(owner, name)
        if not replaces.isdisjoint(vars(cls)):
            break
    return None


def gatherer_of(dataset: object) -> Gather | None:
    """A function that takes a batch out of an in-memory data set; None for any other."""
    gatherer = shortcut(dataset, "_gatherer", replaces={"__getitem__", "__getitems__"})
    return None if gatherer is None else gatherer()


def batch_transform_of(transform: object) -> BatchTransform | None:
    """A function that applies `transform` to each image of a batch, if it has one."""
    if transform is None:
        return lambda images: images
    batched = shortcut(transform, "_batched", replaces={"__call__"})
    return None if batched is None else batched()
