"""From a Python object to a JSON tree and the named arrays that it refers to."""

import math
import os
from collections import Counter, OrderedDict
from typing import Any, cast

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.nn.parameter import Parameter
from tinygrad_like.serialization import _sharing
from tinygrad_like.serialization._container import DTYPE_NAMES, MAX_DEPTH, Array

Path = tuple[Any, ...]  # the keys and positions that lead to a value

# A subclass is stored as the first of these that it belongs to.
MAPPINGS: dict[str, Any] = {"ordered_dict": OrderedDict, "counter": Counter, "dict": dict}
COLLECTIONS: dict[str, Any] = {"size": _C.Size, "tuple": tuple, "set": set, "frozenset": frozenset}


class Encoder:
    """Builds the tree of one checkpoint, and collects its arrays in `entries`."""

    def __init__(self) -> None:
        self.entries: dict[str, Array] = {}
        # Holds the source too, so that no other can take its address while we work.
        self._stored: dict[object, tuple[str, Array]] = {}
        self._tensor_nodes: dict[str, list[dict[str, Any]]] = {}

    def encode(self, value: Any, path: Path = ()) -> Any:
        """The tree of `value`: JSON's own kinds as they are, the rest as dicts with a "type"."""
        if len(path) > MAX_DEPTH:
            raise ValueError(
                f"save: {_describe(path[:4])}... contains itself, or is nested more than "
                f"{MAX_DEPTH} levels deep"
            )
        if isinstance(value, Tensor):
            return self._tensor(value, path)
        if isinstance(value, np.ndarray | np.generic) and not isinstance(value, str):
            return self._numpy(value, path)
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return self._items(value, path)
        for kind, cls in MAPPINGS.items():
            if isinstance(value, cls):
                items = [
                    [self.encode(key, (*path, "key")), self.encode(item, (*path, key))]
                    for key, item in value.items()
                ]
                return {"type": kind, "items": items}
        for kind, cls in COLLECTIONS.items():
            if isinstance(value, cls):
                return {"type": kind, "items": self._items(value, path)}
        return _encode_named(value, path)

    def note_shared_memory(self) -> None:
        """Once all is encoded, tells the nodes of tensors that overlap where they lie."""
        tensors = {name: cast(Tensor, self.entries[name]) for name in self._tensor_nodes}
        for name, place in _sharing.places(tensors):
            for node in self._tensor_nodes[name]:
                node["place"] = place

    def _items(self, values: Any, path: Path) -> list[Any]:
        return [self.encode(item, (*path, index)) for index, item in enumerate(values)]

    def _tensor(self, tensor: Tensor, path: Path) -> dict[str, Any]:
        device = _sharing.device_name(tensor)
        memory = _C.peek(tensor)  # Asking the tensor for its strides would copy a hidden layout.
        # A state_dict holds a tied weight as two tensor objects over the same elements.
        layout = (device, memory.data_ptr(), tensor.dtype.name, *tensor.shape, *memory.stride())
        name = self._store(tensor, memory, layout if tensor.numel() else id(tensor), path)
        node: dict[str, Any] = {"type": "tensor", "name": name}
        if isinstance(tensor, Parameter):
            node["type"] = "parameter"
        if tensor.requires_grad:
            node["requires_grad"] = True
        if device != "cpu":
            node["device"] = device
        self._tensor_nodes.setdefault(name, []).append(node)
        return node

    def _numpy(self, value: Any, path: Path) -> dict[str, Any]:
        if value.dtype.name not in DTYPE_NAMES.values() or hasattr(value, "mask"):
            raise TypeError(
                f"save: cannot store {_describe(path)}, a NumPy {type(value).__name__} of dtype "
                f"{value.dtype}; convert it with tolist()"
            )
        if isinstance(value, np.generic):
            number = self.encode(value.item())
            return {"type": "numpy_scalar", "dtype": value.dtype.name, "value": number}
        name = self._store(value, np.asarray(value), id(value), path)
        return {"type": "numpy_array", "name": name}

    def _store(self, source: Array, array: Array, identity: object, path: Path) -> str:
        """The name of the entry for `array`, the memory of `source`. A new one is added."""
        if identity not in self._stored:
            self._stored[identity] = (self._add_entry(array, path), source)
        elif len(path) == 1:
            # Other programs ignore the tree, and must still find every key of a state_dict.
            self._add_entry(self.entries[self._stored[identity][0]], path)
        return self._stored[identity][0]

    def _add_entry(self, array: Array, path: Path) -> str:
        name = ".".join(map(str, path or ["value"])).encode(errors="replace").decode()
        while name in self.entries or name == "__metadata__":
            name += "#"
        self.entries[name] = array
        return name


def _encode_named(value: object, path: Path) -> dict[str, str]:
    """The node of a value that one string describes."""
    if isinstance(value, bytes):
        return {"type": "bytes", "value": value.hex()}
    if isinstance(value, _C.dtype):
        return {"type": "dtype", "value": value.name}
    if isinstance(value, _C.device):
        return {"type": "device", "value": str(value)}
    if isinstance(value, os.PathLike):
        return {"type": "path", "value": os.fsdecode(value)}
    if hasattr(value, "state_dict"):
        mend = "save its state_dict() instead"
    else:
        mend = "convert it to tensors, numbers, strings, lists and dicts, for example with vars()"
    raise TypeError(
        f"save: cannot store {_describe(path)}, a {type(value).__name__}, because checkpoints "
        f"hold no code; {mend}"
    )


def _describe(path: Path) -> str:
    return "obj" + "".join(f"[{key!r}]" for key in path)
