"""The NumPy contestant's dense and image layers, each with its derivative.

A layer may overwrite the gradient that it is handed, and an activation its input too.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Protocol

import numpy as np
from numpy import ndarray
from numpy.lib.stride_tricks import sliding_window_view


class Layer(Protocol):
    """A layer whose `forward` works ahead for `backward` also has an `infer` that does not."""

    def forward(self, x: ndarray) -> ndarray: ...

    def backward(self, grad: ndarray) -> ndarray:
        """Stores the gradients of its parameters and returns that of its input."""


class Parameters:
    """All weights in one flat array and all gradients in another, handed out in order."""

    def __init__(self, weights: list[ndarray]) -> None:
        self.waiting = iter(weights)
        self.values = np.zeros(sum(weight.size for weight in weights), np.float32)
        self.grads = np.zeros_like(self.values)
        self.used = 0

    def take(self, *axes: int) -> tuple[ndarray, ndarray]:
        """The next weight, with its axes in the order given, and its gradient."""
        weight = next(self.waiting).transpose(axes or None)
        span = slice(self.used, self.used + weight.size)
        self.used = span.stop
        self.values[span] = weight.ravel()
        return self.values[span].reshape(weight.shape), self.grads[span].reshape(weight.shape)


@cache
def ones(length: int) -> ndarray:
    """A product with these sums along an axis several times faster than `sum` does."""
    return np.ones(length, np.float32)


@cache
def row_starts(rows: int, columns: int) -> ndarray:
    return np.arange(rows) * columns


def cross_entropy(logits: ndarray, labels: ndarray) -> tuple[np.floating, ndarray]:
    """The mean loss and its gradient."""
    count, classes = logits.shape
    right = row_starts(count, classes) + labels
    flat = logits.ravel()
    logits -= np.maximum.reduce(logits, 1, keepdims=True)
    right_logits = flat[right]
    totals = np.exp(logits, logits).dot(ones(classes))
    loss = (np.log(totals) - right_logits).dot(ones(count)) / count
    logits /= (totals * count)[:, None]
    flat[right] -= 1 / count
    return loss, logits


class Sequential:
    def __init__(self, layers: list[Layer]) -> None:
        self.layers = layers
        self.inferences = [getattr(layer, "infer", layer.forward) for layer in layers]

    def infer(self, x: ndarray) -> ndarray:
        for infer in self.inferences:
            x = infer(x)
        return x

    def forward(self, x: ndarray) -> ndarray:
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, grad: ndarray) -> ndarray:
        for layer in reversed(self.layers):
            grad = layer.backward(grad)
        return grad


class Residual(Sequential):
    def infer(self, x: ndarray) -> ndarray:
        y = super().infer(x)
        return np.add(y, x, y)

    def forward(self, x: ndarray) -> ndarray:
        y = super().forward(x)
        return np.add(y, x, y)

    def backward(self, grad: ndarray) -> ndarray:
        inner = super().backward(grad)
        return np.add(inner, grad, inner)


class Linear:
    """Leaves the gradient that it is handed intact. A `first` layer skips its input's."""

    axes: tuple[int, ...] = (1, 0)

    def __init__(self, parameters: Parameters, first: bool = False) -> None:
        weight, weight_grad = parameters.take(*self.axes)
        self.bias, self.bias_grad = parameters.take()
        self.weight = weight.reshape(-1, self.bias.size)
        self.weight_grad = weight_grad.reshape(self.weight.shape)
        self.first = first
        # dot is the cheaper call, but clears its output before writing it.
        self.multiply = ndarray.dot if weight.size < 4096 else np.matmul

    def forward(self, x: ndarray) -> ndarray:
        self.x = x
        y = self.multiply(x, self.weight)
        y += self.bias
        return y

    def backward(self, grad: ndarray) -> ndarray:
        self.multiply(self.x.T, grad, self.weight_grad)
        ones(len(grad)).dot(grad, self.bias_grad)
        return grad if self.first else self.multiply(grad, self.weight.T)


class ReLU:
    def infer(self, x: ndarray) -> ndarray:
        return np.maximum(x, 0, out=x)

    def forward(self, x: ndarray) -> ndarray:
        self.positive = x > 0
        x *= self.positive
        return x

    def backward(self, grad: ndarray) -> ndarray:
        grad *= self.positive
        return grad


class Tanh:
    def forward(self, x: ndarray) -> ndarray:
        self.y = np.tanh(x, x)
        return x

    def backward(self, grad: ndarray) -> ndarray:
        self.y *= self.y
        self.y *= grad
        grad -= self.y
        return grad


class Convolution(Linear):
    """A linear layer over the 3x3 patches of channels-last images."""

    axes = (2, 3, 1, 0)

    def forward(self, x: ndarray) -> ndarray:
        self.input_shape = x.shape
        patches = sliding_window_view(x, (3, 3), (1, 2)).transpose(0, 1, 2, 4, 5, 3)
        y = super().forward(patches.reshape(-1, len(self.weight)))
        return y.reshape(*patches.shape[:3], -1)

    def backward(self, grad: ndarray) -> ndarray:
        batch, height, width, channels = grad.shape
        patch_grads = super().backward(grad.reshape(-1, channels))
        if self.first:
            return grad
        patch_grads = patch_grads.reshape(batch, height, width, 3, 3, -1)
        input_grad = np.zeros(self.input_shape, np.float32)
        for i, j in product(range(3), repeat=2):
            input_grad[:, i : i + height, j : j + width] += patch_grads[:, :, :, i, j]
        return input_grad


class MaxPool:
    @staticmethod
    def corners(images: ndarray) -> Iterator[ndarray]:
        end = images.shape[1] // 2 * 2
        return (images[:, i:end:2, j:end:2] for i, j in product(range(2), repeat=2))

    def infer(self, x: ndarray) -> ndarray:
        a, b, c, d = self.corners(x)
        y = np.maximum(a, b)
        return np.maximum(np.maximum(y, c, out=y), d, out=y)

    def forward(self, x: ndarray) -> ndarray:
        y = self.infer(x)
        self.input_shape = x.shape
        self.winners = [corner == y for corner in self.corners(x)]
        return y

    def backward(self, grad: ndarray) -> ndarray:
        input_grad = np.zeros(self.input_shape, np.float32)
        for corner, won in zip(self.corners(input_grad), self.winners, strict=True):
            np.multiply(grad, won, corner)
        return input_grad


class Flatten:
    """Channels first, which is the order that the next layer's weights are in."""

    def forward(self, x: ndarray) -> ndarray:
        x = x.transpose(0, 3, 1, 2)
        self.shape = x.shape
        return x.reshape(len(x), -1)

    def backward(self, grad: ndarray) -> ndarray:
        return grad.reshape(self.shape).transpose(0, 2, 3, 1).copy()
