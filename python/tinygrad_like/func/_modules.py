"""Modules as functions of their parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.nn.modules.module import Module

Values = Mapping[str, Tensor]


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Values | Sequence[Values],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Calls `module` with these tensors in place of its parameters and buffers of the same names.

    With `tie_weights`, a value for one of several tied names stands for them all. With `strict`,
    every parameter and buffer needs a value. An unknown name always raises.
    """
    given = _merged(parameter_and_buffer_dicts)
    # Each place is an owner, its table of parameters or of buffers, and a name in that.
    places = {
        f"{prefix}.{name}" if prefix else name: (owner, table, name)
        for prefix, owner in module.named_modules(remove_duplicate=False)
        for table in (owner._parameter_table, owner._buffer_table)
        for name in table
    }
    if unknown := [name for name in given if name not in places]:
        raise RuntimeError(f"functional_call: the module has no parameter or buffer {unknown}")
    before = {path: table[name] for path, (_, table, name) in places.items()}
    if tie_weights:
        given = _with_ties(given, before)
    if strict and (
        absent := [k for k, old in before.items() if old is not None and k not in given]
    ):
        raise RuntimeError(f"functional_call: strict=True, but there is no value for {absent}")

    def put(values: Values) -> None:
        for path in given:
            owner, table, name = places[path]
            table[name] = vars(owner)[name] = values[path]

    try:
        put(given)
        result = module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
        put(before)  # Not in a `finally`, where Ctrl-C could cut it short.
    except BaseException:
        put(before)
        raise
    return result


def _merged(dicts: Values | Sequence[Values]) -> dict[str, Tensor]:
    merged: dict[str, Tensor] = {}
    for values in [dicts] if isinstance(dicts, Mapping) else dicts:
        for name, value in values.items():
            if name in merged:
                raise ValueError(f"functional_call: {name!r} is given twice")
            if not isinstance(value, Tensor):
                raise TypeError(
                    f"functional_call: {name!r} must be a tensor, got {type(value).__name__}"
                )
            merged[name] = value
    return merged


def _with_ties(given: dict[str, Tensor], before: dict[str, Any]) -> dict[str, Tensor]:
    first_names: dict[int, str] = {}
    for name, value in given.items():
        if before[name] is None:
            continue
        twin = first_names.setdefault(id(before[name]), name)
        if given[twin] is not value:
            raise ValueError(
                f"functional_call: {twin!r} and {name!r} are tied, but got different tensors; "
                "give one of them, or pass tie_weights=False"
            )
    tied = {k: given[first_names[id(old)]] for k, old in before.items() if id(old) in first_names}
    return given | tied


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like models, each stacked along a new dim for `vmap`."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state: needs models of one class, all in the same mode")

    def stacked(tables: list[dict[str, Any]]) -> dict[str, Tensor]:
        if any(table.keys() != tables[0].keys() for table in tables):
            raise RuntimeError("stack_module_state: the models' members have different names")
        return {
            name: _C.stack([table[name].detach() for table in tables]).requires_grad_(
                first.requires_grad
            )
            for name, first in tables[0].items()
        }

    return (
        stacked([dict(model.named_parameters()) for model in models]),
        stacked([dict(model.named_buffers()) for model in models]),
    )
