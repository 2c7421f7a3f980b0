"""Apple's GPUs, which scripts ask about when they choose a device."""


def is_available() -> bool:
    """Whether tensors can live on an Apple GPU: there is no such backend."""
    return False
