"""Small data sets to learn on: points in the plane, MNIST, Fashion-MNIST and Tiny Shakespeare."""

from tinygrad_like.datasets._files import DatasetError
from tinygrad_like.datasets.images import MNIST, FashionMNIST
from tinygrad_like.datasets.points import circle, gaussian, spiral, xor
from tinygrad_like.datasets.text import TinyShakespeare

__all__ = [
    "MNIST",
    "DatasetError",
    "FashionMNIST",
    "TinyShakespeare",
    "circle",
    "gaussian",
    "spiral",
    "xor",
]
