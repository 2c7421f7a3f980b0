import pytest


@pytest.fixture(params=[8, 257], ids=["small", "large"])
def width(request):
    """A tiny plan runs as it was queued; most passes engage only on large tensors."""
    return request.param
