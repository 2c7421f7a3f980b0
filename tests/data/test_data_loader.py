"""Data sets, samplers, collation and the DataLoader, within one process."""

import collections
import itertools

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like.utils import data
from tinygrad_like.utils.data import DataLoader, Subset, TensorDataset, default_collate


def numbers(n):
    return TensorDataset(tg.arange(n))


def epoch(loader):
    return [batch[0].tolist() for batch in loader]


def seeded(seed=0):
    return tg.Generator().manual_seed(seed)


class Count(data.IterableDataset):
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return ((i,) for i in range(self.n))

    def __len__(self):
        return self.n


@pytest.mark.parametrize("make", [numbers, Count, lambda n: [(i,) for i in range(n)]])
@pytest.mark.parametrize(
    ("n", "drop_last", "expected"),
    [
        (5, False, [[0, 1], [2, 3], [4]]),
        (5, True, [[0, 1], [2, 3]]),
        (4, False, [[0, 1], [2, 3]]),
        (1, True, []),
        (0, False, []),
    ],
)
def test_batches_and_their_count(make, n, drop_last, expected):
    loader = DataLoader(make(n), batch_size=2, drop_last=drop_last)
    assert epoch(loader) == epoch(loader) == expected
    assert len(loader) == len(iter(loader)) == len(expected)


def test_each_epoch_is_a_new_permutation_that_the_seed_decides():
    def two_epochs(seed):
        tg.manual_seed(seed)
        loader = DataLoader(numbers(50), 50, shuffle=True)
        return epoch(loader) + epoch(loader)

    first, second = two_epochs(0)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(50))
    assert [first, second] == two_epochs(0) != two_epochs(1)


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("options", [{}, {"replacement": True}, {"num_samples": 14}])
def test_a_gathered_set_is_shuffled_as_any_other(options, drop_last):
    def batches(dataset):
        sampler = data.RandomSampler(dataset, generator=seeded(), **options)
        return epoch(DataLoader(dataset, 4, sampler=sampler, drop_last=drop_last))

    assert batches(numbers(11)) == batches([(i,) for i in range(11)])


def test_a_sampler_subclass_gets_its_own_code_run():
    class Sorted(data.RandomSampler):
        def __iter__(self):
            return iter(sorted(super().__iter__()))

    assert epoch(DataLoader(numbers(9), 9, sampler=Sorted(range(9)))) == [list(range(9))]


def test_a_generator_spares_the_global_one():
    state = tg.get_rng_state()
    first, second = (epoch(DataLoader(numbers(20), 5, True, generator=seeded())) for _ in "12")
    assert first == second
    assert tg.equal(tg.get_rng_state(), state)


@pytest.mark.parametrize("kind", [list, tuple, np.array, tg.tensor])
def test_nested_subsets_are_batched_by_one_gather(kind, monkeypatch):
    subset = Subset(Subset(numbers(10), range(9, 0, -1)), kind([0, -1, 2, 2]))
    assert [item[0].item() for item in subset] == [9, 1, 7, 7]
    assert subset[[0, 1]][0].tolist() == [9, 1]
    monkeypatch.setattr(TensorDataset, "__getitem__", None)
    assert epoch(DataLoader(subset, 3)) == [[9, 1, 7], [7]]
    assert epoch(DataLoader(subset, 3, sampler=kind([1, 0]))) == [[1, 9]]
    assert epoch(DataLoader(subset, 4, num_workers=2)) == [[9, 1, 7, 7]]


def test_batches_are_copies_that_carry_gradients():
    rows = tg.ones(3, 2, requires_grad=True)
    (batch,) = next(iter(DataLoader(TensorDataset(rows), 2)))
    batch.mul_(5).sum().backward()
    assert rows.tolist() == [[1, 1]] * 3
    assert rows.grad.tolist() == [[5, 5], [5, 5], [0, 0]]


class Negated:
    def __getitem__(self, index):
        return (-super().__getitem__(index)[0],)


class NegatedTensors(Negated, TensorDataset):
    pass


class NegatedSubset(Negated, Subset):
    pass


class NegatedBatches(TensorDataset):
    def __getitems__(self, indices):
        return [(-self.tensors[0][i],) for i in indices]


@pytest.mark.parametrize(
    "dataset",
    [
        NegatedTensors(tg.arange(1, 3)),
        Subset(NegatedTensors(tg.arange(3)), [1, 2]),
        NegatedSubset(numbers(3), [1, 2]),
        Subset(NegatedBatches(tg.arange(3)), [1, 2]),
    ],
)
def test_a_subclass_gets_its_own_code_run(dataset):
    assert epoch(DataLoader(dataset, 2)) == [[-1, -2]]


def test_a_collate_fn_gets_the_items():
    assert list(DataLoader(numbers(5), 3, collate_fn=len)) == [3, 2]


def test_a_batch_sampler_and_no_batching():
    groups = [[3], [0, 2]]
    assert epoch(DataLoader(numbers(4), batch_sampler=groups)) == groups
    assert epoch(DataLoader(numbers(4), batch_size=None, sampler=groups)) == groups
    assert epoch(DataLoader([(np.arange(2), "name")], batch_size=None)) == [[0, 1]]


def test_bad_indices_are_refused():
    with pytest.raises(IndexError):
        epoch(DataLoader(Subset(numbers(3), [3])))
    with pytest.raises(TypeError, match="nonzero"):
        epoch(DataLoader(Subset(numbers(2), tg.tensor([True, False]))))


def test_a_failed_batch_raises_and_the_epoch_goes_on():
    class Faulty(list):
        def __getitem__(self, index):
            return next(iter([])) if index == 1 else index

    batches = iter(DataLoader(Faulty(range(3))))
    assert next(batches).tolist() == [0]
    with pytest.raises(RuntimeError, match="StopIteration"):
        next(batches)
    assert [batch.tolist() for batch in batches] == [[2]]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 2.0}, "batch_size"),
        ({"batch_size": True}, "batch_size"),
        ({"num_workers": -1}, "num_workers"),
        ({"num_workers": 1, "timeout": -1}, "timeout"),
        ({"num_workers": 1, "prefetch_factor": 0}, "prefetch_factor"),
        ({"prefetch_factor": 2}, "num_workers"),
        ({"persistent_workers": True}, "num_workers"),
        ({"timeout": 1}, "num_workers"),
        ({"shuffle": True, "sampler": [0]}, "shuffle"),
        ({"batch_sampler": [[0]], "batch_size": 2}, "batch_size"),
        ({"batch_size": None, "drop_last": True}, "drop_last"),
        ({"dataset": Count(3), "shuffle": True}, "IterableDataset"),
        ({"dataset": [], "shuffle": True}, "empty"),
    ],
)
def test_bad_options_are_named(options, named):
    with pytest.raises(ValueError, match=named):
        DataLoader(**{"dataset": numbers(3), **options})


def test_an_option_that_could_not_take_effect_cannot_be_set():
    with pytest.raises(ValueError, match="batch_size"):
        DataLoader(numbers(3)).batch_size = 2


def test_a_loader_subclass_may_set_options_before_init():
    class Pairs(DataLoader):
        def __init__(self, dataset):
            self.batch_size = 2
            super().__init__(dataset, self.batch_size)

    assert epoch(Pairs(numbers(3))) == [[0, 1], [2]]


def test_tensor_dataset_checks_its_tensors():
    with pytest.raises(tg.ShapeError, match=r"\(3, 2\), \(4,\)"):
        TensorDataset(tg.zeros(3, 2), tg.zeros(4))
    with pytest.raises(TypeError, match="ndarray"):
        TensorDataset(np.zeros(3))


def test_data_sets_join_with_plus():
    joined = numbers(2) + numbers(0) + numbers(3)
    assert epoch(DataLoader(joined, 5)) == [[0, 1, 0, 1, 2]]
    assert joined[-1][0] == 2
    with pytest.raises(IndexError, match="-6"):
        joined[-6]
    with pytest.raises(TypeError, match="ChainDataset"):
        numbers(2) + Count(2)
    streams = DataLoader(Count(2) + Count(1), 2)
    assert (len(streams), epoch(streams)) == (2, [[0, 1], [0]])


@pytest.mark.parametrize(
    ("lengths", "sizes"), [([7, 0, 4], [7, 0, 4]), ([0.5, 0.3, 0.2], [6, 3, 2]), ([1.0], [11])]
)
def test_random_split_shares_out_every_item_once(lengths, sizes):
    parts = data.random_split(numbers(11), lengths, seeded())
    assert [len(part) for part in parts] == sizes
    order = [item[0].item() for part in parts for item in part]
    assert order != sorted(order) == list(range(11))
    assert parts[0].indices == data.random_split(numbers(11), lengths, seeded())[0].indices


@pytest.mark.parametrize("lengths", [[5, 5], [12, -1], [0.5, 0.4], [1.5, -0.5], [5.5, 6.5], []])
def test_random_split_refuses_lengths_that_do_not_add_up(lengths):
    with pytest.raises(ValueError, match="11"):
        data.random_split(numbers(11), lengths)


def test_random_samplers():
    drawn = list(data.RandomSampler(range(4), num_samples=10))
    assert len(drawn) == 10
    assert sorted(drawn[:4]) == sorted(drawn[4:8]) == [0, 1, 2, 3]

    endless = data.RandomSampler(range(50), True, num_samples=10**12, generator=seeded())
    drawn = list(itertools.islice(endless, 5000))
    assert len(set(drawn[:50])) < 50
    assert set(drawn) == set(range(50))

    drawn = list(data.SubsetRandomSampler(range(10, 30), seeded()))
    assert drawn != sorted(drawn) == list(range(10, 30))


def test_weighted_sampler():
    counts = collections.Counter(data.WeightedRandomSampler([3, 0, 1], 4000, generator=seeded()))
    assert counts[1] == 0
    assert counts[0] == pytest.approx(3000, abs=120)
    assert sorted(data.WeightedRandomSampler([1, 0, 9], 2, replacement=False)) == [0, 2]


def test_collation_keeps_the_structure():
    Pair = collections.namedtuple("Pair", "flag weight")
    item = {"x": np.ones(2, np.float32), "pair": Pair(True, 0.1), "rest": (7, "name")}
    batch = default_collate([item, item])
    assert (batch["x"].shape, batch["x"].dtype) == ((2, 2), tg.float32)
    assert batch["pair"].flag.dtype == tg.bool
    assert batch["pair"].weight.tolist() == [0.1, 0.1]
    assert (batch["rest"][0].dtype, batch["rest"][1]) == (tg.int64, ("name", "name"))
    assert default_collate([1, 2.5]).tolist() == [1, 2.5]


@pytest.mark.parametrize(
    ("batch", "error", "words"),
    [
        ([tg.zeros(2), tg.zeros(3)], tg.ShapeError, r"\(2,\) and \(3,\)"),
        ([[1], [1, 2]], tg.ShapeError, "lengths"),
        ([{"a": 1}, {"a": 1, "b": 2}], tg.ShapeError, "keys"),
        ([None], TypeError, "NoneType"),
        ([np.array(["text"])], TypeError, "array of"),
        ([], ValueError, "empty"),
    ],
)
def test_what_cannot_be_collated_is_named(batch, error, words):
    with pytest.raises(error, match=words):
        default_collate(batch)
