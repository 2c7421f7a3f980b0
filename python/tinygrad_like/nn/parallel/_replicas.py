"""Keeping the ranks' copies of a model alike. Tensors travel in buckets, as few large messages."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.autograd import no_grad
from tinygrad_like.distributed._collectives import describe, summed_as
from tinygrad_like.distributed._world import DistError, World, by_rank
from tinygrad_like.nn.modules.module import Module


def require_same_model(world: World, module: Module, with_buffers: bool) -> None:
    """Raises on every rank unless all have the parameters and buffers that rank 0 has."""
    mine = list(_inventory(module, with_buffers))
    with world.call("DistributedDataParallel(), comparing the models"):
        pairs = itertools.zip_longest(mine, _lines_of_rank_0(world, mine), fillvalue="nothing more")
        differences = (f"has {ours} where rank 0 has {its}" for ours, its in pairs if ours != its)
        report = by_rank(world.gather_texts(next(differences, "")))
    if report:
        raise DistError(f"DistributedDataParallel: the ranks built different models:{report}")


@no_grad()
def copy_from_rank_0(world: World, tensors: Iterable[Tensor], bucket_bytes: float) -> None:
    """Gives every rank's tensors the values of rank 0's."""
    for bucket in _buckets(tensors, bucket_bytes):
        flat = _flattened(bucket).cpu()
        world.broadcast(flat, 0)
        if world.rank == 0:
            continue
        for tensor, value in zip(bucket, _unflattened(flat, bucket), strict=True):
            # A constant such as a mask stays unwritten: a later backward pass may still need it.
            if not _C.equal(tensor, value):
                tensor.copy_(value)


def on_any_rank(world: World, flags: Sequence[bool]) -> list[bool]:
    """For each flag, whether some rank has it set."""
    combined = _C.tensor(flags, dtype=_C.bool)
    world.reduce(combined, "MAX")
    return list(combined.tolist())


@no_grad()
def average_gradients(world: World, parameters: Iterable[Tensor], bucket_bytes: float) -> None:
    """A missing gradient counts as zeros."""
    for bucket in _buckets(parameters, bucket_bytes):
        dtype = bucket[0].dtype
        gradients = [_C.zeros_like(p) if p.grad is None else p.grad for p in bucket]
        flat = _flattened(gradients).to("cpu", summed_as(dtype))
        world.reduce(flat, "SUM")
        for parameter, total in zip(bucket, _unflattened(flat, bucket), strict=True):
            parameter.grad = (total / world.size).to(dtype)


def _buckets(tensors: Iterable[Tensor], limit: float) -> list[list[Tensor]]:
    """Groups of one dtype, each of at most `limit` bytes or of a single tensor."""
    buckets: list[list[Tensor]] = []
    filling: dict[_C.dtype, tuple[list[Tensor], float]] = {}
    for tensor in tensors:
        bucket, room = filling.get(tensor.dtype, ([], -1))
        if tensor.nbytes > room:
            bucket, room = [], limit
            buckets.append(bucket)
        bucket.append(tensor)
        filling[tensor.dtype] = bucket, room - tensor.nbytes
    return buckets


def _flattened(tensors: list[Tensor]) -> Tensor:
    device = tensors[0].device
    return _C.cat([tensor.to(device).reshape(-1) for tensor in tensors])


def _unflattened(flat: Tensor, like: list[Tensor]) -> list[Tensor]:
    pieces = flat.to(like[0].device).split([tensor.numel() for tensor in like])
    return [piece.view(t.shape).to(t.device) for piece, t in zip(pieces, like, strict=True)]


def _inventory(module: Module, with_buffers: bool) -> Iterator[str]:
    first_names: dict[int, str] = {}
    for name, parameter in module.named_parameters(remove_duplicate=False):
        first_name = first_names.setdefault(id(parameter), name)
        tie = f", tied to {first_name!r}" if first_name != name else ""
        frozen = "" if parameter.requires_grad else ", frozen"
        yield f"parameter {name!r} ({describe(parameter)}{tie}{frozen})"
    if with_buffers:
        yield from (f"buffer {name!r} ({describe(b)})" for name, b in module.named_buffers())


def _lines_of_rank_0(world: World, lines: list[str]) -> list[str]:
    text = _C.tensor(list("\n".join(lines).encode()), dtype=_C.uint8)
    length = _C.tensor(len(text))
    world.broadcast(length, 0)
    if world.rank != 0:
        text = _C.empty(int(length), dtype=_C.uint8)
    world.broadcast(text, 0)
    return bytes(text.tolist()).decode().splitlines()
