"""How a module keeps its parameters, buffers and children.

A member lives in two places: in the module's `__dict__`, so that `self.weight` is the fastest
lookup that Python has, and in the table of its kind, which gives the order. Every write goes
through `Members`, which keeps the two alike.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tinygrad_like._common._atomic import Call
    from tinygrad_like.nn.modules.module import Module


class Members(MutableMapping[str, Any]):
    """One of a module's tables, as a dict whose entries are also the module's attributes."""

    def __init__(self, module: Module, table: dict[str, Any], kind: type) -> None:
        self._module = module
        self._table = table
        self._kind = kind

    def __getitem__(self, name: str) -> Any:
        return self._table[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._check(name, value)
        if name not in self._table and name in vars(self._module):
            delattr(self._module, name)  # It was a plain attribute, or a member of another kind.
        self._table[name] = vars(self._module)[name] = value

    def __delitem__(self, name: str) -> None:
        del self._table[name], vars(self._module)[name]
        self._module._unsaved_buffers.discard(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return repr(self._table)

    def register(self, name: str, value: Any) -> None:
        """Like assignment, but never takes the place of another kind of attribute."""
        if isinstance(name, str) and name not in self._table and hasattr(self._module, name):
            raise KeyError(f"{type(self._module).__name__} already has an attribute {name!r}")
        self[name] = value

    def replacement(self, name: str, value: Any) -> list[Call]:
        """The calls that give an existing member a new value, for `call_as_one`."""
        return [(operator.setitem, d, name, value) for d in (self._table, vars(self._module))]

    def _check(self, name: str, value: Any) -> None:
        owner, kind = type(self._module).__name__, self._kind.__name__
        if not isinstance(name, str):
            raise TypeError(f"{owner}: a name must be a string, got {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f"{owner}: a name cannot be empty or hold a dot, got {name!r}")
        if value is not None and not isinstance(value, self._kind):
            raise TypeError(
                f"{owner}: {name!r} must be a {kind} or None, got {type(value).__name__}"
            )
