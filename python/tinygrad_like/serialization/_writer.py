"""A checkpoint's bytes, a piece at a time, so that saving needs little memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.serialization._container import Array, lay_out

PIECE_BYTES = 4 << 20


def pieces(arrays: dict[str, Array], tree: Any) -> Iterator[bytes]:
    """The whole file in order. What the format cannot hold raises here, before the first piece."""
    return _pieces(*lay_out(arrays, tree))


def _pieces(header: bytes, arrays: dict[str, Array]) -> Iterator[bytes]:
    writes = {name: _C.count_writes(a) for name, a in arrays.items() if isinstance(a, Tensor)}
    yield header
    for name, array in arrays.items():
        yield from map(_to_bytes, _slices(array))
        if isinstance(array, Tensor) and _C.count_writes(array) != writes[name]:
            raise RuntimeError(
                f"save: {name!r} changed while it was being saved; to save while another thread "
                "trains, pass a copy.deepcopy() of the state"
            )


def _slices(array: Array) -> Iterator[Array]:
    """Views of at most PIECE_BYTES that hold the elements in row-major order."""
    if array.nbytes <= PIECE_BYTES:
        yield array
    elif rows := PIECE_BYTES // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield array[start : start + rows]
    else:
        for index in range(len(array)):
            yield from _slices(array[index])


def _to_bytes(array: Array) -> bytes:
    """A copy, because a file object may keep what it is given."""
    if isinstance(array, Tensor):
        data: bytes = _C.with_buffers([array.cpu().contiguous()], False, bytes)
        return data
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C").tobytes()
