"""Checks derivatives of any order against central differences along a random direction."""

import numpy as np

import tinygrad_like as tg
from ops.harness import assert_all_close, to_numpy, vjp

# The second step is for when the first one straddles a kink or meets strong curvature.
STEPS = (1e-6, 3e-8)


def leaves(values):
    return [tg.tensor(v, dtype=tg.float64, requires_grad=True) for v in values]


def floating(outputs):
    return [y for y in outputs if y.dtype.is_floating_point]


def check_gradient(function, values, context=""):
    """`function` takes float64 tensors holding `values`, and returns a list of tensors."""
    rng = np.random.default_rng(2)
    inputs = leaves(values)
    outputs = floating(function(*inputs))
    cotangents = [np.asarray(rng.standard_normal(tuple(y.shape))) for y in outputs]
    gradients = vjp(outputs, inputs, [tg.tensor(v, dtype=tg.float64) for v in cotangents])
    # Results that are not finite, such as the mean of nothing, have no slope to compare.
    finite = [np.isfinite(to_numpy(y)) for y in outputs]
    size = sum(
        np.abs(to_numpy(y)[keep]).max(initial=0) for y, keep in zip(outputs, finite, strict=True)
    )

    def slope(index, direction, step):
        def at(shift):
            moved = [v + shift * direction if i == index else v for i, v in enumerate(values)]
            return [to_numpy(y) for y in floating(function(*leaves(moved)))]

        sides = zip(at(step), at(-step), cotangents, finite, strict=True)
        return sum((a[k] - b[k]) @ v[k] for a, b, v, k in sides) / (2 * step)

    for index, gradient in enumerate(gradients):
        assert tuple(gradient.shape) == np.shape(values[index]), context
        direction = rng.standard_normal(np.shape(values[index]))
        terms = to_numpy(gradient) * direction
        tolerance = 2e-6 * (1 + np.linalg.norm(terms)) + 1e-8 * size
        assert any(abs(slope(index, direction, h) - terms.sum()) <= tolerance for h in STEPS), (
            f"input {index}: autograd gives {terms.sum()}, finite differences "
            f"{slope(index, direction, STEPS[0])}: {context}"
        )


def check_second_derivative(function, values, context=""):
    """Checks the backward pass as a function of both the inputs and the cotangents."""
    rng, count = np.random.default_rng(3), len(values)
    shapes = [tuple(y.shape) for y in floating(function(*leaves(values)))]
    cotangents = [np.asarray(rng.standard_normal(shape)) for shape in shapes]

    def backward(*tensors, create_graph=True):
        inputs = list(tensors[:count])
        return vjp(floating(function(*inputs)), inputs, tensors[count:], create_graph=create_graph)

    # A recorded backward pass may take another route, which has to end at the same gradient.
    recorded, plain = (
        map(to_numpy, backward(*leaves([*values, *cotangents]), create_graph=flag))
        for flag in (True, False)
    )
    assert_all_close(recorded, plain, 1e-9, f"create_graph in {context}")
    check_gradient(backward, [*values, *cotangents], f"second derivative of {context}")
