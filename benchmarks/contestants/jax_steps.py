"""JAX: the whole step in one `jax.jit`, with its state donated."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.jobs import Job, inference_job, training_job
from benchmarks.workloads import (
    ADAM_EPS,
    ADAM_RATE,
    BETA1,
    BETA2,
    CNN,
    GPT,
    LSTM,
    MLP,
    NORM_EPS,
    SGD_RATE,
    Inference,
    LanguageModel,
    Model,
    Regression,
)

# Each layer takes its parameters from the front of the iterator.
Parameters = Iterator[Array]


def linear(parameters: Parameters, x: Array) -> Array:
    return x @ next(parameters) + next(parameters)


def regression(sizes: Regression, parameters: Parameters, x: Array) -> Array:
    return linear(parameters, x)


def mlp(sizes: MLP, parameters: Parameters, x: Array) -> Array:
    activation = jnp.tanh if sizes.tanh else jax.nn.relu
    for _ in sizes.widths[1:-1]:
        x = activation(linear(parameters, x))
    return linear(parameters, x)


def max_pool(x: Array) -> Array:
    """Pools by reshaping, which has a faster derivative than `lax.reduce_window`."""
    batch, side, _, channels = x.shape
    half = side // 2
    return x[:, : 2 * half, : 2 * half].reshape(batch, half, 2, half, 2, channels).max((2, 4))


def cnn(sizes: CNN, parameters: Parameters, x: Array) -> Array:
    for _ in sizes.channels[1:]:
        x = lax.conv_general_dilated(
            x, next(parameters), (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = max_pool(jax.nn.relu(x + next(parameters)))
    return linear(parameters, x.transpose(0, 3, 1, 2).reshape(sizes.batch, -1))


def lstm(sizes: LSTM, parameters: Parameters, text: Array) -> Array:
    table, weight_ih, weight_hh, bias_ih, bias_hh = (next(parameters) for _ in range(5))

    def cell(state: tuple[Array, Array], from_input: Array) -> tuple[tuple[Array, Array], Array]:
        h, c = state
        i, f, g, o = jnp.split(from_input + h @ weight_hh, 4, 1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    from_inputs = table.T[text.T.ravel()] @ weight_ih + (bias_ih + bias_hh)
    zeros = jnp.zeros((sizes.batch, sizes.hidden))
    _, outputs = lax.scan(cell, (zeros, zeros), from_inputs.reshape(sizes.context, sizes.batch, -1))
    return linear(parameters, outputs.swapaxes(0, 1).reshape(-1, sizes.hidden))


def layer_norm(parameters: Parameters, x: Array) -> Array:
    centered = x - x.mean(-1, keepdims=True)
    variance = (centered**2).mean(-1, keepdims=True)
    return centered * lax.rsqrt(variance + NORM_EPS) * next(parameters) + next(parameters)


def attention(sizes: GPT, x: Array) -> Array:
    """Spelled out: on the CPU `jax.nn.dot_product_attention` is no faster."""
    x = x.reshape(sizes.batch, sizes.context, 3, sizes.heads, sizes.head_width)
    query, key, value = x.transpose(2, 0, 3, 1, 4)
    scores = query @ key.mT * sizes.head_width**-0.5
    weights = jax.nn.softmax(jnp.where(np.tri(sizes.context, dtype=bool), scores, -jnp.inf))
    return (weights @ value).swapaxes(1, 2).reshape(-1, sizes.width)


def gpt(sizes: GPT, parameters: Parameters, text: Array) -> Array:
    x = (next(parameters).T[text] + next(parameters).T).reshape(-1, sizes.width)
    for _ in range(sizes.blocks):
        x += linear(parameters, attention(sizes, linear(parameters, layer_norm(parameters, x))))
        hidden = linear(parameters, layer_norm(parameters, x))
        x += linear(parameters, jax.nn.gelu(hidden, approximate=sizes.scratch))
    return linear(parameters, layer_norm(parameters, x))


def predict(parameters: list[Array], workload: Model, x: Array) -> Array:
    model = {Regression: regression, MLP: mlp, CNN: cnn, LSTM: lstm, GPT: gpt}[type(workload)]
    return model(workload, iter(parameters), x)


def compute_loss(parameters: list[Array], workload: Model, x: Array, y: Array) -> Array:
    output = predict(parameters, workload, x)
    if isinstance(workload, Regression):
        return ((output - y) ** 2).mean()
    if isinstance(workload, LanguageModel):
        y = y.ravel()
    return -jnp.take_along_axis(jax.nn.log_softmax(output), y[:, None], 1).mean()


def sgd(parameters: list[Array], grads: list[Array], state: tuple) -> tuple[list[Array], tuple]:
    return jax.tree.map(lambda p, g: p - SGD_RATE * g, parameters, grads), state


def adam(parameters: list[Array], grads: list[Array], state: tuple) -> tuple[list[Array], tuple]:
    count, means, squares = state
    count += 1
    means = jax.tree.map(lambda m, g: BETA1 * m + (1 - BETA1) * g, means, grads)
    squares = jax.tree.map(lambda v, g: BETA2 * v + (1 - BETA2) * g * g, squares, grads)
    correction = jnp.sqrt(1 - BETA2**count)
    rate, eps = ADAM_RATE * correction / (1 - BETA1**count), ADAM_EPS * correction
    parameters = jax.tree.map(
        lambda p, m, v: p - rate * m / (jnp.sqrt(v) + eps), parameters, means, squares
    )
    return parameters, (count, means, squares)


def to_jax(weight: np.ndarray) -> Array:
    """Moves the outputs last, as JAX's own layers have them."""
    return jnp.array(weight.transpose(2, 3, 1, 0) if weight.ndim == 4 else weight.T)


def batches(workload: Model) -> list[tuple[Array, Array]]:
    return [
        (jnp.array(x.transpose(0, 2, 3, 1) if x.ndim == 4 else x), jnp.array(y))
        for x, y in workload.batches()
    ]


class JAX:
    def __init__(self, threads: int) -> None:
        """XLA has no setting for threads: it follows the affinity that the race has set."""
        # Handing each call to another thread more than doubles the time of the small steps.
        jax.config.update("jax_cpu_enable_async_dispatch", False)

    def describe(self) -> str:
        return f"jax {jax.__version__}"

    def job(self, workload: Model | Inference) -> Job:
        if isinstance(workload, Inference):
            return self.inference_job(workload.model)
        return self.training_job(workload)

    def inference_job(self, workload: Model) -> Job:
        # The weights are arguments, so that they may change between calls, as everyone's may.
        forward = jax.jit(lambda parameters, x: predict(parameters, workload, x))
        parameters = [to_jax(weight) for weight in workload.weights()]
        return inference_job(partial(forward, parameters), [x for x, _ in batches(workload)])

    def training_job(self, workload: Model) -> Job:
        parameters = [to_jax(weight) for weight in workload.weights()]
        update, state = sgd, ()
        if workload.adam:
            means, squares = ([jnp.zeros_like(p) for p in parameters] for _ in range(2))
            update, state = adam, (jnp.zeros(()), means, squares)

        @jax.jit(donate_argnums=(0, 1))
        def pure_step(parameters: list[Array], state: tuple, x: Array, y: Array) -> Any:
            loss, grads = jax.value_and_grad(compute_loss)(parameters, workload, x, y)
            return *update(parameters, grads, state), loss

        def step(x: Array, y: Array) -> Array:
            nonlocal parameters, state
            parameters, state, loss = pure_step(parameters, state, x, y)
            return loss

        return training_job(step, batches(workload))
