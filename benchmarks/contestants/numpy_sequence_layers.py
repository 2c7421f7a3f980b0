"""The NumPy contestant's language-model layers. Activations are matrices, a row for each symbol."""

import math

import numpy as np
from numpy import ndarray

from benchmarks.contestants.numpy_layers import Parameters, ones
from benchmarks.workloads import GPT, NORM_EPS


class Embedding:
    def __init__(self, parameters: Parameters) -> None:
        self.table, self.table_grad = parameters.take(0, 1)
        self.one_hots = np.eye(len(self.table), dtype=np.float32)

    def forward(self, x: ndarray) -> ndarray:
        self.symbols = x
        return self.table.take(x, 0)

    def backward(self, grad: ndarray) -> ndarray:
        # For a small alphabet a product is far faster than np.add.at.
        np.matmul(self.one_hots.take(self.symbols, 0).T, grad, self.table_grad)
        return grad


class Positions:
    def __init__(self, parameters: Parameters) -> None:
        self.table, self.table_grad = (array.ravel() for array in parameters.take(0, 1))

    def forward(self, x: ndarray) -> ndarray:
        sequences = x.reshape(-1, self.table.size)
        sequences += self.table
        return x

    def backward(self, grad: ndarray) -> ndarray:
        grad.reshape(-1, self.table.size).sum(0, out=self.table_grad)
        return grad


class LSTM:
    """Takes rows in time order. Only the recurrent product is inside the loop."""

    def __init__(self, parameters: Parameters, steps: int, batch: int) -> None:
        self.weight_ih, self.weight_ih_grad = parameters.take(1, 0)
        self.weight_hh, self.weight_hh_grad = parameters.take(1, 0)
        self.bias_ih, self.bias_ih_grad = parameters.take()
        self.bias_hh, self.bias_hh_grad = parameters.take()
        hidden = len(self.weight_hh)
        self.h, self.c, self.tanh_c = np.zeros((3, steps + 1, batch, hidden), np.float32)
        self.gates = np.zeros((steps, batch, 4 * hidden), np.float32)
        self.each_gate = [np.split(gates, 4, 1) for gates in self.gates]
        # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one tanh serves all four gates.
        self.scale = np.tile(np.float32([0.5, 0.5, 1, 0.5]).repeat(hidden), (batch, 1))
        self.shift = 1 - self.scale

    def forward(self, x: ndarray) -> ndarray:
        self.x = x
        np.matmul(x, self.weight_ih, self.gates.reshape(len(x), -1))
        self.gates += self.bias_ih + self.bias_hh
        for t, (gates, (i, f, g, o)) in enumerate(zip(self.gates, self.each_gate, strict=True)):
            gates += self.h[t] @ self.weight_hh
            gates *= self.scale
            np.tanh(gates, gates)
            gates *= self.scale
            gates += self.shift
            c = np.multiply(f, self.c[t], self.c[t + 1])
            c += i * g
            np.multiply(o, np.tanh(c, self.tanh_c[t]), self.h[t + 1])
        return self.h[1:].reshape(len(x), -1)

    def backward(self, grad: ndarray) -> ndarray:
        h_grads = grad.reshape(self.h[1:].shape)
        c_grad = np.zeros_like(self.c[0])
        incoming = np.empty_like(self.gates[0])
        i_grad, f_grad, g_grad, o_grad = np.split(incoming, 4, 1)
        weight_back, scale_squared = self.weight_hh.T.copy(), self.scale**2
        for t in reversed(range(len(h_grads))):
            gates, (i, f, g, o), h_grad = self.gates[t], self.each_gate[t], h_grads[t]
            np.multiply(h_grad, self.tanh_c[t], o_grad)
            h_grad *= o - self.h[t + 1] * self.tanh_c[t]
            c_grad += h_grad
            np.multiply(c_grad, g, i_grad)
            np.multiply(c_grad, self.c[t], f_grad)
            np.multiply(c_grad, i, g_grad)
            c_grad *= f
            # The gates turn into their gradients: each has slope scale^2 - (gate - shift)^2.
            gates -= self.shift
            np.subtract(scale_squared, np.square(gates, gates), gates)
            gates *= incoming
            if t:
                h_grads[t - 1] += gates @ weight_back
        gate_grads = self.gates.reshape(len(grad), -1)
        np.matmul(self.x.T, gate_grads, self.weight_ih_grad)
        np.matmul(self.h[:-1].reshape(grad.shape).T, gate_grads, self.weight_hh_grad)
        self.bias_ih_grad[:] = self.bias_hh_grad[:] = ones(len(grad)) @ gate_grads
        return gate_grads @ self.weight_ih.T


class LayerNorm:
    def __init__(self, parameters: Parameters) -> None:
        self.weight, self.weight_grad = parameters.take()
        self.bias, self.bias_grad = parameters.take()
        self.average = ones(self.weight.size) / self.weight.size

    def forward(self, x: ndarray) -> ndarray:
        self.normal = x - (x @ self.average)[:, None]
        variance = np.vecdot(self.normal, self.normal) / self.weight.size
        self.inverse_deviation = 1 / np.sqrt(variance + NORM_EPS)[:, None]
        self.normal *= self.inverse_deviation
        y = self.normal * self.weight
        y += self.bias
        return y

    def backward(self, grad: ndarray) -> ndarray:
        np.einsum("rc,rc->c", grad, self.normal, out=self.weight_grad)
        np.matmul(ones(len(grad)), grad, self.bias_grad)
        grad *= self.weight
        self.normal *= (np.vecdot(grad, self.normal) / self.weight.size)[:, None]
        grad -= (grad @ self.average)[:, None]
        grad -= self.normal
        grad *= self.inverse_deviation
        return grad


class Attention:
    """Causal attention. Scores are held key by query, so the softmax runs along whole rows."""

    def __init__(self, sizes: GPT) -> None:
        self.sizes = sizes
        self.scale = sizes.head_width**-0.5
        self.mask = np.where(np.tri(sizes.context).T, 0, -np.inf).astype(np.float32)

    def heads(self, rows: ndarray) -> ndarray:
        """Views rows as [part, batch, head, position, feature]."""
        sizes = self.sizes
        split = rows.reshape(sizes.batch, sizes.context, -1, sizes.heads, sizes.head_width)
        return split.transpose(2, 0, 3, 1, 4)

    def forward(self, x: ndarray) -> ndarray:
        self.x = x
        query, key, value = self.heads(x)
        self.weights = weights = key @ query.mT
        weights *= self.scale
        weights += self.mask
        weights -= weights.max(2, keepdims=True)
        np.exp(weights, weights)
        weights /= (ones(self.sizes.context) @ weights)[:, :, None]
        y = np.empty((len(x), self.sizes.width), np.float32)
        np.matmul(weights.mT, value, self.heads(y)[0])
        return y

    def backward(self, grad: ndarray) -> ndarray:
        query, key, value = self.heads(self.x)
        input_grad = np.empty_like(self.x)
        query_grad, key_grad, value_grad = self.heads(input_grad)
        np.matmul(self.weights, self.heads(grad)[0], value_grad)
        grad *= self.scale
        score_grad = value @ self.heads(grad)[0].mT
        score_grad -= np.einsum("bhkq,bhkq->bhq", score_grad, self.weights)[:, :, None]
        score_grad *= self.weights
        np.matmul(score_grad.mT, key, query_grad)
        np.matmul(score_grad, query, key_grad)
        return input_grad


class GELU:
    """x times the normal distribution function, a few rows at a time to stay in the cache."""

    ROWS = 64

    def infer(self, x: ndarray) -> ndarray:
        for start in range(0, len(x), self.ROWS):
            rows = x[start : start + self.ROWS]
            rows *= self.gate(rows)[0]
        return x

    def forward(self, x: ndarray) -> ndarray:
        self.slope = np.empty_like(x)
        for start in range(0, len(x), self.ROWS):
            rows = x[start : start + self.ROWS]
            gate, gate_slope = self.gate(rows)
            gate_slope *= rows
            np.add(gate, gate_slope, self.slope[start : start + self.ROWS])
            rows *= gate
        return x

    def backward(self, grad: ndarray) -> ndarray:
        grad *= self.slope
        return grad

    def gate(self, x: ndarray) -> tuple[ndarray, ndarray]:
        """NumPy has no erf: this is Abramowitz and Stegun's 26.2.17, good to 1e-7."""
        density = np.exp(-0.5 * x * x - 0.5 * math.log(2 * math.pi))
        t = 1 / (1 + 0.2316419 * np.abs(x))
        tail = 1.330274429 * t
        for coefficient in (-1.821255978, 1.781477937, -0.356563782, 0.319381530):
            tail += coefficient
            tail *= t
        tail *= density
        return 0.5 + np.sign(x) * (0.5 - tail), density


class TanhGELU(GELU):
    def gate(self, x: ndarray) -> tuple[ndarray, ndarray]:
        scale = math.sqrt(2 / math.pi)
        cubic_term = 0.044715 * scale * x * x
        tanh = np.tanh(x * (scale + cubic_term))
        return 0.5 + 0.5 * tanh, (1 - tanh * tanh) * (0.5 * scale + 1.5 * cubic_term)
