"""Switching the recording of ops on and off, for one thread."""

import functools
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast

from tinygrad_like import _C

Decorated = TypeVar("Decorated", bound=Callable[..., Any])
_GENERATOR_FLAG = 0x20  # inspect.CO_GENERATOR, without the import's cost.


class _GradMode:
    """A context manager, and a decorator with or without parentheses."""

    enabled: bool
    _before: tuple[bool, ...] = ()

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        if arguments and callable(arguments[0]):
            return cast(Self, cls()(arguments[0]))
        return object.__new__(cls)

    def __enter__(self) -> None:
        self._before += (_C.set_grad_enabled(self.enabled),)

    def __exit__(self, *exception: object) -> None:
        _C.set_grad_enabled(self._before[-1])
        self._before = self._before[:-1]

    def __call__(self, function: Decorated) -> Decorated:
        def call(*arguments: Any, **keywords: Any) -> Any:
            return self._run(function, *arguments, **keywords)

        def generate(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while its caller does.
            generator = function(*arguments, **keywords)
            resume, received = generator.send, None
            while True:
                try:
                    item = self._run(resume, received)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, received = generator.send, (yield item)
                except BaseException as error:
                    resume, received = generator.throw, error

        flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
        wrapper = generate if flags & _GENERATOR_FLAG else call
        return cast(Decorated, functools.wraps(function)(wrapper))

    def _run(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        # Unlike a `with` block, this has no moment at which Ctrl-C could strand the mode.
        before = _C.is_grad_enabled()
        try:
            _C.set_grad_enabled(self.enabled)
            return function(*arguments, **keywords)
        finally:
            _C.set_grad_enabled(before)


class no_grad(_GradMode):
    """Records no ops: results require no gradient, and parameters may be changed in place."""

    enabled = False


class enable_grad(_GradMode):
    """Records ops, also inside `no_grad`."""

    enabled = True


class inference_mode(_GradMode):
    """PyTorch's other name for `no_grad`."""

    def __init__(self, mode: bool = True) -> None:
        self.enabled = not mode


class set_grad_enabled(_GradMode):
    """Sets the mode at once; as a context manager or a decorator, only for that scope."""

    def __init__(self, mode: bool) -> None:
        self.enabled = mode
        self._outside = _C.set_grad_enabled(mode)

    def __enter__(self) -> None:
        _C.set_grad_enabled(self._outside)
        super().__enter__()

    def __call__(self, function: Decorated) -> Decorated:
        _C.set_grad_enabled(self._outside)
        return super().__call__(function)
