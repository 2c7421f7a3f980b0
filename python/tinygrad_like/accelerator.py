"""How newer scripts choose a device without naming its maker."""

from tinygrad_like import cuda
from tinygrad_like._C import device

device_count = cuda.device_count
is_available = cuda.is_available


def current_accelerator(check_available: bool = False) -> device | None:
    """The kind of GPU in use, or None.

    One that cannot be used is never named, so the result always meets `check_available`.
    """
    return device("cuda") if is_available() else None
