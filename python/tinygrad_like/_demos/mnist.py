"""Train a multilayer perceptron to read handwritten digits."""

import tinygrad_like as tg
from tinygrad_like import nn
from tinygrad_like._demos.training import accuracy, train
from tinygrad_like.datasets import MNIST
from tinygrad_like.utils.data import TensorDataset


def run() -> None:
    """Train on MNIST's 60,000 training images, and score on its 10,000 test images."""
    training_set, test_set = _digits(train=True), _digits(train=False)
    model = nn.Sequential(
        nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)
    )
    print(f"Training a 784-256-128-10 network on {len(training_set):,} MNIST digits", flush=True)
    loss_fn = nn.CrossEntropyLoss(label_smoothing=0.1)
    train(model, loss_fn, training_set, epochs=6, batch_size=128, peak_lr=5e-3)
    print(f"Test accuracy: {accuracy(model, *test_set.tensors):.2%} of {len(test_set):,} digits")


def _digits(train: bool) -> TensorDataset:
    digits = MNIST(train=train)
    pixels: tg.Tensor = digits.data.flatten(1) / 255
    return TensorDataset(pixels, digits.targets)
