"""Asking for gradients."""

from collections.abc import Iterable
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor

Seeds = Tensor | Iterable[Tensor | None] | None


def as_tuple(values: Any) -> tuple[Any, ...]:
    """One tensor as a tuple of one; any other iterable as a tuple."""
    return (values,) if isinstance(values, Tensor) else tuple(values)


def _seeds_for(roots: tuple[Tensor, ...], seeds: Seeds) -> tuple[Tensor | None, ...]:
    return (None,) * len(roots) if seeds is None else as_tuple(seeds)


def backward(
    tensors: Tensor | Iterable[Tensor],
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Iterable[Tensor] | None = None,
) -> None:
    """Adds the gradients of `tensors` to the `.grad` of their leaves, or only of `inputs`."""
    roots = as_tuple(tensors)
    only = None if inputs is None else as_tuple(inputs)
    _C.run_backward(roots, _seeds_for(roots, grad_tensors), retain_graph, create_graph, only)


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool | None = None,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """Returns the gradient of `outputs` for each input, and leaves every `.grad` alone.

    An input that the outputs do not depend on raises; with `allow_unused` it gets None, and with
    `materialize_grads` zeros.
    """
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True needs allow_unused to be True or None")
    roots, targets = as_tuple(outputs), as_tuple(inputs)
    seeds = _seeds_for(roots, grad_outputs)
    gradients: list[Tensor | None] = [
        *_C.run_grad(roots, seeds, retain_graph, create_graph, targets)
    ]
    for position, target in enumerate(targets):
        if gradients[position] is None and materialize_grads:
            gradients[position] = _C.zeros_like(target, requires_grad=create_graph)
        elif gradients[position] is None and not allow_unused:
            raise RuntimeError(
                f"grad: input {position} was not used to compute the outputs; "
                "pass allow_unused=True to get None for it"
            )
    return tuple(gradients)


def Variable(data: Tensor, requires_grad: bool = False) -> Tensor:
    """A new leaf that shares the memory of `data`, as old PyTorch scripts make one."""
    return data.detach().requires_grad_(requires_grad)
