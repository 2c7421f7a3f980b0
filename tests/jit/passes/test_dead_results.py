from functools import partial

import tinygrad_like as tg
from jit.passes.planning import MATRIX, WEIGHT, planned, steps

plan = partial(planned, ["dead_results"])


def test_an_unused_chain_is_dropped():
    assert steps(plan(lambda x, w: ((x @ w).sin(), x.cos())[1], MATRIX, WEIGHT)) == ["cos"]


def test_a_value_that_is_overwritten_unread_is_dropped():
    assert steps(plan(lambda x: x.sin().copy_(x.cos()), MATRIX)) == ["cos", "copy"]


def test_a_value_that_is_partly_overwritten_stays():
    def function(x):
        y, z = x.sin(), x.cos()
        y[1:] = 2
        z[tg.arange(3)] = x[:3]
        return y, z

    assert {"sin", "cos"} <= set(steps(plan(function, MATRIX)))


def test_a_write_to_an_argument_stays():
    assert steps(plan(lambda x: x[1:].sin_().shape, MATRIX)) == ["sin"]


def test_what_only_a_view_or_a_graph_refers_to_stays():
    assert steps(plan(lambda x: x.sin()[3], MATRIX)) == ["sin"]
    x = tg.randn(MATRIX, requires_grad=True)
    tg.jit(lambda: x.cos().sin().sum())().backward()
    assert tg.allclose(x.grad, -x.cos().cos() * x.sin())
