"""Samplers choose the indices that one epoch visits, and their order."""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from tinygrad_like import _C
from tinygrad_like._C import Generator, Tensor
from tinygrad_like._common._checks import require_count
from tinygrad_like.utils._shortcuts import shortcut
from tinygrad_like.utils.data.dataset import index_tensor, length_of

Index = TypeVar("Index", covariant=True)


class Sampler(Generic[Index]):
    """A subclass defines `__iter__` and, if the DataLoader is to have a length, `__len__`."""

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)

    def _as_tensor(self) -> Tensor:
        return _C.arange(len(self))


class RandomSampler(Sampler[int]):
    """`num_samples` indices in random order; by default, every index once."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source = data_source
        self.replacement = replacement
        self.generator = generator
        if num_samples is not None:
            num_samples = require_count("RandomSampler", "num_samples", num_samples)
        self._num_samples = num_samples
        self._population()

    @property
    def num_samples(self) -> int:
        """How many indices an epoch has."""
        return self._num_samples or len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        # Drawn as needed: training by steps often asks for billions of samples.
        rounds = (self._draw_round().tolist() for _ in itertools.count())
        return itertools.islice(itertools.chain.from_iterable(rounds), self.num_samples)

    def __len__(self) -> int:
        return self.num_samples

    def _as_tensor(self) -> Tensor | None:
        is_one_round = not self.replacement and self._num_samples is None
        return self._draw_round() if is_one_round else None

    def _draw_round(self) -> Tensor:
        if self.replacement:
            count = min(self.num_samples, 4096)
            return _C.randint(0, self._population(), (count,), generator=self.generator)
        return _C.randperm(self._population(), generator=self.generator)

    def _population(self) -> int:
        if len(self.data_source) == 0:
            raise ValueError("RandomSampler: the data set is empty, so there is nothing to draw")
        return len(self.data_source)


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in random order."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        order = _C.randperm(len(self), generator=self.generator).tolist()
        return (self.indices[position] for position in order)

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn with a probability in proportion to its weight."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.weights = _C.as_tensor(weights, dtype=_C.float64)
        if self.weights.dim() != 1:
            raise _C.ShapeError(
                "WeightedRandomSampler: expected one weight for each item, "
                f"got shape {tuple(self.weights.shape)}"
            )
        self.num_samples = require_count("WeightedRandomSampler", "num_samples", num_samples)
        self.replacement = replacement
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        drawn = _C.multinomial(self.weights, len(self), self.replacement, generator=self.generator)
        indices: list[int] = drawn.tolist()
        return iter(indices)

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[Any]]):
    """Another sampler's indices, in lists of `batch_size`."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        self.sampler = sampler
        self.batch_size = require_count("BatchSampler", "batch_size", batch_size)
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        indices = iter(self.sampler)
        while batch := list(itertools.islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        full_batches, rest = divmod(length_of(self.sampler), self.batch_size)
        return full_batches + (rest > 0 and not self.drop_last)


def batch_indices(batch_sampler: Any) -> Iterator[Tensor]:
    """The indices of each batch. A plain order is cut up without becoming Python ints."""
    if type(batch_sampler) is BatchSampler:
        draw = shortcut(batch_sampler.sampler, "_as_tensor", replaces={"__iter__"})
        if draw is not None and (order := draw()) is not None:
            size = batch_sampler.batch_size
            return (order[i : i + size] for i in range(0, size * len(batch_sampler), size))
    return map(index_tensor, batch_sampler)
