"""Turning a list of items into a batch."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack items along a new first dimension, keeping their structure.

    Tensors, arrays and numbers become tensors, and strings stay a sequence of strings. Mappings,
    tuples and lists are collated field by field.
    """
    if len(batch) == 0:
        raise ValueError("default_collate: the batch is empty")
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor) or _is_numeric_array(first):
        tensors = [_C.as_tensor(item) for item in batch]
        _check_alike("shapes", tensors, lambda tensor: tuple(tensor.shape))
        return _C.stack(tensors)
    if isinstance(first, int | float):
        return _C.tensor(batch, dtype=_C.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        _check_alike("keys", batch, set)
        return _like(first, [default_collate([item[key] for item in batch]) for key in first])
    if isinstance(first, Sequence):
        _check_alike("lengths", batch, len)
        return _like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    kind = f"array of {first.dtype}" if isinstance(first, np.ndarray) else type(first).__name__
    raise TypeError(
        f"default_collate: cannot batch an item of type {kind}. Return tensors, arrays, numbers, "
        "strings, or dicts and tuples of them (ToTensor converts images), or pass a collate_fn."
    )


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays in one item into tensors, for a DataLoader that does not batch."""
    if _is_numeric_array(data):
        return _C.as_tensor(data)
    if isinstance(data, Mapping):
        return _like(data, [default_convert(value) for value in data.values()])
    if isinstance(data, tuple | list):
        return _like(data, [default_convert(value) for value in data])
    return data


def _is_numeric_array(item: Any) -> bool:
    return isinstance(item, np.ndarray | np.generic) and item.dtype.kind in "biuf"


def _check_alike(what: str, items: Sequence[Any], describe: Callable[[Any], Any]) -> None:
    expected = describe(items[0])
    for position, item in enumerate(items):
        if describe(item) != expected:
            raise _C.ShapeError(
                f"default_collate: items 0 and {position} of the batch have different {what}, "
                f"{expected} and {describe(item)}. Make them alike, or pass a collate_fn."
            )


def _like(container: Any, values: list[Any]) -> Any:
    """`values` under the keys or field names of `container`; a plain tuple becomes a list."""
    if isinstance(container, Mapping):
        result = copy(container) if isinstance(container, MutableMapping) else {}
        result.update(zip(container, values, strict=True))
        return result
    return type(container)(*values) if hasattr(container, "_fields") else values
