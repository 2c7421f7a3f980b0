"""The DataLoader: a sampler picks indices, and their items are collated into batches."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from tinygrad_like import _C
from tinygrad_like._C import Generator
from tinygrad_like._common._checks import require_count
from tinygrad_like.utils._shortcuts import gatherer_of
from tinygrad_like.utils.data._fetch import EndOfStream, Fetcher, IndexFetcher, StreamFetcher
from tinygrad_like.utils.data._workers import WorkerPool
from tinygrad_like.utils.data.collate import default_collate, default_convert
from tinygrad_like.utils.data.dataset import IterableDataset, length_of
from tinygrad_like.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    batch_indices,
)

Item = TypeVar("Item", covariant=True)

# The samplers are built from these, so a later change to one could not take effect.
_FIXED_ATTRIBUTES = {"dataset", "batch_size", "sampler", "batch_sampler", "drop_last"}


class DataLoader(Generic[Item]):
    """Batches of a data set; each `for` loop over it is one epoch.

    A data set that lies in memory gives each batch by one gather. Any other is read item by
    item, ahead of time in `num_workers` processes (at most 1024) if that is above 0. `pin_memory`
    is a hint that changes nothing.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        self._is_stream = isinstance(dataset, IterableDataset)
        has_order = bool(shuffle) or sampler is not None
        if self._is_stream and (has_order or batch_sampler is not None):
            raise ValueError(
                "DataLoader: an IterableDataset sets its own order; "
                "leave out shuffle, sampler and batch_sampler"
            )
        if shuffle and sampler is not None:
            raise ValueError("DataLoader: a sampler sets the order; leave out shuffle")
        if batch_sampler is not None and (has_order or batch_size != 1 or drop_last):
            raise ValueError(
                "DataLoader: a batch_sampler makes the batches; "
                "leave out batch_size, shuffle, sampler and drop_last"
            )
        if batch_size is None and drop_last:
            raise ValueError("DataLoader: drop_last needs a batch_size")
        if not timeout >= 0:
            raise ValueError(f"DataLoader: timeout must be 0 (none) or more seconds, got {timeout}")
        self.num_workers = require_count(
            "DataLoader", "num_workers", num_workers, least=0, most=1024
        )
        if prefetch_factor is not None:
            prefetch_factor = require_count("DataLoader", "prefetch_factor", prefetch_factor)
        if not num_workers and (
            prefetch_factor or persistent_workers or timeout or multiprocessing_context
        ):
            raise ValueError(
                "DataLoader: prefetch_factor, persistent_workers, timeout and "
                "multiprocessing_context need num_workers above 0"
            )

        if shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None and not self._is_stream:
            sampler = SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_size = require_count("DataLoader", "batch_size", batch_size)
            # A stream has no indices: there the items themselves are grouped.
            to_group = dataset if sampler is None else sampler
            batch_sampler = BatchSampler(to_group, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate

        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler = sampler
        self.batch_sampler = batch_sampler
        self.drop_last = drop_last
        self.collate_fn = collate_fn
        self.pin_memory = pin_memory
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.generator = generator
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.persistent_workers = persistent_workers
        self._idle_workers: WorkerPool | None = None

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED_ATTRIBUTES and "_idle_workers" in vars(self):  # __init__ sets it last
            raise ValueError(f"DataLoader: {name} cannot be changed; make a new DataLoader")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return length_of(self._steps())

    def __iter__(self) -> Iterator[Any]:
        # Drawn even if unused, so that the order of the batches does not depend on num_workers.
        seed = int(_C.randint(0, 2**62, (), generator=self.generator))

        may_gather = self.batch_sampler is not None and self.collate_fn is default_collate
        # Sending a batch between processes costs more than gathering it here.
        if may_gather and not (self.num_workers and self.worker_init_fn):
            gather = gatherer_of(self.dataset)
            if gather is not None:
                batches = map(gather, batch_indices(self.batch_sampler))
                return _Epoch(self, functools.partial(_next_of, batches))

        requests = itertools.repeat(None) if self._is_stream else iter(self._steps())
        if self.num_workers:
            return _Epoch(self, self._from_workers(requests, seed))
        fetcher = self._fetcher()
        fetcher.restart()
        return _Epoch(self, lambda: fetcher.fetch(_next_of(requests)))

    def _steps(self) -> Any:
        """An iterable with one element for each batch."""
        if self.batch_sampler is not None:
            return self.batch_sampler
        return self.dataset if self._is_stream else self.sampler

    def _fetcher(self) -> Fetcher:
        if self._is_stream:
            return StreamFetcher(self.dataset, self.collate_fn, self._steps())
        return IndexFetcher(self.dataset, self.collate_fn, batched=self.batch_sampler is not None)

    def _from_workers(self, requests: Iterator[Any], seed: int) -> Callable[[], Any]:
        # An epoch owns its workers until it ends, so two loops over one loader never mix.
        pool = self._idle_workers or WorkerPool(
            self._fetcher(),
            self.num_workers,
            seed,
            self.worker_init_fn,
            self.multiprocessing_context,
        )
        self._idle_workers = None
        pool.begin_epoch(requests, self.prefetch_factor or 2)

        def next_batch() -> Any:
            try:
                return pool.next_batch(self.timeout)
            except EndOfStream:
                if self.persistent_workers and pool.close.alive:
                    self._idle_workers = pool
                else:
                    pool.close()
                raise

        return next_batch


class _Epoch:
    """One pass over a loader. Unlike a generator, it can go on after a batch has failed."""

    def __init__(self, loader: DataLoader[Any], next_batch: Callable[[], Any]) -> None:
        self._loader = loader
        self._next_batch: Callable[[], Any] | None = next_batch

    def __iter__(self) -> "_Epoch":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        if self._next_batch is not None:
            try:
                return self._next_batch()
            except EndOfStream:
                self._next_batch = None
            except StopIteration as error:  # it would end the epoch early, without a word
                raise RuntimeError(
                    "DataLoader: the data set or collate_fn raised StopIteration"
                ) from error
        raise StopIteration


def _next_of(stream: Iterator[Any]) -> Any:
    for item in stream:
        return item
    raise EndOfStream
