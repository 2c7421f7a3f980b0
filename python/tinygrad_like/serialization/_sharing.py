"""Tensors that overlap in memory, such as a view and its base, overlap again when loaded.

Each still has an entry of its own. Its nodes also give its place in a block of memory, which a
reader may ignore.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor

Place = dict[str, Any]


def device_name(tensor: Tensor) -> str:
    """pybind11 crashes if it gets no memory for a device object, so the CPU's is not made."""
    return str(tensor.device) if tensor.is_cuda else "cpu"


def places(tensors: dict[str, Tensor]) -> Iterator[tuple[str, Place]]:
    """The place of each tensor that shares a block with another."""
    for names, start, end in _overlapping(tensors):
        start -= start % max(tensors[name].itemsize for name in names)
        # Two columns must not bring the room for their whole table along.
        if len(names) < 2 or end - start > sum(tensors[name].nbytes for name in names):
            continue
        for name in names:
            tensor = tensors[name]
            offset, misalignment = divmod(tensor.data_ptr() - start, tensor.itemsize)
            if not misalignment:
                block = {"block": names[0], "bytes": end - start}
                yield name, block | {"offset": offset, "strides": list(tensor.stride())}


def _overlapping(tensors: dict[str, Tensor]) -> Iterator[tuple[list[str], int, int]]:
    """Groups whose ranges of addresses meet, each with the range that it covers."""
    ranges = defaultdict(list)
    for name, tensor in tensors.items():
        if tensor.numel():  # Bools are loaded as 0 or 1, which would change another dtype's bytes.
            ranges[device_name(tensor), tensor.dtype is _C.bool].append((*_range(tensor), name))
    for members in map(sorted, ranges.values()):
        names: list[str] = []
        start = end = members[0][0]
        for first, last, name in members:
            if first >= end and names:
                yield names, start, end
                names, start = [], first
            names.append(name)
            end = max(end, last)
        yield names, start, end


def _range(tensor: Tensor) -> tuple[int, int]:
    steps = [(n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True)]
    lowest, highest = sum(min(step, 0) for step in steps), sum(max(step, 0) for step in steps)
    origin = tensor.data_ptr()
    return origin + lowest * tensor.itemsize, origin + (highest + 1) * tensor.itemsize


class Blocks:
    """The blocks of one checkpoint. On each device they take at most the size of its entries."""

    def __init__(self, room: int) -> None:
        self._room: dict[str, int] = defaultdict(lambda: room)
        self._blocks: dict[tuple[str, str], Tensor] = {}

    def put(self, tensor: Tensor, place: Place) -> Tensor:
        """The same values, at this place."""
        device, size = device_name(tensor), place["bytes"]
        key = device, place["block"]
        if key not in self._blocks:
            if not 0 < size <= self._room[device]:
                raise ValueError("its block is larger than the file")
            self._room[device] -= size
            if size == tensor.nbytes and list(tensor.stride()) == place["strides"]:
                self._blocks[key] = tensor
                return tensor
            self._blocks[key] = _C.zeros(size, dtype=_C.uint8, device=device)
        return _C.copy_into_storage(tensor, self._blocks[key], place["offset"], place["strides"])
