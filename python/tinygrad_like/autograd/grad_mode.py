"""Switching the recording of ops on and off, for one thread."""

import functools
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast

from tinygrad_like import _C

Decorated = TypeVar("Decorated", bound=Callable[..., Any])
_GENERATOR_FLAG = 0x20  # inspect.CO_GENERATOR, without the import's cost.


class _GradMode(_C.Mode):
    """A context manager, and a decorator with or without parentheses."""

    _exchange = staticmethod(_C.switch_grad_mode)

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        if arguments and callable(arguments[0]):
            return cast(Self, cls()(arguments[0]))
        return super().__new__(cls)

    def __call__(self, function: Decorated) -> Decorated:
        def call(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        def generate(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while its caller does.
            generator = function(*arguments, **keywords)
            resume, received = generator.send, None
            while True:
                try:
                    with self:
                        item = resume(received)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, received = generator.send, (yield item)
                except BaseException as error:
                    resume, received = generator.throw, error

        flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
        wrapper = generate if flags & _GENERATOR_FLAG else call
        return cast(Decorated, functools.wraps(function)(wrapper))


class no_grad(_GradMode):
    """Records no ops: results require no gradient, and parameters may be changed in place."""

    _arguments = (False,)


class enable_grad(_GradMode):
    """Records ops, also inside `no_grad`."""

    _arguments = (True,)


class inference_mode(_GradMode):
    """PyTorch's other name for `no_grad`."""

    def __init__(self, mode: bool = True) -> None:
        self._arguments = (not mode,)


class set_grad_enabled(_GradMode, _C.ImmediateMode):
    """Sets the mode at once; as a context manager or a decorator, only for that scope."""

    def __new__(cls, mode: bool) -> Self:
        self = super().__new__(cls)
        self._arguments = (mode,)
        return self

    def __call__(self, function: Decorated) -> Decorated:
        with self:  # Leaving it undoes the switch that making it made.
            return super().__call__(function)
