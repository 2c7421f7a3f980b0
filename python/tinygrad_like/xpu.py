"""Intel's GPUs, which scripts ask about when they choose a device."""


def is_available() -> bool:
    """Whether tensors can live on an Intel GPU: there is no such backend."""
    return False
