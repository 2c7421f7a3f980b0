"""Time tg.func beside torch.func and jitted JAX: python -m benchmarks.transforms [WORKLOAD ...]

Every library runs the same source on the same numbers, and the results must agree.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.optimize
import torch

import tinygrad_like as tg

TARGET = 2.0  # Times torch.func's speed.
ROUNDS = 5
SECONDS_A_ROUND = 0.05


class Library(NamedTuple):
    array: Callable  # From NumPy.
    func: Any  # Has grad, jvp and vmap.
    math: Any  # Has tanh.
    layers: Any  # Has relu and log_softmax.
    jit: Callable = lambda function: function
    wait: Callable = lambda result: result


LIBRARIES = {
    "eager": Library(tg.from_numpy, tg.func, tg, tg.nn.functional),
    "tg.jit": Library(tg.from_numpy, tg.func, tg, tg.nn.functional, tg.jit),
    "torch.func": Library(torch.from_numpy, torch.func, torch, torch.nn.functional),
    "JAX": Library(jax.numpy.asarray, jax, jax.numpy, jax.nn, jax.jit, jax.block_until_ready),
}


def classifier(library, widths, batch, activation):
    """An MLP's loss, its parameters and a batch."""
    rng = np.random.default_rng(0)

    def draw(*shape):
        return library.array(rng.standard_normal(shape, np.float32) / shape[0] ** 0.5)

    def loss(parameters, x, targets):
        w1, b1, w2, b2 = parameters
        scores = activation(x @ w1 + b1) @ w2 + b2
        return -(library.layers.log_softmax(scores, -1) * targets).sum()

    inputs, hidden, classes = widths
    parameters = draw(inputs, hidden), draw(hidden), draw(hidden, classes), draw(classes)
    targets = np.eye(classes, dtype=np.float32)[rng.integers(0, classes, batch)]
    return loss, parameters, draw(batch, inputs), library.array(targets)


def per_sample(library, widths=(784, 128, 10), batch=32):
    loss, *arguments = classifier(library, widths, batch, library.layers.relu)
    gradients = library.jit(library.func.vmap(library.func.grad(loss), (None, 0, 0)))
    return lambda: library.wait(gradients(*arguments))


def hessian_vector(library, widths=(784, 128, 10), batch=32):
    loss, parameters, x, targets = classifier(library, widths, batch, library.math.tanh)

    @library.jit
    def product(parameters, vector, x, targets):
        gradient = library.func.grad(lambda parameters: loss(parameters, x, targets))
        return library.func.jvp(gradient, (parameters,), (vector,))[1]

    vector = tuple(0.5 * p for p in parameters)
    return lambda: library.wait(product(parameters, vector, x, targets))


def rosenbrock(library, size=100):
    """200 iterations of SciPy's L-BFGS-B, which gets the value from SciPy's own function."""

    def height(x):
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    gradient = library.jit(library.func.grad(height))
    to_library = (lambda x: x) if library.func is jax else library.array  # JAX's quickest way in.

    def run():
        spent = []

        def slope(x):
            start = time.perf_counter()
            found = np.asarray(gradient(to_library(x)))
            spent.append(time.perf_counter() - start)
            return found

        start = np.linspace(-1.2, 1, size)
        options = {"maxiter": 200}
        scipy.optimize.minimize(
            scipy.optimize.rosen, start, jac=slope, method="L-BFGS-B", options=options
        )
        return Timed(statistics.mean(spent), [slope(start)])

    return run


class Timed(NamedTuple):
    """The result of a workload that times only a part of itself."""

    seconds: float
    result: Any


WORKLOADS = {
    "per-sample": per_sample,
    "hessian-vector": hessian_vector,
    "rosenbrock": rosenbrock,
}
# Other sizes, which have no target.
OTHERS = {
    "per-sample-small": lambda library: per_sample(library, (8, 16, 3), 16),
    "per-sample-large": lambda library: per_sample(library, (256, 256, 10), 512),
    "hessian-vector-small": lambda library: hessian_vector(library, (8, 16, 3), 16),
    "hessian-vector-large": lambda library: hessian_vector(library, (1024, 1024, 10), 256),
}


def microseconds(run):
    time.sleep(0.02)  # The threads of the library before spin for a while.
    times, end = [], time.perf_counter() + SECONDS_A_ROUND
    while (start := time.perf_counter()) < end or len(times) < 3:
        result = run()
        times.append(result.seconds if isinstance(result, Timed) else time.perf_counter() - start)
        del result
    return 1e6 * statistics.median(times)


def check_agreement(runs):
    results = [run() for run in runs]
    first, *others = (x.result if isinstance(x, Timed) else x for x in results)
    for other in others:
        for ours, theirs in zip(first, other, strict=True):
            np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), 1e-3, 1e-3)


def main():
    known = WORKLOADS | OTHERS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(known), help=", ".join(known))
    jax.config.update("jax_enable_x64", True)
    torch.set_num_threads(tg.get_num_threads())
    names = parser.parse_args().workloads
    print(f"{'µs a call':22}", *(f"{name:>10}" for name in LIBRARIES), " eager, jit : torch.func")
    for name in names:
        runs = [known[name](library) for library in LIBRARIES.values()]
        check_agreement(runs)
        rounds = [list(map(microseconds, runs)) for _ in range(ROUNDS)]
        times = eager, jitted, pytorch, _ = list(map(statistics.median, zip(*rounds, strict=True)))
        is_missed = name in WORKLOADS and pytorch / min(eager, jitted) < TARGET
        ratios = f" {pytorch / eager:4.1f}x {pytorch / jitted:4.1f}x" + " MISSED" * is_missed
        print(f"{name:22}", *(f"{t:10.1f}" for t in times), ratios, flush=True)


if __name__ == "__main__":
    main()
