"""What scripts ask about GPUs. This build has no GPU backend."""

import operator


def device_count() -> int:
    """The number of GPUs that tensors can use."""
    return 0


def is_available() -> bool:
    """Whether tensors can live on a GPU."""
    return device_count() > 0


def manual_seed(seed: int) -> None:
    """Seeds the random stream of each GPU, of which there are none."""
    operator.index(seed)


manual_seed_all = manual_seed


def empty_cache() -> None:
    """Frees the cached memory of each GPU, of which there are none."""
