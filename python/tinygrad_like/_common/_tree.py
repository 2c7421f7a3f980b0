"""Nested lists, tuples and dicts. Anything else in them is a leaf."""

from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

from tinygrad_like._C import Tensor

_DICTS = (dict, OrderedDict)


def _is_sequence(tree: Any) -> bool:
    return type(tree) in (list, tuple) or (isinstance(tree, tuple) and hasattr(tree, "_make"))


def is_leaf(tree: Any) -> bool:
    return type(tree) is Tensor or (type(tree) not in _DICTS and not _is_sequence(tree))


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """A tree of the same form, with `function` applied to each leaf in order."""
    kind = type(tree)
    if kind is Tensor:  # The usual leaf. Small transforms spend much of their time here.
        return function(tree)
    if kind is tuple or kind is list:
        return kind([function(x) if type(x) is Tensor else map_leaves(function, x) for x in tree])
    if kind in _DICTS:
        return kind({key: map_leaves(function, value) for key, value in tree.items()})
    return kind._make(map_leaves(function, list(tree))) if _is_sequence(tree) else function(tree)


def leaves(tree: Any) -> list[Any]:
    if type(tree) is Tensor:
        return [tree]
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def with_leaves(tree: Any, new: Iterable[Any]) -> Any:
    """A tree of the same form with other leaves."""
    supply = iter(new)
    return map_leaves(lambda _: next(supply), tree)


def leaves_like(model: Any, tree: Any, complaint: str, *, spreads: bool = False) -> list[Any]:
    """The leaves of `tree`, one for each of `model`'s. Dicts are matched by key.

    With `spreads`, a leaf of `tree` stands for all those of `model` at its place.
    """
    if is_leaf(tree) and (spreads or is_leaf(model)):
        return [tree] * len(leaves(model))
    pairs: Iterable[tuple[Any, Any]]
    if type(model) in _DICTS and type(tree) in _DICTS and model.keys() == tree.keys():
        pairs = ((value, tree[key]) for key, value in model.items())
    elif _is_sequence(model) and _is_sequence(tree) and len(model) == len(tree):
        pairs = zip(model, tree, strict=True)
    else:
        raise ValueError(f"{complaint}: expected the form {_sketch(model)}, got {_sketch(tree)}")
    return [leaf for a, b in pairs for leaf in leaves_like(a, b, complaint, spreads=spreads)]


def _sketch(tree: Any) -> str:
    return repr(map_leaves(lambda _: ..., tree)).replace("Ellipsis", "*")
