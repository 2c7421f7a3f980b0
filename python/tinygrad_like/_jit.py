"""`tg.jit`: the Python runs on every call, its ops are queued, and only their plan is cached."""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, overload

from tinygrad_like import _C
from tinygrad_like.nn.modules.module import Module

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Model = TypeVar("Model", bound=Module)

# inspect's CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR, without the import's cost.
_RUNS_LATER = 0x20 | 0x80 | 0x200
_REPORTS = ("hits", "misses", "last_miss", "plan", "clear", "__wrapped__")


class JittedFunction(_C.Jit, Generic[Arguments, Result]):
    """A function under `tg.jit`. The native base class does the calling and binds methods."""

    if TYPE_CHECKING:

        def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result: ...
        @overload
        def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
        @overload
        def __get__(
            self, instance: object, owner: type | None = None, /
        ) -> JittedFunction[..., Result]: ...
        def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...

    def __repr__(self) -> str:
        return f"jit({self.__wrapped__!r})"

    def __reduce__(self) -> str | tuple[Any, ...]:
        # A decorator takes the function's name, so pickle could not find the bare function.
        name: str = vars(self).get("__qualname__", "")
        found: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (jit, (self.__wrapped__,))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        # A plain function is its own copy; a bound method moves to the copy of its object.
        function = copy.deepcopy(self.__wrapped__, memo)
        return self if function is self.__wrapped__ else jit(function)


class JittedModule:
    """Comes before a module's own class. An instance shares the `__dict__` of the original."""

    __slots__ = ()
    __call__: _C.Jit  # A slot of each instance: the original module under the jit.

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        # Methods that make another of their kind, such as slicing a Sequential, get a plain one.
        return cls.__bases__[1](*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        # Reached only when the usual lookup fails, so the module's own `hits` or `plan` wins.
        try:
            return getattr(self.__call__.__wrapped__, name)
        except AttributeError:
            if name not in _REPORTS:
                raise
        return getattr(self.__call__, name)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return jit, (self.__call__.__wrapped__,)

    def __copy__(self) -> Any:
        return jit(copy.copy(self.__call__.__wrapped__))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return jit(copy.deepcopy(self.__call__.__wrapped__, memo))

    def __del__(self) -> None:
        """The original's finalizer runs when the original goes, and only then."""


def _jit_module(module: Module) -> Module:
    if isinstance(module, JittedModule):
        return module
    kind = type(module)
    namespace = {"__slots__": ("__call__",), "__module__": kind.__module__, "__doc__": kind.__doc__}
    twin: Module = object.__new__(type(kind.__name__, (JittedModule, kind), namespace))
    object.__setattr__(twin, "__dict__", vars(module))
    object.__setattr__(twin, "__call__", _C.Jit(module))
    return twin


def _jit_function(function: Callable[Arguments, Result]) -> JittedFunction[Arguments, Result]:
    if isinstance(function, type):
        raise TypeError(f"jit: got the class {function.__name__}; wrap an instance or a method")
    if not callable(function):
        raise TypeError(f"jit: expected a function or a Module, got {type(function).__name__}")
    if getattr(getattr(function, "__code__", None), "co_flags", 0) & _RUNS_LATER:
        raise TypeError(
            f"jit: the body of {function.__name__} would run after its call has returned, as it "
            "is a generator or a coroutine; wrap a function that it calls instead"
        )
    jitted: JittedFunction[Arguments, Result] = JittedFunction(function)
    for name in functools.WRAPPER_ASSIGNMENTS:
        if hasattr(function, name):
            setattr(jitted, name, getattr(function, name))
    return jitted


# Pickles name this function, so it cannot move.
@overload
def jit(function: Model, /) -> Model: ...  # type: ignore[overload-overlap]
@overload
def jit(function: Callable[Arguments, Result], /) -> JittedFunction[Arguments, Result]: ...
@overload
def jit() -> Callable[[Callable[Arguments, Result]], JittedFunction[Arguments, Result]]: ...
def jit(function: Any = ..., /) -> Any:
    """Speed up a function, a method or a Module, with the same results up to float rounding.

    Its Python still runs on every call, so nothing in it is ever frozen. What comes back reports
    `hits`, `misses`, `last_miss` and `plan()`. A wrapped Module shares all its state with the
    original, which stays eager.
    """
    if function is ...:
        return jit
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(jit(function.__func__))
    return _jit_module(function) if isinstance(function, Module) else _jit_function(function)
