"""NumPy: backpropagation derived by hand, in place where it can be."""

import math

import numpy as np

from benchmarks.contestants import numpy_layers as layers
from benchmarks.contestants import numpy_sequence_layers as sequence_layers
from benchmarks.contestants.numpy_layers import Layer, Parameters
from benchmarks.jobs import Job, Step, add_job, inference_job, matmul_job, training_job
from benchmarks.workloads import (
    ADAM_EPS,
    ADAM_RATE,
    BETA1,
    BETA2,
    CNN,
    GPT,
    LSTM,
    MLP,
    SGD_RATE,
    Add,
    Batch,
    Inference,
    Matmul,
    Model,
    Regression,
    Workload,
)


class Adam:
    """Steps all parameters as one flat array, in pieces that stay in the cache."""

    PIECE = 2**15

    def __init__(self, parameters: Parameters) -> None:
        self.count = 0
        self.moments = np.zeros((2, parameters.values.size), np.float32)
        arrays = (parameters.values, parameters.grads, *self.moments)
        self.pieces = [
            [array[start : start + self.PIECE] for array in arrays]
            for start in range(0, parameters.values.size, self.PIECE)
        ]

    def step(self) -> None:
        self.count += 1
        # The moments are plain decayed sums; their factors of 1 - beta join these two scalars.
        correction = math.sqrt((1 - BETA2**self.count) / (1 - BETA2))
        rate = ADAM_RATE * correction * (1 - BETA1) / (1 - BETA1**self.count)
        for value, grad, total, squares in self.pieces:
            total *= BETA1
            total += grad
            squares *= BETA2
            squares += np.square(grad, grad)
            change = np.sqrt(squares, grad)
            change += ADAM_EPS * correction
            np.divide(total, change, change)
            change *= rate
            value -= change
        if self.count % 256 == 0:
            # Those of dead units would decay into slow subnormal numbers, and stay there.
            self.moments[np.abs(self.moments) < 1e-25] = 0


class SGD:
    def __init__(self, parameters: Parameters) -> None:
        self.values, self.grads = parameters.values, parameters.grads

    def step(self) -> None:
        self.grads *= SGD_RATE
        self.values -= self.grads


def regression_step(workload: Regression) -> Step:
    """Written out whole: at this size each further call would show."""
    weight, bias = workload.weights()
    weight, bias = weight[0], bias[0]
    ones = np.ones(workload.batch, np.float32)
    rate = np.float32(2 * SGD_RATE / workload.batch)

    def step(x: np.ndarray, y: np.ndarray) -> np.floating:
        nonlocal weight, bias
        error = x.dot(weight)
        error += bias
        error -= y
        weight = weight - rate * error.dot(x)
        bias = bias - rate * error.dot(ones)
        return error.dot(error) / workload.batch

    return step


def mlp(sizes: MLP, parameters: Parameters) -> list[Layer]:
    stack: list[Layer] = [layers.Linear(parameters, first=True)]
    for _ in sizes.widths[2:]:
        stack += [layers.Tanh() if sizes.tanh else layers.ReLU(), layers.Linear(parameters)]
    return stack


def cnn(sizes: CNN, parameters: Parameters) -> list[Layer]:
    stack: list[Layer] = []
    for _ in sizes.channels[1:]:
        # ReLU commutes with max-pooling, and after it has a quarter of the work.
        stack += [layers.Convolution(parameters, first=not stack), layers.MaxPool(), layers.ReLU()]
    return [*stack, layers.Flatten(), layers.Linear(parameters)]


def lstm(sizes: LSTM, parameters: Parameters) -> list[Layer]:
    return [
        sequence_layers.Embedding(parameters),
        sequence_layers.LSTM(parameters, sizes.context, sizes.batch),
        layers.Linear(parameters),
    ]


def gpt(sizes: GPT, parameters: Parameters) -> list[Layer]:
    gelu = sequence_layers.TanhGELU if sizes.scratch else sequence_layers.GELU

    def residual(middle: Layer) -> Layer:
        norm = sequence_layers.LayerNorm(parameters)
        return layers.Residual([norm, layers.Linear(parameters), middle, layers.Linear(parameters)])

    stack = [sequence_layers.Embedding(parameters), sequence_layers.Positions(parameters)]
    for _ in range(sizes.blocks):
        stack += [residual(sequence_layers.Attention(sizes)), residual(gelu())]
    return [*stack, sequence_layers.LayerNorm(parameters), layers.Linear(parameters)]


def classifier(workload: Model, parameters: Parameters) -> layers.Sequential:
    build = {MLP: mlp, CNN: cnn, LSTM: lstm, GPT: gpt}[type(workload)]
    return layers.Sequential(build(workload, parameters))


def classifier_step(workload: Model) -> Step:
    parameters = Parameters(workload.weights())
    model = classifier(workload, parameters)
    optimizer = Adam(parameters) if workload.adam else SGD(parameters)

    def step(x: np.ndarray, y: np.ndarray) -> np.floating:
        loss, grad = layers.cross_entropy(model.forward(x), y)
        model.backward(grad)
        optimizer.step()
        return loss

    return step


def arrange(workload: Model, x: np.ndarray, y: np.ndarray) -> Batch:
    """Lays a batch out as the layers want it: channels last, and text flat."""
    match workload:
        case CNN():
            x = x.transpose(0, 2, 3, 1).copy()
        case LSTM():
            x, y = x.T.ravel(), y.T
        case GPT():
            x = x.ravel()
    return x, y.ravel()


class NumPy:
    def __init__(self, threads: int) -> None:
        """Its BLAS takes the threads from the environment."""

    def describe(self) -> str:
        return f"numpy {np.__version__}"

    def job(self, workload: Workload) -> Job:
        match workload:
            case Add():
                return add_job(workload, np.asarray)
            case Matmul():
                return matmul_job(workload, np.asarray)
            case Inference(model):
                inputs = [arrange(model, x, y)[0] for x, y in model.batches()]
                return inference_job(classifier(model, Parameters(model.weights())).infer, inputs)
            case Regression():
                step = regression_step(workload)
            case _:
                step = classifier_step(workload)
        return training_job(step, [arrange(workload, x, y) for x, y in workload.batches()])
