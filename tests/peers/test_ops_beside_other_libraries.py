"""Sharing a process and its OpenMP runtime with PyTorch and scikit-learn."""

import pytest

from engine.processes import run_python


@pytest.mark.parametrize(
    "order", ["tinygrad_like, torch, sklearn.cluster", "sklearn.cluster, torch, tinygrad_like"]
)
def test_either_import_order_works(order):
    code = f"""
        import {order}
        import numpy as np
        torch.set_num_threads(2)
        tinygrad_like.set_num_threads(3)
        for library in (tinygrad_like, torch, tinygrad_like):
            x = library.ones(500, 500)
            assert (x @ x + x).unique().tolist() == [501]
            sklearn.cluster.KMeans(2, n_init=1).fit(np.random.default_rng(0).random((2000, 2)))
        # Our workers may be PyTorch's too, so they must not be left flushing subnormals.
        assert (torch.full((200_000,), 1e-30) * 1e-10).all()
        print(torch.get_num_threads(), tinygrad_like.get_num_threads())
    """
    assert run_python(code) == "2 3"
