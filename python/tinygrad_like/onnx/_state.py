"""Leaves a model and the random streams as an export found them."""

import copy
import functools
import inspect
import pickle
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Generator, Tensor
from tinygrad_like._common._exporting import exporting
from tinygrad_like.nn.modules.module import Module
from tinygrad_like.onnx._errors import refusal


def _reachable(*roots: object) -> list[object]:
    found: dict[int, object] = {}
    waiting = [*roots]
    while waiting:
        item = waiting.pop()
        if id(item) in found:
            continue
        found[id(item)] = item
        if not isinstance(item, Module):
            waiting += _named_by(item)
    return [*found.values()]


def modules_behind(model: object) -> list[Module]:
    """The model itself, or those that a function such as `lambda x: net(x).softmax(1)` names."""
    return [item for item in _reachable(model) if isinstance(item, Module)]


def integers_behind(model: object) -> set[int]:
    """Those in the user's code and in the user's modules. A size may be compared with any."""
    roots = [model]
    for module in (module for root in modules_behind(model) for module in root.modules()):
        for owner in (module, *type(module).__mro__):
            if not owner.__module__.startswith(("tinygrad_like.", "builtins")):
                roots += vars(owner).values()
    return {abs(item) for item in _reachable(*roots) if type(item) is int}


def _named_by(item: Any) -> list[object]:
    if isinstance(item, functools.partial):
        return [item.func, *item.args, *item.keywords.values()]
    if isinstance(item, list | tuple | dict):
        members = item.values() if isinstance(item, dict) else item
        return [x for x in members if callable(x) or (type(x) is int and len(item) < 8)]
    if inspect.ismethod(item):
        return [item.__self__]
    if not inspect.isfunction(item):
        return [getattr(item, "__wrapped__", None)] if callable(item) else []
    names: list[str] = []
    codes = [item.__code__]
    named: list[object] = []
    for code in codes:  # Comprehensions and inner functions have code of their own.
        named += code.co_consts
        names += code.co_names
        codes += filter(inspect.iscode, code.co_consts)
    named += [*map(item.__globals__.get, names), *(item.__defaults__ or ())]
    for cell in item.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            named.append(cell.cell_contents)
    return named


def _refill(container: Any, saved: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(saved)


def _rebind(tensor: Tensor, saved: Tensor) -> None:
    if _C.place_of(tensor)[0].identity != _C.place_of(saved)[0].identity:
        tensor.data = saved


@contextmanager
def evaluating(models: Sequence[Module]) -> Iterator[None]:
    """Puts the models in eval mode, and afterwards gives each submodule its attributes back."""
    with ExitStack() as undo:
        undo.callback(exporting.reset, exporting.set(True))
        generators = [_C.default_generator]
        for module in (module for model in models for module in model.modules()):
            for value in (vars(module), *vars(module).values()):
                if type(value) in (dict, list, set):
                    undo.callback(_refill, value, copy.copy(value))
                elif isinstance(value, Generator):
                    generators.append(value)
        for generator in generators:
            undo.callback(generator.set_state, generator.get_state())
        for model in models:
            for tensor in (*model.parameters(), *model.buffers()):
                undo.callback(_rebind, tensor, tensor.detach())
            model.eval()
        yield


@contextmanager
def refusing_other_draws() -> Iterator[None]:
    """A draw that only steers an `if` might leave no mark on the few runs that are compared."""
    of_python, of_numpy = random.getstate(), np.random.get_state(legacy=False)
    yield
    now = np.random.get_state(legacy=False)
    if random.getstate() != of_python or pickle.dumps(now) != pickle.dumps(of_numpy):
        random.setstate(of_python)
        np.random.set_state(of_numpy)
        raise refusal(
            "the model draws from Python's or NumPy's random numbers, and the file would hold one "
            "draw for ever; use tg.rand(), or draw only when self.training"
        )
