"""A DataLoader's worker processes: order, random streams, failures and clean-up."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like.utils.data import DataLoader, IterableDataset, TensorDataset, get_worker_info


class Computed:
    """A data set whose item i is function(i)."""

    def __init__(self, function, size=6):
        self.function = function
        self.size = size

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.size


def values(loader):
    return [batch.tolist() for batch in loader]


@pytest.fixture(autouse=True)
def no_worker_outlives_its_loader():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("workers", [1, 3, 9])
def test_the_batches_do_not_depend_on_the_workers(workers):
    def two_epochs(num_workers):
        tg.manual_seed(0)
        loader = DataLoader(
            Computed(lambda i: tg.full((2,), i), 15), 2, True, None, None, num_workers
        )
        return values(loader) + values(loader)

    assert two_epochs(workers) == two_epochs(0)


def test_workers_can_be_spawned():
    loader = DataLoader(list(range(3)), 2, num_workers=1, multiprocessing_context="spawn")
    assert values(loader) == [[0, 1], [2]]


def test_large_requests_and_batches_do_not_block_the_pipes():
    loader = DataLoader(range(600_000), 150_000, num_workers=1, collate_fn=tg.tensor)
    assert tg.equal(tg.cat(list(loader)), tg.arange(600_000))


def test_batches_are_made_ahead_of_time():
    made = multiprocessing.Semaphore(0)

    def make(index):
        made.release()
        return tg.zeros(500_000)

    batches = iter(DataLoader(Computed(make, 20), num_workers=2, prefetch_factor=3))
    assert all(made.acquire(timeout=30) for _ in range(6))
    assert not made.acquire(timeout=0.1)
    assert len(list(batches)) == 20


@pytest.mark.parametrize("persistent", [False, True])
def test_every_worker_epoch_and_library_has_its_own_random_stream(persistent):
    def draw(index):
        return [tg.rand((), dtype=tg.float64).item(), random.random(), np.random.rand()]

    def two_epochs(seed):
        tg.manual_seed(seed)
        loader = DataLoader(Computed(draw), None, num_workers=2, persistent_workers=persistent)
        return [number for _ in range(2) for item in loader for number in item]

    numbers = two_epochs(0)
    assert numbers == two_epochs(0)
    assert len({*numbers, *two_epochs(1)}) == 2 * len(numbers)


def test_worker_init_fn_runs_first_on_the_workers_own_copy():
    def mark(worker):
        info = get_worker_info()
        assert (info.id, info.num_workers, info.seed) == (worker, 2, tg.initial_seed())
        info.dataset.tensors[0].add_(10 + worker)

    dataset = TensorDataset(tg.zeros(4))
    loader = DataLoader(dataset, num_workers=2, worker_init_fn=mark)
    assert [batch.item() for (batch,) in loader] == [10, 11, 10, 11]
    assert not dataset.tensors[0].any()
    assert get_worker_info() is None


@pytest.mark.parametrize("persistent", [False, True])
def test_streams_of_unequal_length_are_read_to_their_ends(persistent):
    class Shards(IterableDataset):
        def __iter__(self):
            return iter([[0], [], [1, 2, 3, 4, 5]][get_worker_info().id])

    loader = DataLoader(Shards(), 2, num_workers=3, persistent_workers=persistent)
    assert values(loader) == values(loader) == [[0], [1, 2], [3, 4], [5]]


@pytest.mark.parametrize(("persistent", "processes"), [(False, 4), (True, 2)])
def test_persistent_workers_serve_the_next_epoch(persistent, processes):
    pids = Computed(lambda _: os.getpid())
    loader = DataLoader(pids, None, num_workers=2, persistent_workers=persistent)
    assert len({*loader, *loader}) == processes


def test_abandoned_and_nested_epochs_do_not_mix():
    loader = DataLoader(range(3), None, num_workers=2, persistent_workers=True)
    assert next(iter(loader)) == 0
    assert [(i, j) for i in loader for j in loader] == [(i, j) for i in range(3) for j in range(3)]


class NeedsTwoArguments(Exception):
    def __init__(self, first, second):
        super().__init__(first + second)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (lambda: KeyError("bad item"), KeyError),
        (lambda: NeedsTwoArguments("bad ", "item"), RuntimeError),
        (lambda: StopIteration("bad item"), RuntimeError),
    ],
)
def test_an_error_arrives_in_its_turn_and_the_epoch_goes_on(error, expected):
    def read_item(index):
        if index == 1:
            raise error()
        return index

    batches = iter(DataLoader(Computed(read_item), None, num_workers=2))
    assert next(batches) == 0
    with pytest.raises(expected) as failure:
        next(batches)
    (note,) = (failure.value.__cause__ or failure.value).__notes__
    assert all(words in note for words in ("worker 1", "read_item", "bad item"))
    assert list(batches) == [2, 3, 4, 5]


def test_a_failing_worker_init_fn_raises():
    with pytest.raises(ZeroDivisionError):
        list(DataLoader(range(4), num_workers=1, worker_init_fn=lambda worker: 1 / worker))


def test_a_batch_that_cannot_be_sent_raises():
    with pytest.raises(TypeError, match="pickle"):
        list(DataLoader(Computed(lambda _: (i for i in "ab")), None, num_workers=1))


@pytest.mark.parametrize(
    ("die", "code"), [(lambda: os.kill(os.getpid(), signal.SIGKILL), -9), (lambda: sys.exit(3), 3)]
)
def test_a_death_raises(die, code):
    batches = iter(DataLoader(Computed(lambda i: die() if i == 3 else i, 20), num_workers=2))
    with pytest.raises(RuntimeError, match=f"worker 1 died with exit code {code}"):
        list(batches)
    with pytest.raises(RuntimeError, match="stopped"):
        next(batches)


def test_a_death_in_the_middle_of_a_batch_raises():
    def make(index):
        if index == 1:
            time.sleep(0.1)  # meanwhile the start of batch 0 fills the pipe
            os._exit(5)
        return tg.zeros(2_000_000)

    before = set(multiprocessing.active_children())
    batches = iter(DataLoader(Computed(make), num_workers=1))
    for worker in set(multiprocessing.active_children()) - before:
        worker.join(30)
    with pytest.raises(RuntimeError, match="exit code 5"):
        next(batches)


def test_a_stuck_worker_times_out():
    with pytest.raises(RuntimeError, match="timed out"):
        list(DataLoader(Computed(lambda _: time.sleep(600)), num_workers=1, timeout=0.1))


STUCK_TRAINING = """
import os, time
from tinygrad_like.utils.data import DataLoader

def stall(items):
    os.write(1, b"working\\n")
    time.sleep(120)

list(DataLoader(range(9), num_workers=2, collate_fn=stall, multiprocessing_context="fork"))
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_the_training_process(stop):
    with subprocess.Popen(
        [sys.executable, "-c", STUCK_TRAINING],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as training:
        assert training.stdout.readline() == training.stdout.readline() == b"working\n"
        training.send_signal(stop)
        training.communicate(timeout=30)  # returns once no worker holds the output open
    assert training.returncode == -stop
