"""Runs code that was written for the CPU on the GPU."""

import contextlib
import functools
import inspect
import os

import pytest

import tinygrad_like as tg
from jit.comparing import assert_same, eager, observe
from tinygrad_like import _C, nn

IS_REAL = os.environ.get("TG_TEST_GPU") == "real"
TAKES_ALL = os.environ.get("TG_TEST_GPU") != "stand-in"
CREATORS = (
    *("tensor", "as_tensor", "empty", "zeros", "ones", "full", "eye"),
    *("arange", "linspace", "logspace", "rand", "randn", "randint", "randperm"),
)
LAYERS = {
    base
    for kind in vars(nn).values()
    if inspect.isclass(kind)
    for base in kind.__mro__
    if issubclass(base, nn.Module) and base is not nn.Module and "__init__" in vars(base)
}


def _then_moved(initialise):
    @functools.wraps(initialise)
    def moved(self, *args, **kwargs):
        initialise(self, *args, **kwargs)
        self.cuda()

    return moved


@contextlib.contextmanager
def on_gpu():
    """The test's own tensors and layers are made on the GPU, and `numpy()` gives a copy.

    The package's code does not go through `tg.`, so it must still find the device for itself.
    """
    with pytest.MonkeyPatch.context() as patch:
        for name in CREATORS:
            patch.setattr(tg, name, functools.partial(getattr(tg, name), device="cuda"))
        for kind in LAYERS:
            patch.setattr(kind, "__init__", _then_moved(kind.__init__))
        to_numpy = tg.Tensor.numpy
        patch.setattr(tg.Tensor, "numpy", lambda tensor: to_numpy(tensor.cpu()))
        yield


def assert_like_cpu(scenario, tolerance=1e-5, wraps=(eager, tg.jit), slack=0.0):
    """`scenario(jit)` yields the same on the GPU, eagerly and under the jit, as on the CPU."""
    expected = observe(scenario, eager)
    assert expected, "the scenario saw nothing"
    for wrap in wraps:
        with on_gpu(), counting() as counts:
            assert_same(observe(scenario, wrap), expected, tolerance, slack)
        assert counts["launches"] + counts["library_calls"] > 0
    return counts


@contextlib.contextmanager
def counting():
    """Gives a dict that afterwards holds how much each of the GPU's statistics grew."""
    before, growth = _C.cuda_statistics(-1), {}
    yield growth
    growth.update({name: count - before[name] for name, count in _C.cuda_statistics(-1).items()})
