"""DLPack, through which tensors share memory with NumPy, PyTorch and JAX."""

import sys
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor

_CPU, _CUDA = 1, 2  # DLPack's numbers.


def dlpack_device(self: Tensor) -> tuple[int, int]:
    return (_CUDA, self.device.index or 0) if self.is_cuda else (_CPU, 0)


def dlpack(
    self: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule. It shares the tensor's memory wherever that is safe."""
    if self.requires_grad:
        raise BufferError(
            "DLPack: the tensor requires grad, and the other side would cut its gradient; "
            "use .detach()"
        )
    if (dl_device or dlpack_device(self))[0] != _CPU or stream not in (None, -1):
        raise BufferError("DLPack: only CPU memory, which has no streams, is shared; call .cpu()")
    versioned = max_version is not None and max_version[0] >= 1
    obstacle = None
    if self.is_cuda:
        obstacle = "it is on a GPU"
    elif _C.is_read_only(self) and not versioned:
        obstacle = "it is read-only, and the other side cannot be told"
    elif any(stride < 0 for stride in self.stride()):  # PyTorch aborts the process on these.
        obstacle = "it has negative strides"
    if obstacle and copy is False:
        raise BufferError(f"DLPack: the tensor must be copied, because {obstacle}")
    if obstacle or copy:
        return _C.to_dlpack_capsule(self.clone().contiguous().cpu(), versioned, True)
    return _C.to_dlpack_capsule(self, versioned, False)


def _from_array(array: Any, copy: bool) -> Tensor:
    """Without a capsule: those of NumPy 2.0 cannot say whether the array may be written."""
    if "numpy.ma" in sys.modules and sys.modules["numpy.ma"].is_masked(array):
        raise ValueError(
            "from_dlpack: the array has masked values; choose what they become with .filled()"
        )
    if not isinstance(getattr(_C, array.dtype.name, None), _C.dtype):
        raise BufferError(
            f"from_dlpack: no dtype matches {array.dtype}; convert it to float32 or int64 first"
        )
    if copy:
        return _C.tensor(array)
    try:
        return _C.from_numpy(sys.modules["numpy"].asarray(array))
    except _C.DTypeError:
        raise BufferError(
            "from_dlpack: the memory is not aligned, or in another byte order, so it cannot be "
            "shared; pass copy=True"
        ) from None


def _capsule_of(source: Any) -> Any:
    if not hasattr(source, "__dlpack__"):
        return source
    try:
        return source.__dlpack__(max_version=(1, 0))
    except TypeError:  # A library from before DLPack 1.0.
        return source.__dlpack__()


def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor on the memory of a NumPy, PyTorch or JAX array, which it keeps alive.

    It is read-only unless the source says that it may be written. `copy=True` gives a copy.
    """
    if "numpy" in sys.modules and isinstance(ext_tensor, sys.modules["numpy"].ndarray):
        on_host = _from_array(ext_tensor, bool(copy))
    else:
        on_host = _C.from_dlpack_capsule(_capsule_of(ext_tensor), bool(copy))
    result = on_host.to(device)
    if copy is False and result is not on_host:
        raise BufferError(f"from_dlpack: moving to {result.device} needs a copy, but copy=False")
    return result
