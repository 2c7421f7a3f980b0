"""Random programs with fan-out, views and in-place writes.

Each runs on NumPy for its values, and its derivatives are compared with finite differences.
"""

import numpy as np
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import tinygrad_like as tg
from ops.finite_differences import check_gradient, check_second_derivative
from ops.harness import assert_all_close, to_numpy

SIZE = 4  # every value in a program is a SIZE x SIZE matrix
REVERSE = slice(None, None, -1)

# Each step takes the library (NumPy or ours) and two earlier values.
COMPUTE = {
    "add": lambda lib, a, b: a + b,
    "subtract a row": lambda lib, a, b: a - b[0],
    "scale": lambda lib, a, b: a * 0.5,
    "product": lambda lib, a, b: (a * 1) * lib.tanh(b * 1) * 1,
    "saving product": lambda lib, a, b: a * b / 2,
    "saving tanh": lambda lib, a, b: lib.tanh(a),
    "matmul": lambda lib, a, b: lib.sin(a * 1) @ lib.cos(b * 1) / 2,
    "row sums": lambda lib, a, b: a.sum(axis=1, keepdims=True) / 4 + b,
    "join": lambda lib, a, b: lib.concatenate([a[:1], b[1:]]),
    "gather": lambda lib, a, b: a[[0, 0, 3, 1]],
    "buffer": lambda lib, a, b: lib.zeros_like(a),
}
VIEW = {
    "transposed": lambda lib, a, b: a.T,
    "upside down": lambda lib, a, b: a[REVERSE],
    "alias": lambda lib, a, b: a[None][0],
    "blocks swapped": lambda lib, a, b: a[:, REVERSE].T,
}
# Parts of a matrix, in pairs of the same shape, so that one can be written to the other.
PARTS = (
    (lambda a: a, lambda a: a.T),
    (lambda a: a[1], lambda a: a[:, 2]),
    (lambda a: a[1:], lambda a: a[:-1]),
    (lambda a: a[::2, 1:3], lambda a: a.reshape(2, 2, 4)[:, 1, ::2]),
    (lambda a: a[2, 1:2], lambda a: a.T[3, :1]),
    (lambda a: a[REVERSE, 0], lambda a: a.diagonal()),
    (lambda a: a[:, :2], lambda a: a[0, 2:]),
)


def assign(target, source):
    target[...] = source


def add(target, source):
    target += source


def multiply(target, source):
    target *= source / 2


def double(target, source):
    target *= 2


def clear(target, source):
    target[:1] = 0


def scatter(target, source):
    target[[0]] = source.sum() / 4


WRITE = {write.__name__: write for write in (assign, add, multiply, double, clear, scatter)}

earlier = st.integers(0, 5)
step = st.tuples(
    st.one_of(*[st.sampled_from(list(kind)) for kind in (COMPUTE, VIEW, WRITE)]),
    earlier,
    earlier,
    st.integers(0, len(PARTS) - 1),
)
programs = st.lists(step, min_size=2, max_size=12)
INPUTS = list(np.random.default_rng(0).uniform(-1, 1, (2, SIZE, SIZE)))


def execute(program, lib, inputs):
    values = [x * 1 for x in inputs]
    kept_parts = []  # views taken before later writes, and read only at the end
    for name, first, second, part in program:
        a, b = values[-1 - first % len(values)], values[-1 - second % len(values)]
        if name in WRITE:
            target, source = PARTS[part][0](a), PARTS[part][1](b)
            # NumPy itself misses the overlap in `a[1] = a[:, 2]`.
            WRITE[name](target, source.copy() if lib is np else source)
            kept_parts.append(target)
        else:
            values.append((COMPUTE | VIEW)[name](lib, a, b))
    return values + kept_parts


@settings(max_examples=10 * settings().max_examples)
@given(programs)
def test_values_and_derivatives(program):
    def function(*inputs):
        return execute(program, tg, inputs)

    actual = function(*[tg.tensor(x, requires_grad=True) for x in INPUTS])
    assert_all_close(map(to_numpy, actual), execute(program, np, INPUTS), 1e-12)
    try:
        check_gradient(function, INPUTS)
        check_second_derivative(function, INPUTS)
    except RuntimeError as error:
        # Only these steps save a value that a later write can reach.
        assert any(name.startswith("saving") for name, *_ in program), error
        assert "in place" in str(error).replace("-", " ")
        reject()


@settings(max_examples=3 * settings().max_examples)
@given(programs.filter(lambda steps: not any("saving" in name for name, *_ in steps)))
def test_backward_accumulates_what_grad_returns(program):
    inputs = [tg.tensor(x, requires_grad=True) for x in INPUTS]
    total = sum((value * (i + 1)).sum() for i, value in enumerate(execute(program, tg, inputs)))
    total = total + sum(x.sum() for x in inputs)
    once = [to_numpy(g) for g in tg.autograd.grad(total, inputs, retain_graph=True)]
    total.backward(retain_graph=True)
    total.backward()
    assert_all_close([to_numpy(x.grad) for x in inputs], [2 * g for g in once], 1e-12)
