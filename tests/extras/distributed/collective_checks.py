"""What each rank checks of the collectives."""

import math
import time

import numpy as np
import pytest

import tinygrad_like as tg
import tinygrad_like.distributed as dist
from extras.distributed.launching import run_checks
from tinygrad_like.distributed import ReduceOp, _world

FLOATS = (tg.float16, tg.bfloat16, tg.float32, tg.float64)
DTYPES = (*FLOATS, tg.bool, tg.uint8, tg.int8, tg.int16, tg.int32, tg.int64)


def values(rank, dtype):
    return tg.tensor([[0, rank, 2], [rank + 1, 3 - rank, 1]]).to(dtype)


def check_all_reduce_in_every_dtype(rank, size):
    ops = {ReduceOp.SUM: np.sum, ReduceOp.PRODUCT: np.prod, ReduceOp.MIN: np.min}
    ops |= {ReduceOp.MAX: np.max, ReduceOp.AVG: np.mean}
    for dtype in DTYPES:
        everyones = [values(r, dtype).tolist() for r in range(size)]
        for op, combine in ops.items():
            if op is not ReduceOp.AVG or dtype in FLOATS:
                tensor = values(rank, dtype)
                dist.all_reduce(tensor, op)
                assert tg.equal(tensor, tg.tensor(combine(everyones, axis=0)).to(dtype)), (
                    dtype,
                    op,
                )


def check_a_sum_of_narrow_integers_wraps(rank, size):
    for dtype in (tg.uint8, tg.int8, tg.int16):
        tensor = tg.full((1000,), tg.iinfo(dtype).max - 1, dtype=dtype)
        expected = tensor * size
        dist.all_reduce(tensor)
        assert tg.equal(tensor, expected), dtype


def check_a_nan_on_any_rank_reaches_all(rank, size):
    for op in ReduceOp:
        tensor = tg.ones(size + 1)
        tensor[rank] = math.nan
        dist.all_reduce(tensor, op)
        assert tensor.isnan().tolist() == [True] * size + [False]


def check_a_float16_average_does_not_overflow(rank, size):
    tensor = tg.tensor(60000.0, dtype=tg.float16)
    dist.all_reduce(tensor, ReduceOp.AVG)
    assert tensor.item() == 60000


def check_broadcast_and_all_gather_in_every_dtype(rank, size):
    for dtype in DTYPES:
        tensor = values(rank, dtype)
        gathered = [tg.empty_like(tensor) for _ in range(size)]
        dist.all_gather(gathered, tensor)
        assert all(tg.equal(found, values(r, dtype)) for r, found in enumerate(gathered))
        dist.broadcast(tensor, size - 1)
        assert tg.equal(tensor, values(size - 1, dtype))


def check_all_gather_of_different_lengths(rank, size):
    gathered = [tg.empty(r) for r in range(size)]
    dist.all_gather(gathered, tg.full((rank,), float(rank)))
    assert [part.tolist() for part in gathered] == [[r] * r for r in range(size)]


def check_views_and_empty_tensors(rank, size):
    base = tg.ones(3, 4)
    for view in (base[:, 1], base[2], base[0, 3], base[:0]):
        dist.all_reduce(view)
    assert base.tolist() == [[1, size, 1, size], [1, size, 1, 1], [size, size**2, size, size]]

    # Only some ranks hold theirs transposed.
    table = tg.arange(6).view(2, 3) + rank
    table = table.T.contiguous().T if rank % 2 else table
    dist.broadcast(table, 0)
    assert table.tolist() == [[0, 1, 2], [3, 4, 5]]


def check_cpu_memory_is_handed_over_without_a_copy(rank, size):
    array = np.ones(100_000, np.float32)
    tensor = tg.from_numpy(array)
    with tg.profile() as profile:
        dist.all_reduce(tensor)
        dist.broadcast(tensor, 0)
    assert not profile.events()
    assert (array == size).all()


def check_a_tensor_larger_than_one_message(rank, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_world, "_PIECE_BYTES", 4096)
        tensor = tg.arange(5000) + rank
        dist.broadcast(tensor, 0)
        dist.all_reduce(tensor)
    assert tg.equal(tensor, tg.arange(5000) * size)


def check_inside_jit(rank, size):
    @tg.jit
    def doubled_total(x):
        y = x + 1
        before = y * 1
        dist.all_reduce(y)
        return before, y * 2

    for step in range(3):
        before, total = doubled_total(tg.tensor([float(step)]))
        assert (before.item(), total.item()) == (step + 1, 2 * size * (step + 1))


def check_autograd_notices_the_write(rank, size):
    x = tg.ones(2, requires_grad=True)
    y = x.exp()
    dist.all_reduce(y)
    with pytest.raises(RuntimeError, match="in-place"):
        y.sum().backward()
    dist.all_reduce(x)
    assert x.tolist() == [size, size]


def check_barrier_waits_without_spinning(rank, size):
    dist.barrier()
    began, cpu_began = time.monotonic(), time.process_time()
    if rank == 0:
        time.sleep(1)
    dist.barrier()
    assert time.process_time() - cpu_began < 0.4
    # The clock is the host's, so the ranks can compare theirs.
    ended, began = time.monotonic(), tg.tensor(began, dtype=tg.float64)
    dist.broadcast(began, 0)
    assert ended >= began.item() + 1


def check_bad_arguments_leave_the_group_usable(rank, size):
    x = tg.ones(2)
    for error, words, call in [
        (TypeError, "must be a tensor", lambda: dist.all_reduce(1.5)),
        (TypeError, "must be a ReduceOp", lambda: dist.all_reduce(x, "sum")),
        (tg.DTypeError, "cannot average int64", lambda: dist.all_reduce(x.long(), ReduceOp.AVG)),
        (ValueError, "src must be a rank", lambda: dist.broadcast(x, size)),
        (ValueError, "separate tensors", lambda: dist.all_gather([x] * max(size, 2), x)),
        (tg.ShapeError, "place", lambda: dist.all_gather(list(tg.ones(size, 3)), x)),
        (ValueError, "called twice", dist.init_process_group),
        (ValueError, "only backend is 'mpi'", lambda: dist.init_process_group("nccl")),
        (TypeError, "timedelta", lambda: dist.init_process_group(timeout=5)),
    ]:
        with pytest.raises(error, match=words):
            call()
    dist.all_reduce(x)
    assert x.tolist() == [size, size]


def check_mismatched_calls_raise_on_all_ranks_and_change_nothing(rank, size):
    x = tg.ones(2)
    mismatches = [
        lambda: dist.all_reduce(x[:1] if rank else x),
        lambda: dist.all_reduce(x.int() if rank else x),
        lambda: dist.all_reduce(x, ReduceOp.MAX if rank else ReduceOp.SUM),
        lambda: dist.broadcast(x, rank),
        lambda: dist.barrier() if rank else dist.all_reduce(x),
    ]
    for call in mismatches if size > 1 else []:
        with pytest.raises(dist.DistError, match=r"same call:\n  rank 0: .*\n  rank 1"):
            call()
    dist.all_reduce(x)
    assert x.tolist() == [size, size]


def check_the_group_can_be_started_again(rank, size):
    dist.destroy_process_group()
    assert not dist.is_initialized()
    with pytest.raises(ValueError, match="there is no process group"):
        dist.get_rank()
    dist.init_process_group("mpi")
    assert (dist.get_rank(), dist.get_node_local_rank(), dist.get_world_size()) == (
        rank,
        rank,
        size,
    )
    dist.barrier()


def check_a_seed_gives_all_ranks_the_same_split(rank, size):
    tg.manual_seed(3)
    mine = tg.tensor(list(tg.utils.data.random_split(range(50), [20, 30])[0]))
    first = mine.clone()
    dist.broadcast(first, 0)
    assert tg.equal(mine, first)


if __name__ == "__main__":
    run_checks(globals())
