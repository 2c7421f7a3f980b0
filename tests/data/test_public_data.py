"""The real MNIST and Tiny Shakespeare, from TG_DATA_DIR."""

import hashlib

import pytest

from tinygrad_like.datasets import MNIST, TinyShakespeare


@pytest.mark.parametrize("dataset", [MNIST, TinyShakespeare])
def test_our_checksums_are_those_of_the_published_files(dataset, data_dir):
    for name, checksum in dataset.source.checksums.items():
        algorithm, digest = checksum.split(":")
        content = (data_dir / dataset.source.folder / name).read_bytes()
        assert hashlib.new(algorithm, content).hexdigest() == digest


def test_mnist(data_dir):
    train, test = MNIST(download=False), MNIST(train=False, download=False)
    assert (train.data.shape, test.data.shape) == ((60_000, 28, 28), (10_000, 28, 28))
    assert train.targets[:5].tolist() == [5, 0, 4, 1, 9]
    assert test.targets[:5].tolist() == [7, 2, 1, 0, 4]
    assert train.data.numpy().mean() / 255 == pytest.approx(0.1307, abs=1e-4)


def test_tiny_shakespeare(data_dir):
    plays = TinyShakespeare(download=False)
    assert (len(plays.data), len(plays.vocabulary)) == (1_115_394, 65)
    assert plays.decode(plays.data[:14]) == "First Citizen:"
