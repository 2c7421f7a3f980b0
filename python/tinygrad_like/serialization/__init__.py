"""Checkpoints: nested tensors and plain values in a safetensors file, with no pickle."""

import io
import os
import stat
from collections.abc import Callable
from typing import IO, Any

from tinygrad_like.serialization import _files, _reader, _writer
from tinygrad_like.serialization._container import FormatError
from tinygrad_like.serialization._decode import Decoder, MapLocation
from tinygrad_like.serialization._encode import Encoder

__all__ = ["FormatError", "load", "save"]

File = str | os.PathLike[str] | IO[bytes]


def save(obj: object, f: File) -> None:
    """Write tensors, plain values, and dicts, lists and tuples of them, to a path or binary file.

    A path holds either its whole old contents or the whole new ones, even after a crash.
    """
    _check_file("save(obj, f)", f, "write")
    encoder = Encoder()
    tree = encoder.encode(obj)
    encoder.note_shared_memory()
    pieces = _writer.pieces(encoder.entries, tree)
    if isinstance(f, str | os.PathLike):
        _files.replace_file(f, pieces)
    else:
        _files.write_all(f, pieces)


def load(f: File, map_location: MapLocation = None, *, weights_only: bool | None = None) -> Any:
    """Read what `save` wrote, or any safetensors file as a dict of tensors. Runs no code from it.

    `map_location` says where the tensors go: a device, a dict from saved to new device, or a
    function of a CPU tensor and its saved device. Raises `FormatError` for any other kind of file.
    """
    _check_file("load(f)", f, "read")
    if isinstance(f, str | os.PathLike):
        with open(f, "rb") as file:
            is_regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            read = _reader.from_regular_file if is_regular else _reader.from_stream
            return _load(file, read, map_location)
    return _load(f, _reader.from_stream, map_location)


def _load(
    file: IO[bytes], read: Callable[[Any], _reader.Contents], map_location: MapLocation
) -> Any:
    try:
        contents = read(file)
        return Decoder(contents, map_location).decode(contents.tree)
    except FormatError as error:
        name = getattr(file, "name", "the file")
        raise FormatError(f"load: cannot read {name}: {error}") from None


def _check_file(call: str, f: object, method: str) -> None:
    is_binary_file = hasattr(f, method) and not isinstance(f, io.TextIOBase)
    if not (is_binary_file or isinstance(f, str | os.PathLike)):
        raise TypeError(
            f"{call}: f must be a path or a file opened in binary mode, got {type(f).__name__}"
        )
