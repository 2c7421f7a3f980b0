"""Data sets, and the ways to split and join them."""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from tinygrad_like import _C
from tinygrad_like._C import Generator, Tensor
from tinygrad_like.utils._shortcuts import Gather, gatherer_of, shortcut

Item = TypeVar("Item", covariant=True)


class Dataset(Generic[Item]):
    """Items by index. A subclass defines `__getitem__` and, for most samplers, `__len__`."""

    def __getitem__(self, index: Any) -> Item:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: Any) -> "Dataset[Item]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Item], Iterable[Item]):
    """A stream of items. A subclass defines `__iter__`.

    Each worker of a DataLoader iterates over its own copy: use `get_worker_info` to share out
    the items.
    """

    def __add__(self, other: Any) -> "IterableDataset[Item]":
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Item i is the tuple of each tensor's row i."""

    def __init__(self, *tensors: Tensor) -> None:
        if not tensors or not all(isinstance(tensor, Tensor) for tensor in tensors):
            kinds = [type(tensor).__name__ for tensor in tensors]
            raise TypeError(f"TensorDataset takes tensors, got {kinds}; convert with tg.tensor")
        shapes = [tuple(tensor.shape) for tensor in tensors]
        if not all(shape and shape[0] == shapes[0][0] for shape in shapes):
            raise _C.ShapeError(
                f"TensorDataset: the tensors need the same first dimension, got shapes {shapes}"
            )
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])

    def _gatherer(self) -> Gather:
        return lambda indices: [tensor[indices] for tensor in self.tensors]


class Subset(Dataset[Item]):
    """The items of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[Item], indices: Sequence[Any]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, index: Any) -> Item:
        if isinstance(index, list):
            chosen = (self.indices[i] for i in index)  # A list of 0-d tensors would be ambiguous.
            return self.dataset[[i.tolist() if isinstance(i, Tensor) else i for i in chosen]]
        return self.dataset[self.indices[index]]

    def __getitems__(self, indices: list[Any]) -> Any:
        return items_at(self.dataset, [self.indices[i] for i in indices])

    def __len__(self) -> int:
        return len(self.indices)

    def _gatherer(self) -> Gather | None:
        gather = gatherer_of(self.dataset)
        if gather is None:
            return None
        chosen = index_tensor(self.indices)
        return lambda indices: gather(chosen[indices])


class ConcatDataset(Dataset[Item]):
    """Several data sets, end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets: list[Dataset[Item]] = list(datasets)
        if not self.datasets:
            raise ValueError("ConcatDataset needs at least one data set")
        if any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise TypeError("ConcatDataset cannot index an IterableDataset; use ChainDataset")
        self.cumulative_sizes = list(itertools.accumulate(map(length_of, self.datasets)))

    def __getitem__(self, index: int) -> Item:
        if not -len(self) <= index < len(self):
            raise IndexError(f"ConcatDataset: index {index} is out of range for {len(self)} items")
        index = index % len(self)
        part = bisect.bisect_right(self.cumulative_sizes, index)
        start = self.cumulative_sizes[part - 1] if part else 0
        return self.datasets[part][index - start]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Item]):
    """Several streams, one after another."""

    def __init__(self, datasets: Iterable[IterableDataset[Item]]) -> None:
        self.datasets = list(datasets)

    def __iter__(self) -> Iterator[Item]:
        return itertools.chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(length_of, self.datasets))


def random_split(
    dataset: Dataset[Item], lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Item]]:
    """Split at random into disjoint subsets, given their sizes or fractions that sum to 1."""
    total, lengths = length_of(dataset), list(lengths)
    if math.isclose(sum(lengths), 1):
        sizes = [math.floor(total * fraction) for fraction in lengths]
        for leftover in range(total - sum(sizes)):
            sizes[leftover % len(sizes)] += 1
    elif sum(lengths) == total:
        sizes = [int(length) for length in lengths]
    else:
        sizes = []
    if not sizes or sum(sizes) != total or min(lengths) < 0:
        raise ValueError(
            f"random_split: lengths must be sizes that sum to the data set's {total}, "
            f"or fractions that sum to 1; got {lengths}"
        )
    order = _C.randperm(total, generator=generator).tolist()
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [Subset(dataset, order[start:end]) for start, end in bounds]


def items_at(dataset: Dataset[Any], indices: list[Any]) -> Any:
    """The items of one batch, through the data set's `__getitems__` if it has one."""
    read_all = shortcut(dataset, "__getitems__", replaces={"__getitem__"})
    return [dataset[index] for index in indices] if read_all is None else read_all(indices)


def index_tensor(indices: Any) -> Tensor:
    """Indices as int64. Booleans are refused: they would pick items 0 and 1, or act as a mask."""
    tensor = _C.as_tensor(indices)
    if tensor.numel() and (tensor.dtype == _C.bool or tensor.is_floating_point()):
        raise _C.DTypeError(
            f"a data set's indices must be integers, got {tensor.dtype}; "
            "for a mask, use mask.nonzero().flatten()"
        )
    return tensor.long()


def length_of(dataset: Any) -> int:
    """`len`, for the classes above, whose `__len__` is optional."""
    return len(dataset)
