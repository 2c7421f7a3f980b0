"""DLPack both ways with PyTorch and JAX."""

import gc
import weakref

import jax
import numpy as np
import pytest
import torch

import tinygrad_like as tg
from ops.record import ALL

LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[1:, ::2],
    "expanded": lambda x: x[0].expand(2, 4),
    "0-d": lambda x: x[1, 2],
    "empty": lambda x: x[:0],
}


def numbers(library, dtype):
    return (library.arange(12).view(3, 4) % 5).to(getattr(library, dtype))


@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(("source", "target"), [(tg, torch), (torch, tg)], ids=["out", "in"])
def test_pytorch_shares_memory(source, target, layout, dtype):
    base = numbers(source, dtype)
    given = layout(base)
    taken = target.from_dlpack(given)
    assert taken.dtype == getattr(target, dtype)
    assert (tuple(taken.shape), taken.tolist()) == (tuple(given.shape), given.tolist())
    base.zero_()
    assert not taken.any()


@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize("layout", ["contiguous", "transposed", "0-d", "empty"])
def test_jax_both_ways(layout, dtype):
    ours = LAYOUTS[layout](numbers(tg, dtype))
    with jax.enable_x64():
        theirs = jax.dlpack.from_dlpack(ours)
        back = tg.from_dlpack(theirs)
        assert (theirs.dtype.name, theirs.tolist()) == (dtype, ours.tolist())
    assert back.dtype == ours.dtype
    assert tg.equal(back, ours)


def test_a_jax_array_is_never_written():
    array = jax.numpy.ones(64)
    tensor = tg.from_dlpack(array)
    assert tensor.data_ptr() == array.unsafe_buffer_pointer()
    with pytest.raises(RuntimeError, match="read-only"):
        tensor.add_(1)
    del array
    gc.collect()
    others = [jax.numpy.zeros(64) for _ in range(10)]
    assert tensor.sum() == 64 > sum(others).sum().item()


def test_pytorch_writes_are_seen_and_its_memory_is_kept():
    array = np.zeros(3)
    alive = weakref.ref(array)
    far = torch.from_dlpack(tg.from_dlpack(torch.from_numpy(array)))
    del array
    gc.collect()
    far.add_(1)
    assert alive().tolist() == [1, 1, 1]
    del far
    assert alive() is None


def test_pytorch_gets_a_copy_of_reversed_memory():
    assert torch.from_dlpack(tg.from_numpy(np.arange(3)[::-1])).tolist() == [2, 1, 0]


def test_no_gradient_is_cut_either_way():
    for source, target in ((tg, torch), (torch, tg)):
        with pytest.raises(BufferError, match="detach"):
            target.from_dlpack(source.ones(2, requires_grad=True))


def test_a_result_that_the_jit_has_queued():
    function = tg.jit(lambda x: torch.from_dlpack(x * 2 + 1).tolist())
    assert [function(tg.full((1,), float(i))) for i in range(3)] == [[1], [3], [5]]
