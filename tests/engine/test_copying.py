"""What `copy.copy` and `copy.deepcopy` share, and what they bring along."""

import copy
import itertools

import numpy as np
import pytest

import tinygrad_like as tg
from engine.helpers import leaf
from tinygrad_like import _C, nn

VIEWS = {
    "whole": lambda x: x,
    "detached": lambda x: x.detach(),
    "rows": lambda x: x[1:],
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1],
    "stepped": lambda x: x[:, ::2],
    "0-d": lambda x: x[1, 2],
    "expanded": lambda x: x[1].expand(3, 4),
    "empty": lambda x: x[:0],
    "bytes": lambda x: x.view(tg.uint8)[1, 3:],
}


@pytest.mark.parametrize(
    "make", [tg.tensor, lambda a: tg.from_numpy(a[::-1])], ids=["own", "borrowed"]
)
def test_deep_copies_of_views_follow_their_base_in_any_order(make):
    for first, second in itertools.product(VIEWS.values(), repeat=2):
        x = make(np.arange(12, dtype=np.float32).reshape(3, 4))
        before = x.clone()
        a, b, base = copy.deepcopy((first(x), second(x), x))
        base += 1
        assert tg.equal(x, before)
        x += 1
        assert tg.equal(a, first(x)) and tg.equal(b, second(x))


def test_a_lone_view_is_copied_without_the_rest_of_its_storage():
    row = copy.deepcopy(tg.zeros(1000, 4)[3])
    assert _C.storage_bytes(row).nbytes == row.nbytes


def test_deep_copies_share_under_jit_and_vmap():
    def function(x):
        y = x * 2
        tail, whole = copy.deepcopy((y[1:], y))
        whole += 1
        return tail + y[1:]

    x = tg.arange(9.0).view(3, 3)
    for run in (function, *[tg.jit(function)] * 2):
        assert tg.equal(run(x), x[1:] * 4 + 1)
    assert tg.equal(tg.vmap(function, 1)(x), x.T[:, 1:] * 4 + 1)


def test_a_module_and_its_optimizer_keep_their_flat_buffers():
    model = nn.Module()
    model.register_buffer("flat", tg.zeros(4))
    model.a, model.b = nn.Parameter(model.flat[:2]), nn.Parameter(model.flat[2:])
    optimizer = tg.optim.SGD(model.parameters(), lr=1, momentum=0.5)
    momenta = tg.zeros(4)
    for parameter, part in zip(model.parameters(), momenta.chunk(2), strict=True):
        optimizer.state[parameter]["momentum_buffer"] = part
    twin, its_optimizer, its_momenta = copy.deepcopy((model, optimizer, momenta))
    (twin.a.sum() + 2 * twin.b.sum()).backward()
    its_optimizer.step()
    assert twin.flat.tolist() == (-its_momenta).tolist() == [-1, -1, -2, -2]
    assert not model.flat.any() and not momenta.any()


def test_a_deep_copy_brings_the_gradient_of_a_tensor_but_not_of_a_parameter():
    x, w = leaf([1, 2]), nn.Parameter(tg.ones(2))
    (x * w).sum().backward()
    twin, its_grad, other_w = copy.deepcopy((x, x.grad, w))
    assert twin.grad is its_grad and its_grad.tolist() == [1, 1]
    assert its_grad.data_ptr() != x.grad.data_ptr()
    assert other_w.grad is None


def test_a_shallow_copy_is_a_new_leaf_on_the_same_memory():
    w = nn.Parameter(tg.zeros(2))
    w.notes = []
    twin = copy.copy(w)
    twin.data += 1
    twin.sum().backward()
    assert type(twin) is nn.Parameter and twin.notes is w.notes
    assert w.tolist() == [1, 1] and w.grad is None


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_never_cuts_a_graph(duplicate):
    with pytest.raises(RuntimeError, match="detach"):
        duplicate(leaf([1]) * 2)
