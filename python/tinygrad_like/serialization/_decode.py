"""From a JSON tree and its entries back to a Python object. Trusts nothing in either."""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.nn.parameter import Parameter
from tinygrad_like.serialization._container import DTYPE_NAMES, Entry, FormatError
from tinygrad_like.serialization._encode import COLLECTIONS, MAPPINGS
from tinygrad_like.serialization._reader import Contents
from tinygrad_like.serialization._sharing import Blocks

Device = str | _C.device
MapLocation = Device | dict[str, Device] | Callable[[Tensor, str], Tensor | None] | None

# Integer types that tensors lack, and the smallest that holds all their values
WIDER = {"uint16": "int32", "uint32": "int64"}


class Decoder:
    """Rebuilds the object of one checkpoint. Each entry is read once, which keeps ties."""

    def __init__(self, contents: Contents, map_location: MapLocation) -> None:
        self._entries, self._read = dict(contents.entries), contents.read
        self._map_location = map_location
        self._blocks = Blocks(sum(entry.end - entry.begin for entry in self._entries.values()))
        self._tensors: dict[str, Tensor] = {}
        self._leaves: dict[tuple[str, str, bool], Tensor] = {}
        self._arrays: dict[str, np.ndarray[Any, Any]] = {}

    def decode(self, node: Any) -> Any:
        """The value that `node` describes."""
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self.decode(item) for item in node]
            case {"type": str(kind), "items": list(items)} if kind in MAPPINGS:
                return MAPPINGS[kind](_build(node, _to_dict, self.decode(items)))
            case {"type": str(kind), "items": list(items)} if kind in COLLECTIONS:
                return _build(node, COLLECTIONS[kind], self.decode(items))
            case {"type": "tensor" | "parameter" as kind, "name": str(name)}:
                return self._leaf(name, kind, node)
            case {"type": "numpy_array", "name": str(name)}:
                if name not in self._arrays:
                    self._arrays[name] = _build(node, _to_array, *self._take(name))
                return self._arrays[name]
            case {"type": "numpy_scalar", "dtype": str(dtype), "value": value}:
                return _build(node, _to_scalar, dtype, self.decode(value))
            case {"type": str(kind), "value": str(text)} if kind in _PARSERS:
                return _build(node, _PARSERS[kind], text)
        raise _invalid(node, "unknown kind of value")

    def _leaf(self, name: str, kind: str, node: dict[str, Any]) -> Tensor:
        if name not in self._tensors:
            device = str(_build(node, _C.device, node["device"])) if "device" in node else "cpu"
            read = _build(node, _to_tensor, *self._take(name))
            moved = self._place(read, device)
            # What a `map_location` function has made may be anything, and may be the caller's own.
            if "place" in node and (moved is read or not callable(self._map_location)):
                moved = _build(node, self._blocks.put, moved, node["place"])
            self._tensors[name] = moved
        tensor, requires_grad = self._tensors[name], node.get("requires_grad") is True
        if requires_grad and not tensor.dtype.is_floating_point:
            raise _invalid(node, "only floats can require a gradient")
        key = (name, kind, requires_grad)
        if key not in self._leaves:
            if kind == "parameter":
                self._leaves[key] = Parameter(tensor, requires_grad)
            else:
                self._leaves[key] = tensor.detach().requires_grad_(requires_grad)
        return self._leaves[key]

    def _take(self, name: str) -> tuple[Entry, Tensor]:
        """Hand over an entry and its bytes, which no other value can then claim."""
        if name not in self._entries:
            raise FormatError(f"its metadata refers to a tensor {reprlib.repr(name)} that it lacks")
        return self._entries.pop(name), self._read(name)

    def _place(self, tensor: Tensor, saved_device: str) -> Tensor:
        where = self._map_location
        if callable(where):
            if (placed := where(tensor, saved_device)) is not None:
                return placed
            where = None
        elif isinstance(where, dict):
            where = where.get(saved_device)
        where = saved_device if where is None else where
        try:
            return tensor if where == "cpu" else tensor.to(_C.device(where))
        except RuntimeError as error:
            error.add_note('To load this checkpoint on the CPU, pass map_location="cpu".')
            raise


def _build(node: Any, make: Callable[..., Any], *arguments: Any) -> Any:
    """Call `make` on values from the file, and blame the file if it rejects them."""
    try:
        return make(*arguments)
    except (TypeError, ValueError, RuntimeError, ArithmeticError, LookupError) as error:
        raise _invalid(node, str(error)[:200]) from None


def _invalid(node: Any, reason: str) -> FormatError:
    return FormatError(f"it holds the invalid value {reprlib.repr(node)} ({reason})")


def _to_dict(items: list[Any]) -> dict[Any, Any]:
    if not all(isinstance(item, list) for item in items):
        raise ValueError("an item is not a list of a key and a value")
    return dict(items)


def _to_array(entry: Entry, data: Tensor) -> np.ndarray[Any, Any]:
    return np.asarray(_normalised(entry, data).numpy()).view(entry.dtype).reshape(entry.shape)


def _to_tensor(entry: Entry, data: Tensor) -> Tensor:
    dtype = _to_dtype(WIDER.get(entry.dtype, entry.dtype))
    if entry.dtype not in WIDER:
        return _normalised(entry, data).view(dtype).view(entry.shape)

    def widen(wide: memoryview) -> None:
        np.frombuffer(wide, dtype.name)[:] = data.numpy().view(entry.dtype)

    tensor = _C.empty(entry.shape, dtype=dtype, device="cpu")
    _C.with_buffers([tensor], True, widen)
    return tensor


def _normalised(entry: Entry, data: Tensor) -> Tensor:
    return data.clamp_(max=1) if entry.dtype == "bool" else data  # any byte but 0 is true


def _to_scalar(dtype: str, value: Any) -> Any:
    if dtype not in DTYPE_NAMES.values() or not isinstance(value, int | float):
        raise ValueError("not a number of a known dtype")
    return np.dtype(dtype).type(value)


def _to_dtype(name: str) -> _C.dtype:
    dtype = getattr(_C, name, None)
    if not isinstance(dtype, _C.dtype):
        raise ValueError(f"tensors have no dtype {name}")
    return dtype


def _to_path(text: str) -> Any:
    from pathlib import Path

    return Path(text)


_PARSERS: dict[str, Callable[[str], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "dtype": _to_dtype,
    "device": _C.device,
    "path": _to_path,
}
