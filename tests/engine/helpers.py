"""Short ways to state a value or a gradient."""

import numpy as np

import tinygrad_like as tg
from ops.harness import to_numpy


def leaf(values, dtype=tg.float32):
    return tg.tensor(values, dtype=dtype, requires_grad=True)


def gradient(function, values):
    """The gradient of the sum of `function`'s result."""
    x = leaf(values)
    function(x).sum().backward()
    return x.grad


def assert_values(tensor, expected, tolerance=1e-6):
    actual = to_numpy(tensor)
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
