"""Switching mixed precision on and off, for one thread and one kind of device."""

import contextlib
import warnings

from tinygrad_like import _C

_DEFAULT_DTYPES = {"cpu": _C.bfloat16, "cuda": _C.float16}


def can_enable(what: str, device_type: str, enabled: bool) -> bool:
    """A script that asks for "cuda" on a machine with no GPU runs in full precision."""
    if device_type not in _DEFAULT_DTYPES:
        raise ValueError(f'{what}: the device type must be "cpu" or "cuda", got {device_type!r}')
    if enabled and device_type == "cuda" and _C.cuda_device_count() == 0:
        warnings.warn(f'{what} for "cuda" is disabled, as there is no GPU', stacklevel=3)
        return False
    return bool(enabled)


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether this thread is inside an enabled `autocast` for that kind of device."""
    return _C.get_autocast(device_type) is not None


def get_autocast_dtype(device_type: str) -> _C.dtype:
    """The dtype of the enclosing `autocast`, or else the one that it takes by default."""
    return _C.get_autocast(device_type) or _DEFAULT_DTYPES[device_type]


class autocast(_C.Mode, contextlib.ContextDecorator):
    """Runs matrix products, convolutions and attention in `dtype`; a context or a decorator.

    Parameters stay in float32, as do norms, softmax and losses. Call `backward()` outside.
    `cache_enabled` is a hint that cannot change a result.
    """

    _exchange = staticmethod(_C.set_autocast)

    def __init__(
        self,
        device_type: str,
        dtype: _C.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        enabled = can_enable("autocast", device_type, enabled)
        dtype = dtype or get_autocast_dtype(device_type)
        if not isinstance(dtype, _C.dtype) or (enabled and not dtype.is_floating_point):
            raise TypeError(f"autocast: dtype must be float16 or bfloat16, got {dtype!r}")
        self.device = device_type
        # Scripts pass float32 to turn it off.
        self._arguments = (device_type, dtype if enabled and dtype is not _C.float32 else None)
