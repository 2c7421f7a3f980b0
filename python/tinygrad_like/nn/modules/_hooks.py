"""The functions that run around a module's forward and backward passes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.autograd import Function

if TYPE_CHECKING:
    from tinygrad_like.nn.modules.module import Module

Hook: TypeAlias = Callable[..., Any]
Values: TypeAlias = tuple[Any, ...]


class RemovableHandle:
    """One registered hook. `remove()`, or leaving a `with` block, takes it off its module."""

    def __init__(
        self,
        siblings: list[RemovableHandle],
        hook: Hook,
        prepend: bool,
        with_kwargs: bool = False,
    ) -> None:
        if not callable(hook):
            raise TypeError(f"a hook must be callable, got {type(hook).__name__}")
        self.hook = hook
        self.with_kwargs = with_kwargs
        self._siblings = siblings
        siblings.insert(0 if prepend else len(siblings), self)

    def remove(self) -> None:
        if self in self._siblings:
            self._siblings.remove(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Hooks:
    """A module's hooks. Each list is copied before it is run, so a hook may remove itself."""

    def __init__(self) -> None:
        self.before_forward: list[RemovableHandle] = []
        self.after_forward: list[RemovableHandle] = []
        self.before_backward: list[RemovableHandle] = []
        self.after_backward: list[RemovableHandle] = []

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def call(self, module: Module, args: Values, kwargs: dict[str, Any]) -> Any:
        """Run `module.forward` between its hooks."""
        for handle in list(self.before_forward):
            if handle.with_kwargs:
                args, kwargs = handle.hook(module, args, kwargs) or (args, kwargs)
            elif (result := handle.hook(module, args)) is not None:
                args = result if isinstance(result, tuple) else (result,)

        watch = None
        if (self.before_backward or self.after_backward) and _C.is_grad_enabled():
            watch = _BackwardWatch(module, self)
            args = watch.inputs(args)

        output = module.forward(*args, **kwargs)
        for handle in list(self.after_forward):
            seen = (args, kwargs) if handle.with_kwargs else (args,)
            if (result := handle.hook(module, *seen, output)) is not None:
                output = result
        return output if watch is None else watch.outputs(output)


class _Tap(Function):
    """Copies tensors, and sends all their gradients through one callback."""

    @staticmethod
    def forward(ctx: Any, on_gradients: Callable[[Values], Values], *tensors: Tensor) -> Values:
        ctx.on_gradients = on_gradients
        return tuple(tensor.clone() for tensor in tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Values:
        return None, *ctx.on_gradients(gradients)


def _differentiable(values: Values) -> list[int]:
    return [
        i for i, value in enumerate(values) if isinstance(value, Tensor) and value.requires_grad
    ]


def _tap(values: Values, on_gradients: Callable[[Values], Values]) -> Values:
    """Return `values`, wired so that backpropagation passes their gradients through the callback.

    The callback gets one entry for each value: None where there is no gradient.
    """
    places, count = _differentiable(values), len(values)
    if not places:
        return values

    def on_tensor_gradients(gradients: Values) -> Values:
        by_place = dict(zip(places, gradients, strict=True))
        result = on_gradients(tuple(by_place.get(i) for i in range(count)))
        return tuple(result[i] for i in places)

    tensors = _Tap.apply(on_tensor_gradients, *(values[i] for i in places))
    tapped = dict(zip(places, tensors, strict=True))
    return tuple(tapped.get(i, value) for i, value in enumerate(values))


class _BackwardWatch:
    """Runs the backward hooks of one call: gradients reach its outputs first, then its inputs."""

    def __init__(self, module: Module, hooks: Hooks) -> None:
        self.module = module
        self.before = list(hooks.before_backward)
        self.after = list(hooks.after_backward)
        self.grad_output: Values | None = None

    def inputs(self, args: Values) -> Values:
        self.input_count = len(args)
        self.inputs_get_gradients = bool(_differentiable(args))
        return _tap(args, self._at_inputs)

    def outputs(self, output: Any) -> Any:
        if isinstance(output, Tensor):
            return _tap((output,), self._at_outputs)[0]
        if not isinstance(output, tuple):
            raise TypeError(
                f"{type(self.module).__name__}: backward hooks need forward to return a tensor "
                f"or a tuple, got {type(output).__name__}"
            )
        rebuild = getattr(output, "_make", tuple)  # A named tuple keeps its names.
        return rebuild(_tap(output, self._at_outputs))

    def _at_outputs(self, grad_output: Values) -> Values:
        self.grad_output = grad_output = self._run(self.before, grad_output)
        if not self.inputs_get_gradients:
            self._at_inputs((None,) * self.input_count)
        return grad_output

    def _at_inputs(self, grad_input: Values) -> Values:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is None:  # A second derivative can reach the inputs without the outputs.
            return grad_input
        return self._run(self.after, grad_input, grad_output)

    def _run(self, handles: list[RemovableHandle], gradients: Values, *context: Values) -> Values:
        for handle in handles:
            result = handle.hook(self.module, gradients, *context)
            if result is None:
                continue
            if not isinstance(result, (tuple, list)) or len(result) != len(gradients):
                raise RuntimeError(
                    f"{type(self.module).__name__}: a backward hook must return None "
                    f"or a tuple of {len(gradients)} gradients"
                )
            gradients = tuple(result)
        return gradients
