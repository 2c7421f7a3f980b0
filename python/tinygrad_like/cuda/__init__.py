"""NVIDIA GPUs: which there are, their memory, and waiting for them."""

import operator
from typing import NamedTuple

from tinygrad_like import _C
from tinygrad_like.cuda import amp as amp

DeviceLike = _C.device | str | int | None
OutOfMemoryError = MemoryError


class DeviceProperties(NamedTuple):
    """What `get_device_properties` gives. The memory is in bytes."""

    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def _index(device: DeviceLike) -> int:
    """A GPU's number, or -1 for the current one."""
    if device is None:
        return -1
    named = _C.device("cuda", device) if isinstance(device, int) else _C.device(device)
    if named.type != "cuda":
        raise ValueError(f"tg.cuda: expected a CUDA device, got '{named}'")
    return -1 if named.index is None else named.index


def _statistic(name: str, device: DeviceLike) -> int:
    """With no GPU nothing is held, so scripts may report memory on any machine."""
    return _C.cuda_statistics(_index(device))[name] if is_available() else 0


def device_count() -> int:
    """The number of GPUs that tensors can use."""
    return _C.cuda_device_count()


def is_available() -> bool:
    """Whether tensors can live on a GPU. If not, asking for the device says what is missing."""
    return device_count() > 0


def is_bf16_supported() -> bool:
    """Whether there is a GPU: all that the backend supports have bfloat16."""
    return is_available()


def current_device() -> int:
    """The GPU that "cuda" means on this thread."""
    return _C.cuda_current_device()


def set_device(device: DeviceLike) -> None:
    """Sets the GPU that "cuda" means on this thread."""
    _C.cuda_set_device(_index(device))


class device(_C.Mode):
    """Sets the current GPU inside a `with` block."""

    _exchange = staticmethod(_C.cuda_set_device)

    def __init__(self, device: DeviceLike) -> None:
        self._arguments = (_index(device),)


def get_device_properties(device: DeviceLike = None) -> DeviceProperties:
    """A GPU's name, compute capability, memory and number of multiprocessors."""
    facts = _C.cuda_statistics(_index(device))
    major, minor = divmod(facts["architecture"], 10)
    name = _C.cuda_name(_index(device))
    return DeviceProperties(name, major, minor, facts["total"], facts["multiprocessors"])


def get_device_name(device: DeviceLike = None) -> str:
    """A GPU's name."""
    return get_device_properties(device).name


def get_device_capability(device: DeviceLike = None) -> tuple[int, int]:
    """A GPU's compute capability: (9, 0) for Hopper."""
    properties = get_device_properties(device)
    return properties.major, properties.minor


def synchronize(device: DeviceLike = None) -> None:
    """Waits for all work on a GPU. Call it before reading a clock."""
    _C.cuda_synchronize(_index(device))


def memory_allocated(device: DeviceLike = None) -> int:
    """The bytes that tensors hold."""
    return _statistic("allocated", device)


def max_memory_allocated(device: DeviceLike = None) -> int:
    """The most bytes held at once by tensors and working memory, since the last reset."""
    return _statistic("peak", device)


def memory_reserved(device: DeviceLike = None) -> int:
    """The bytes that tensors, plans and the cache hold."""
    return _statistic("reserved", device)


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    """Starts `max_memory_allocated` afresh."""
    _C.cuda_reset_peak(_index(device))


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    """A GPU's free and total bytes, as the driver counts them."""
    facts = _C.cuda_statistics(_index(device))
    return facts["free"], facts["total"]


def empty_cache() -> None:
    """Gives the current GPU's cached memory back to the driver, if there is a GPU."""
    if is_available():
        _C.cuda_empty_cache(-1)


def manual_seed(seed: int) -> None:
    """If there is a GPU, restarts the default random stream, which all devices share."""
    seed = operator.index(seed)
    if is_available():
        _C.default_generator.manual_seed(seed)


manual_seed_all = manual_seed
