"""Reaching the values of tensors that vmap has batched."""

from collections.abc import Callable, Iterable
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common import _tree


def levels_of(values: Iterable[Any]) -> list[_C.Level]:
    """The levels at which any of these is batched, innermost first."""
    found = {x.number: x for v in values if isinstance(v, Tensor) for x in _C.batch_levels(v)}
    return [found[number] for number in sorted(found, reverse=True)]


def over_batches(function: Callable[..., Any], *tensors: Tensor) -> Any:
    """Calls `function` on plain, detached tensors with one more leading axis for each vmap.

    Its result, None or tensors with the same leading axes, comes back batched.
    """
    plain = [tensor.detach() for tensor in tensors]
    if not any(map(_C.batch_levels, plain)):
        return function(*plain)
    level = levels_of(plain)[0]
    result = over_batches(function, *(_C.remove_batch(tensor, level) for tensor in plain))
    return _tree.map_leaves(lambda x: x if x is None else _C.add_batch(x, level), result)


def by_rule(rule: Callable[..., Any], level: _C.Level, arguments: tuple[Any, ...]) -> Any:
    """Calls a Function's `vmap(info, in_dims, *arguments)`, which returns `(result, out_dims)`."""
    dims = tuple(
        0 if level.number in [x.number for x in levels_of([v])] else None for v in arguments
    )
    pairs = zip(arguments, dims, strict=True)
    result, out_dims = rule(
        level, dims, *(v if dim is None else _C.remove_batch(v, level) for v, dim in pairs)
    )
    places = iter(_tree.leaves_like(result, out_dims, "vmap: out_dims do not match", spreads=True))

    def batched(leaf: Any) -> Any:
        dim = next(places)
        return leaf if dim is None else _C.add_batch(leaf.movedim(dim, 0), level)

    return _tree.map_leaves(batched, result)
