"""Runs the same code eagerly and under tg.jit, and compares all that can be seen of it."""

import contextlib

import numpy as np

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from ops.harness import assert_close, to_numpy
from tinygrad_like import _C, nn


def eager(function):
    return function


def snapshot(value):
    """A flat list of arrays and plain values, which later writes cannot change."""
    if isinstance(value, tg.Tensor):
        return [str(value.dtype), to_numpy(value)]
    if isinstance(value, dict):
        return snapshot(list(value.items()))
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in snapshot(item)]
    return [np.array(value) if isinstance(value, float | np.ndarray) else value]


def assert_same(actual, expected, tolerance=1e-5, slack=0.0):
    """Compares two snapshots."""
    assert len(actual) == len(expected)
    for index, (a, e) in enumerate(zip(actual, expected, strict=True)):
        if isinstance(e, np.ndarray):
            assert_close(a, e, tolerance if e.dtype.kind == "f" else 0, f"item {index}", slack)
        else:
            assert a == e, f"item {index}"


def observe(scenario, wrap):
    tg.manual_seed(0)
    return [leaf for value in scenario(wrap) for leaf in snapshot(value)]


def assert_like_eager(scenario, tolerance=1e-5):
    """`scenario(jit)` yields what it sees. Returns the functions that it put under the jit."""
    jitted = []

    def jit(function):
        jitted.append(tg.jit(function))
        return jitted[-1]

    expected = observe(scenario, eager)
    assert expected, "the scenario saw nothing"
    assert_same(observe(scenario, jit), expected, tolerance)
    return jitted


@contextlib.contextmanager
def only_passes(names):
    _C.set_jit_passes(list(names))
    try:
        yield
    finally:
        _C.set_jit_passes(None)


class Trainer:
    """A small classifier, its optimizer and its step. `width` sets the size of every layer."""

    def __init__(self, width=8, optimizer=tg.optim.SGD, dropout=0.0, **options):
        self.width = width
        self.model = nn.Sequential(
            nn.Linear(width, width + 3), nn.Tanh(), nn.Dropout(dropout), nn.Linear(width + 3, 5)
        )
        self.optimizer = optimizer(self.model.parameters(), **{"lr": 0.05, **options})

    def batch(self, rows=None):
        rows = rows or 2 * self.width
        return tg.randn(rows, self.width), tg.randint(5, (rows,))

    def step(self, x, y):
        self.optimizer.zero_grad()
        loss = F.cross_entropy(self.model(x), y)
        loss.backward()
        self.optimizer.step()
        return loss

    def state(self):
        return self.model.state_dict(), self.optimizer.state_dict()["state"]
