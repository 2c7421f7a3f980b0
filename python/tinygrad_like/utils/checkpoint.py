"""Trading time for memory: activations are dropped, and computed again for `backward()`."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common import _tree
from tinygrad_like.nn.modules.container import Sequential
from tinygrad_like.nn.modules.module import Module
from tinygrad_like.random import get_rng_state, set_rng_state

_DEVICE_TYPES = ("cpu", "cuda")


class _Settings:
    """What, besides its arguments, decides a function's values."""

    def __init__(self, function: Any) -> None:
        self.random_state = get_rng_state()
        self.precisions = [_C.get_autocast(kind) for kind in _DEVICE_TYPES]
        owner = getattr(function, "__self__", function)
        modules = owner.modules() if isinstance(owner, Module) else ()
        # By the backward pass, functional_call has put a module's own tensors back.
        self.modules = [
            (module, module.training, {**module._parameter_table}, {**module._buffer_table})
            for module in modules
        ]

    def restore(self) -> None:
        set_rng_state(self.random_state)
        for kind, dtype in zip(_DEVICE_TYPES, self.precisions, strict=True):
            _C.set_autocast(kind, dtype)
        for module, training, parameters, buffers in self.modules:
            module._parameter_table.update(parameters)
            module._buffer_table.update(buffers)
            vars(module).update(parameters | buffers, training=training)


def _stand_in(leaf: Any) -> Any:
    """The same values, outside the graph, but making the same ops record."""
    if not isinstance(leaf, Tensor):
        return leaf
    return leaf.detach().requires_grad_(leaf.requires_grad)


def checkpoint(
    function: Callable[..., Any], *args: Any, use_reentrant: bool | None = None, **kwargs: Any
) -> Any:
    """`function(*args, **kwargs)`, without keeping the values that it makes on the way.

    The backward pass runs it again, with the same random numbers, and without updating running
    statistics a second time. `use_reentrant` is a hint that cannot change a result.
    """
    if not _C.is_grad_enabled():
        return function(*args, **kwargs)
    then = _Settings(function)
    same_args, same_kwargs = _tree.map_leaves(_stand_in, (args, kwargs))
    tensors = [leaf for leaf in _tree.leaves((args, kwargs)) if isinstance(leaf, Tensor)]
    histories = [tensor.grad_fn for tensor in tensors]

    def again() -> None:
        now = _Settings(function)
        try:
            then.restore()
            function(*same_args, **same_kwargs)
            now.restore()  # Not in a `finally`, where Ctrl-C could cut it short.
        except BaseException:
            now.restore()
            raise

    result = _C.run_checkpointed(functools.partial(function, *args, **kwargs), again)
    if any(tensor.grad_fn != history for tensor, history in zip(tensors, histories, strict=True)):
        raise RuntimeError(
            "checkpoint: the function changed an argument in place; pass inplace=False to its "
            "first layer, or write to a clone()"
        )
    return result


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
) -> Any:
    """Runs layers in turn, as `segments` runs of which all but the last are checkpointed."""
    layers = list(functions)
    if not 1 <= segments <= len(layers):
        raise ValueError(
            f"checkpoint_sequential: segments must be from 1 to {len(layers)}, got {segments}"
        )

    def joined(part: list[Any]) -> Callable[[Any], Any]:
        if all(isinstance(layer, Module) for layer in part):
            return Sequential(*part)
        return lambda x: functools.reduce(lambda value, layer: layer(value), part, x)

    length = len(layers) // segments
    for first in range(0, length * (segments - 1), length):
        input = checkpoint(
            joined(layers[first : first + length]), input, use_reentrant=use_reentrant
        )
    return joined(layers[length * (segments - 1) :])(input)
