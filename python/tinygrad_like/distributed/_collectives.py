"""Operations that all ranks call together. They write in place and record no gradient."""

from __future__ import annotations

import enum
from collections.abc import Sequence

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like._common._checks import require_tensor
from tinygrad_like.autograd import no_grad
from tinygrad_like.distributed._group import world_for
from tinygrad_like.distributed._world import World


class ReduceOp(enum.Enum):
    """How `all_reduce` combines the ranks' values."""

    SUM = enum.auto()
    AVG = enum.auto()
    PRODUCT = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()


_ON_NUMBERS = {"SUM": "SUM", "AVG": "SUM", "PRODUCT": "PROD", "MIN": "MIN", "MAX": "MAX"}
_ON_BOOLS = {"SUM": "MAX", "PRODUCT": "MIN", "MIN": "MIN", "MAX": "MAX"}


@no_grad()
def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
    """Replaces `tensor`, on every rank, by the elementwise sum (or `op`) over the ranks."""
    world = world_for("all_reduce")
    require_tensor("all_reduce", "tensor", tensor)
    if not isinstance(op, ReduceOp):
        raise TypeError(f"all_reduce: op must be a ReduceOp such as ReduceOp.SUM, got {op!r}")
    if op is ReduceOp.AVG and not tensor.is_floating_point():
        raise DTypeError(
            f"all_reduce: cannot average {tensor.dtype.name}; convert it with .float()"
        )

    staged = _on_host(tensor, summed_as(tensor.dtype))
    # MPI's minimum and maximum may drop a NaN, and on some ranks only.
    compares_floats = op in (ReduceOp.MIN, ReduceOp.MAX) and tensor.is_floating_point()
    nans = staged.isnan().contiguous() if compares_floats else None
    with world.call(f"all_reduce({describe(tensor)}, {op.name})"):
        world.reduce(staged, (_ON_BOOLS if tensor.dtype == _C.bool else _ON_NUMBERS)[op.name])
        if nans is not None:
            world.reduce(nans, "MAX")
            staged.masked_fill_(nans, float("nan"))
    if op is ReduceOp.AVG:
        staged.div_(world.size)
    if staged is not tensor:
        tensor.copy_(staged)


@no_grad()
def broadcast(tensor: Tensor, src: int) -> None:
    """Replaces `tensor`, on every rank, by that of rank `src`."""
    world = world_for("broadcast")
    require_tensor("broadcast", "tensor", tensor)
    if src not in range(world.size):
        raise ValueError(f"broadcast: src must be a rank from 0 to {world.size - 1}, got {src!r}")
    with world.call(f"broadcast({describe(tensor)}, src={int(src)})"):
        _broadcast(world, tensor, int(src))


@no_grad()
def all_gather(tensor_list: Sequence[Tensor], tensor: Tensor) -> None:
    """Fills `tensor_list[r]`, on every rank, with the `tensor` of rank r. Shapes may differ."""
    world = world_for("all_gather")
    require_tensor("all_gather", "tensor", tensor)
    if not isinstance(tensor_list, (list, tuple)):
        raise TypeError(f"all_gather: expected a list to fill, got {type(tensor_list).__name__}")
    for place in tensor_list:
        require_tensor("all_gather", "each of tensor_list", place)
    if len(tensor_list) != world.size or len(set(map(id, tensor_list))) != world.size:
        raise ValueError(
            f"all_gather: the list must hold {world.size} separate tensors, one for each rank, as "
            "in [tg.empty_like(tensor) for _ in range(get_world_size())]"
        )
    mine = tensor_list[world.rank]
    if describe(mine) != describe(tensor):
        raise (ShapeError if mine.dtype == tensor.dtype else DTypeError)(
            f"all_gather: the tensor is {describe(tensor)}, but its place in the list is "
            f"{describe(mine)}"
        )
    with world.call(f"all_gather([{', '.join(map(describe, tensor_list))}])"):
        mine.copy_(tensor)
        for rank, place in enumerate(tensor_list):
            _broadcast(world, place, rank)


def barrier() -> None:
    """Waits until every rank has called it."""
    with world_for("barrier").call("barrier()"):
        pass  # The roll call is the barrier.


def describe(tensor: Tensor) -> str:
    """What must be the same on all ranks, as in "float32[2, 3]"."""
    return f"{tensor.dtype.name}{list(tensor.shape)}"


def summed_as(dtype: _C.dtype) -> _C.dtype:
    """MPI has no 16-bit floats, and their sums would overflow."""
    return _C.float32 if dtype in (_C.float16, _C.bfloat16) else dtype


def _broadcast(world: World, tensor: Tensor, source: int) -> None:
    staged = _on_host(tensor, tensor.dtype)
    world.broadcast(staged, source)
    if staged is not tensor and world.rank != source:
        tensor.copy_(staged)


def _on_host(tensor: Tensor, dtype: _C.dtype) -> Tensor:
    """The tensor itself if MPI can work in its memory, and otherwise a copy."""
    return tensor.to("cpu", dtype).contiguous()
