"""A sampler that deals a data set out to the ranks."""

from collections.abc import Iterator, Sized

from tinygrad_like import _C
from tinygrad_like._C import Generator, Tensor
from tinygrad_like._common._checks import require_count
from tinygrad_like.distributed import get_rank, get_world_size
from tinygrad_like.utils.data.sampler import Sampler


class DistributedSampler(Sampler[int]):
    """This rank's share of the indices. Call `set_epoch` before each epoch for a new order.

    All shares have the same length, so that the ranks take the same number of steps: the first
    indices are repeated to fill them or, with `drop_last`, the last are left out.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        name = "DistributedSampler"
        self.num_replicas = require_count(
            name, "num_replicas", get_world_size() if num_replicas is None else num_replicas
        )
        self.rank = require_count(name, "rank", get_rank() if rank is None else rank, least=0)
        if self.rank >= self.num_replicas:
            raise ValueError(f"{name}: rank must be below {self.num_replicas}, got {self.rank}")
        self.dataset = dataset
        self.shuffle = shuffle
        self.seed = seed
        self.drop_last = drop_last
        self.epoch = 0

    @property
    def num_samples(self) -> int:
        """How many indices each rank gets."""
        each, rest = divmod(len(self.dataset), self.num_replicas)
        return each + (rest > 0 and not self.drop_last)

    @property
    def total_size(self) -> int:
        """How many indices all ranks get together."""
        return self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """The order depends only on `seed + epoch`, so it is the same on every rank and run."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        indices: list[int] = self._as_tensor().tolist()
        return iter(indices)

    def __len__(self) -> int:
        return self.num_samples

    def _as_tensor(self) -> Tensor:
        count = len(self.dataset)
        places = (_C.arange(self.num_samples) * self.num_replicas + self.rank) % max(count, 1)
        if not self.shuffle:
            return places
        return _C.randperm(count, generator=Generator().manual_seed(self.seed + self.epoch))[places]
