"""Running a function of one sample on many at once."""

from collections.abc import Callable
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor
from tinygrad_like._common import _tree
from tinygrad_like.func._gradients import named_like
from tinygrad_like.random import get_rng_state, set_rng_state


def chunk_bounds(total: int, chunk_size: int | None) -> list[tuple[int, int]]:
    """Where each chunk starts and ends. There is always at least one."""
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"chunk_size must be positive or None, got {chunk_size}")
    if chunk_size is None or total <= chunk_size:
        return [(0, total)]
    return [(first, min(first + chunk_size, total)) for first in range(0, total, chunk_size)]


def _samples_first(leaf: Any, dim: Any) -> Tensor:
    if not isinstance(dim, int):
        raise TypeError(f"vmap: in_dims must hold ints and None, got {dim!r}")
    if not isinstance(leaf, Tensor):
        raise ValueError(
            f"vmap: cannot map over an argument of type {type(leaf).__name__}; "
            "make it a tensor, or give it None in in_dims"
        )
    if not -leaf.ndim <= dim < leaf.ndim:
        raise ShapeError(f"vmap: an argument of shape {tuple(leaf.shape)} has no dim {dim}")
    return leaf.movedim(dim, 0) if dim else leaf


def _taken_out(leaf: Any, dim: Any, level: _C.Level) -> Any:
    if dim is None:
        if isinstance(leaf, Tensor) and level.number in [x.number for x in _C.batch_levels(leaf)]:
            raise ValueError("vmap: a result differs between samples, but its out_dims is None")
        return leaf
    if not isinstance(leaf, Tensor):
        raise ValueError(f"vmap: the function must return tensors, got {type(leaf).__name__}")
    samples = _C.take_result(leaf, level)
    return samples.movedim(0, dim) if dim else samples


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """A function that runs `func` on every slice along `in_dims`, in one pass.

    `in_dims` and `out_dims` are a dim, or a tree of them; None marks what all samples share, as
    keyword arguments are. `randomness` says whether samples draw the "same" or "different" random
    numbers. `chunk_size` limits how many samples are worked on at once.
    """

    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves = _tree.leaves(args)
        dims = _tree.leaves_like(args, in_dims, "vmap: in_dims does not match", spreads=True)
        stacks = {
            i: _samples_first(leaves[i], dim) for i, dim in enumerate(dims) if dim is not None
        }
        sizes = {len(stack) for stack in stacks.values()}
        if len(sizes) != 1:
            raise ShapeError(
                "vmap: needs at least one mapped argument, and the same number of samples in each; "
                f"got {[len(stack) for stack in stacks.values()]}"
            )
        bounds = chunk_bounds(sizes.pop(), chunk_size)
        random_state = get_rng_state() if len(bounds) > 1 and randomness == "same" else None
        chunks = []
        for first, last in bounds:
            if random_state is not None:
                set_rng_state(random_state)
            level = _C.new_level(last - first, randomness)
            try:
                _C.enter_vmap(level)
                for i, stack in stacks.items():
                    part = stack if len(bounds) == 1 else stack[first:last]
                    leaves[i] = _C.add_batch(part, level, True)
                result = func(*_tree.with_leaves(args, leaves), **kwargs)
            finally:
                _C.leave_vmap(level)
            lone = isinstance(result, Tensor) and isinstance(out_dims, tuple)
            form = (result,) if lone else result
            places = _tree.leaves_like(
                form, out_dims, "vmap: out_dims does not match", spreads=True
            )
            pairs = zip(_tree.leaves(result), places, strict=True)
            chunks.append([_taken_out(leaf, dim, level) for leaf, dim in pairs])
        if len(chunks) == 1:
            return _tree.with_leaves(result, chunks[0])
        joined = (
            parts[0] if dim is None else _C.cat(parts, dim)
            for dim, *parts in zip(places, *chunks, strict=True)
        )
        return _tree.with_leaves(result, joined)

    return named_like(func, mapped)
