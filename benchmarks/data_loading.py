"""Time a shuffled epoch of our DataLoader beside PyTorch's: python -m benchmarks.data_loading

The MNIST rows need that data set in TG_DATA_DIR or in the download cache.
"""

import statistics
import time

import numpy as np
import torch

import tinygrad_like as tg
from tinygrad_like import transforms

ROUNDS = 9
ITEMS = 20_000


class TorchDigits(torch.utils.data.Dataset):
    """ToTensor and Normalize in bare tensor ops, without torchvision's detour through PIL."""

    def __init__(self, digits):
        self.images = torch.from_numpy(digits.data.numpy()).unsqueeze(1)
        self.labels = digits.targets.tolist()

    def __getitem__(self, index):
        return self.images[index].div(255).sub_(0.1307).div_(0.3081), self.labels[index]

    def __len__(self):
        return len(self.labels)


def in_memory(library, features):
    rows = library.from_numpy(np.random.default_rng(0).random((ITEMS, features), np.float32))
    return library.utils.data.TensorDataset(rows, library.arange(ITEMS))


def cases():
    """A name, our data set and PyTorch's."""
    for features in (2, 784):
        pair = in_memory(tg, features), in_memory(torch, features)
        yield f"TensorDataset, {features} floats", *pair
    halves = (
        library.utils.data.random_split(dataset, [0.5, 0.5])[0]
        for library, dataset in zip((tg, torch), pair, strict=True)
    )
    yield "Subset of the same", *halves
    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.1307, 0.3081)])
    digits = tg.datasets.MNIST(train=False, transform=prepare, download=False)
    yield "MNIST, normalised", digits, TorchDigits(digits)


def microseconds_a_batch(loader):
    start = time.perf_counter()
    batches = sum(1 for _ in loader)
    return 1e6 * (time.perf_counter() - start) / batches


def main():
    torch.set_num_threads(tg.get_num_threads())
    print(f"{'µs a batch':26} {'batch':>6} {'ours':>8} {'PyTorch':>8} {'ratio':>6}")
    for name, *datasets in cases():
        for batch_size in (32, 256):
            loaders = [
                library.utils.data.DataLoader(dataset, batch_size, shuffle=True)
                for library, dataset in zip((tg, torch), datasets, strict=True)
            ]
            rounds = [list(map(microseconds_a_batch, loaders)) for _ in range(ROUNDS)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name:26} {batch_size:6} {ours:8.1f} {theirs:8.1f} {theirs / ours:5.1f}x")


if __name__ == "__main__":
    main()
