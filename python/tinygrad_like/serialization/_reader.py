"""Reading each array of a checkpoint straight into the memory that it will keep."""

import functools
import io
import os
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.serialization import _container
from tinygrad_like.serialization._container import SIZE_BYTES, Entry, FormatError, damaged

_READ_BYTES = 256 << 10
_WRONG_SIZE = "its size is not what its header says"


class Contents(NamedTuple):
    """What a file holds. `read` gives the bytes of a named entry, once, as a uint8 tensor."""

    tree: Any
    entries: dict[str, Entry]
    read: Callable[[str], Tensor]


def from_regular_file(file: io.BufferedReader) -> Contents:
    """Entries stay in the file until asked for, so a GPU's never gather on the host."""
    entries, tree = _read_header(file)
    origin = file.tell()
    if os.fstat(file.fileno()).st_size != origin + _size(entries):
        raise damaged(_WRONG_SIZE)

    def read(name: str) -> Tensor:
        file.seek(origin + entries[name].begin)
        data = _room_for(entries[name])
        if _C.with_buffers([data], True, file.readinto) != len(data):
            raise FormatError("it changed while it was being read")
        return data

    return Contents(tree, entries, read)


def from_stream(file: IO[bytes]) -> Contents:
    """Reads all at once and in order, since a pipe or a compressed file cannot go back."""
    entries, tree = _read_header(file)
    arrays = {}
    for name, entry in entries.items():
        try:
            arrays[name] = _room_for(entry)
        except MemoryError:  # A damaged header may ask for any amount.
            _require_rest(file, _size(entries) - entry.begin)
            raise
        _C.with_buffers([arrays[name]], True, functools.partial(_copy_into, file))
    _require_rest(file, 0)
    return Contents(tree, entries, arrays.pop)


def _read_header(file: IO[bytes]) -> tuple[dict[str, Entry], Any]:
    size = _container.header_size(b"".join(_chunks(file, SIZE_BYTES)))
    header = b"".join(_chunks(file, size))
    if len(header) < size:
        raise damaged("it ends inside its header")
    return _container.parse_header(header)


def _chunks(file: IO[bytes], count: int) -> Iterator[bytes]:
    """The next `count` bytes, or as many as there are."""
    while count > 0 and (chunk := file.read(min(count, _READ_BYTES))):
        count -= len(chunk)
        yield chunk


def _size(entries: dict[str, Entry]) -> int:
    return max((entry.end for entry in entries.values()), default=0)


def _require_rest(file: IO[bytes], count: int) -> None:
    if sum(map(len, _chunks(file, count + 1))) != count:
        raise damaged(_WRONG_SIZE)


def _room_for(entry: Entry) -> Tensor:
    return _C.empty(entry.end - entry.begin, dtype=_C.uint8, device="cpu")


def _copy_into(file: IO[bytes], buffer: memoryview) -> None:
    """Unlike `readinto`, this lends a file object no memory, which it could keep."""
    filled = 0
    for chunk in _chunks(file, len(buffer)):
        buffer[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    if filled < len(buffer):
        raise damaged(_WRONG_SIZE)
