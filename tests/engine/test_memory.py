"""Long graphs, huge tensors, leaks and the allocator's cache."""

import gc
import sys
import weakref

import numpy as np
import pytest

import tinygrad_like as tg
from engine.helpers import leaf
from engine.processes import run_python
from ops.harness import Run, for_each
from ops.sampling import Scale
from ops.table import OPS
from tinygrad_like import _C

MEGABYTE = 2**20


def live_bytes():
    return _C.memory_stats()["live"]


@pytest.fixture
def growth():
    """Tells how many more bytes are in use than at the start, with no help from the collector."""
    gc.collect()
    gc.disable()
    before = live_bytes()
    yield lambda: live_bytes() - before
    gc.enable()


@pytest.mark.parametrize(
    ("step", "count"),
    [
        ("y + 1", 10**6),
        ("y * one", 200_000),
        ("y[:]", 200_000),
        ("y.add_(1)", 200_000),
        ("y[:].add_(1)", 100_000),
    ],
)
def test_a_very_long_chain_needs_no_recursion(step, count):
    code = f"""
        import tinygrad_like as tg
        x, one = tg.zeros(1, requires_grad=True), tg.ones(1, requires_grad=True)
        for backward in (True, False):
            y = x * 1
            for _ in range({count}):
                y = {step}
            if backward:
                y.backward()
            del y
        print(x.grad.item())
    """
    assert run_python(code) == "1.0"


def test_summing_losses_after_backward_keeps_no_activations(growth):
    w, total, steps = tg.ones(64, 64, requires_grad=True), 0, 10_000
    batch = tg.ones(32, 64)
    for _ in range(steps):
        loss = ((batch * 1) @ w).tanh().mean()
        loss.backward()
        total += loss
    assert total.item() == steps
    assert growth() < 256 * steps  # one step's activations take 16,384 bytes


def test_a_graph_is_freed_without_the_cycle_collector(growth):
    x = tg.ones(MEGABYTE, requires_grad=True)
    y = x.exp().softmax(0).clone()
    y[:5].tanh_()
    y.retain_grad()
    (slope,) = tg.autograd.grad(y.sum(), x, create_graph=True)
    assert growth() > 12 * MEGABYTE
    del x, y, slope
    assert growth() == 0


def test_only_what_backward_needs_is_saved(growth):
    x = tg.ones(MEGABYTE, requires_grad=True)
    loss = (((x + 1) * 2 - 3).clone() / 4).sum()
    assert growth() < 5 * MEGABYTE and loss.requires_grad


def test_a_cycle_through_an_attribute_or_a_hook_is_collected():
    def cyclic():
        x, y = leaf([1]), leaf([1])
        x.me = x
        y.register_hook(lambda g: g * y)
        return weakref.ref(x), weakref.ref(y)

    references = cyclic()
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@for_each(OPS)
def test_no_op_leaks_tensors(op):
    run = Run(op, next(op.samples(Scale.SMALL, 1)), op.dtypes[0])
    before = live_bytes()
    run.everything()
    assert live_bytes() <= before


def test_calls_leak_no_python_objects():
    x, array = leaf([[1, 2], [3, 4]]), np.ones(2)

    def work():
        for _ in range(300):
            x.shape, x.tolist(), x.max(0), x[[0], ...], x.split(1), x + array, x.grad, x.device
            tg.from_numpy(array).numpy(), tg.tensor([[1.5, 1000]]), x.sum(dim=(0, 1)).backward()
            with pytest.raises(tg.ShapeError):
                x.view(3)
        gc.collect()
        return sys.getallocatedblocks(), sys.getrefcount(array), sys.getrefcount(x)

    (blocks, *counts), (later_blocks, *later_counts) = work(), work()
    assert later_blocks - blocks < 100 and later_counts == counts


def test_the_cache_is_reused_bounded_and_can_be_emptied():
    _C.empty_cache()
    addresses = {tg.ones(MEGABYTE).data_ptr() for _ in range(3)}
    assert len(addresses) == 1
    assert _C.memory_stats()["cached"] >= 4 * MEGABYTE
    limit = _C.memory_stats()["cache_limit"]
    blocks = [tg.empty(limit // 16 + i * MEGABYTE, dtype=tg.uint8) for i in range(24)]
    assert all(block.data_ptr() for block in blocks)  # makes sure that each has its memory
    del blocks
    stats = _C.memory_stats()
    assert stats["cached"] <= stats["cache_limit"]
    _C.empty_cache()
    assert _C.memory_stats()["cached"] < MEGABYTE


def test_more_than_two_to_the_31_elements():
    size = 2**31 + 64
    x = tg.ones(size, dtype=tg.uint8)
    x[-3] = 7
    assert x.numel() == len(x) == size and x.numpy()[size - 3] == 7
    assert x[tg.tensor([size - 3, 0])].tolist() == [7, 1]
    assert x.view(2, -1)[:, -3].tolist() == [1, 7]
    assert x.sum().item() == size + 6
    assert x.argmax().item() == size - 3


@pytest.mark.parametrize(
    "make",
    [
        lambda: tg.empty(2**45),
        lambda: tg.zeros(2**62),
        lambda: tg.ones(2**32, 2**32),
        lambda: tg.ones(2**70),
        lambda: tg.arange(2**50),
        lambda: tg.arange(0, 1e30),
        lambda: tg.eye(2**32),
        lambda: tg.randperm(2**45),
        lambda: tg.ones(1).expand(2**40, 2**40),
        lambda: tg.ones(1).expand(2**45) + 1,
        lambda: tg.ones(1).expand(2**45).tolist(),
        lambda: tg.ones(4).repeat(2**62),
        lambda: tg.ones(4).repeat_interleave(2**62),
        lambda: tg.ones(4).view(2**62 + 1, 4),
        lambda: tg.ones(2**23, 1) @ tg.ones(1, 2**23),
        lambda: tg.cat([tg.ones(1).expand(2**60)] * 16),
        lambda: _C.pad(tg.ones(1), [2**63 - 1] * 2),
        lambda: tg.bincount(tg.tensor([2**50])),
    ],
)
def test_a_size_that_overflows_or_exceeds_memory_raises(make):
    with pytest.raises((MemoryError, OverflowError, ValueError)):
        make()


@pytest.mark.parametrize("p", [1, 2, 3, float("inf")])
def test_pairwise_distances_save_no_differences(growth, p):
    points = tg.randn(200, 128, requires_grad=True)
    distances = tg.cdist(points, points, p=p)
    assert distances.requires_grad
    assert growth() < 2 * MEGABYTE  # the differences take 20 MB


def test_adding_a_result_to_its_own_input_leaks_nothing(growth):
    hidden = tg.ones(1000, requires_grad=True) * 1
    hidden += hidden.softmax(0)
    del hidden
    assert growth() == 0


def test_the_peak_counts_tensors_and_large_scratch_blocks():
    x = tg.arange(4 * MEGABYTE, dtype=tg.float64).sin()
    _C.reset_peak_memory()
    start = live_bytes()
    assert _C.memory_stats()["peak"] == start
    x.exp()
    assert _C.memory_stats()["peak"] == start + x.nbytes
    x.sort()  # the values, their positions, and room to sort them in
    assert _C.memory_stats()["peak"] > start + 2 * x.nbytes and live_bytes() == start


def test_a_chosen_allocation_fails_once():
    _C.fail_allocation(2)
    tg.ones(1)
    with pytest.raises(MemoryError, match="cannot allocate 12 bytes"):
        tg.ones(3)
    assert tg.ones(3).sum() == 3 and _C.fail_allocation(5) == 0
    assert _C.fail_allocation(0) == 5
