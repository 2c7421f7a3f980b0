"""Making one batch, in the training process or in a worker."""

from collections.abc import Callable, Iterable
from typing import Any

from tinygrad_like.utils.data.dataset import items_at


class EndOfStream(Exception):
    """An iterable data set has no more items."""


class IndexFetcher:
    """Reads the items that a sampler chose, and collates them."""

    def __init__(self, dataset: Any, collate_fn: Callable[[Any], Any], batched: bool) -> None:
        self.dataset = dataset
        self.collate_fn = collate_fn
        self.batched = batched

    def restart(self) -> None:
        """Begin an epoch. Reading by index keeps no position, so there is nothing to rewind."""

    def fetch(self, request: Any) -> Any:
        items = items_at(self.dataset, request) if self.batched else self.dataset[request]
        return self.collate_fn(items)


class StreamFetcher:
    """Collates whatever comes next in a stream of items, or of lists of them."""

    def __init__(
        self, dataset: Any, collate_fn: Callable[[Any], Any], stream: Iterable[Any]
    ) -> None:
        self.dataset = dataset
        self.collate_fn = collate_fn
        self.stream = stream

    def restart(self) -> None:
        """Begin an epoch."""
        self.position = iter(self.stream)

    def fetch(self, request: None) -> Any:
        try:
            items = next(self.position)
        except StopIteration:
            raise EndOfStream from None
        return self.collate_fn(items)


Fetcher = IndexFetcher | StreamFetcher
