"""Checking derivatives against central finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.autograd.grad_mode import enable_grad
from tinygrad_like.autograd.gradients import as_tuple, grad


class GradcheckError(RuntimeError):
    """A derivative disagrees with finite differences."""


def _float_outputs(func: Callable[..., Any], arguments: Sequence[Any]) -> list[Tensor]:
    outputs = as_tuple(func(*arguments))
    return [x for x in outputs if isinstance(x, Tensor) and x.is_floating_point()]


def _tracked(arguments: Sequence[Any]) -> list[Tensor]:
    tracked = [x for x in arguments if isinstance(x, Tensor) and x.requires_grad]
    if not tracked:
        raise ValueError("gradcheck needs at least one input that requires grad")
    return tracked


def _numerical_jacobian(evaluate: Callable[[], Tensor], x: Tensor, eps: float) -> Tensor:
    """Nudges the input itself, so that a function that closes over it sees the change too."""
    from itertools import product

    values, columns = x.detach(), []
    for index in product(*map(range, x.shape)):
        original = values[index].item()
        try:
            values[index] = original + eps
            above = evaluate().detach()
            values[index] = original - eps
            columns.append((above - evaluate().detach()) / (2 * eps))
        finally:
            values[index] = original
    return _C.stack(columns, 1)


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Compares the whole Jacobian of `func` with finite differences. Use float64 inputs."""
    arguments = as_tuple(inputs)
    tracked = [x for x in _tracked(arguments) if x.numel()]

    def evaluate() -> Tensor:
        return _C.cat([y.flatten() for y in _float_outputs(func, arguments)])

    result = evaluate()
    if not tracked or not result.numel():
        return True
    if result.requires_grad:
        rows = [grad(y, tracked, retain_graph=True, materialize_grads=True) for y in result]
    else:
        rows = [tuple(map(_C.zeros_like, tracked))] * len(result)
    for position, x in enumerate(tracked):
        analytical = _C.stack([row[position].flatten() for row in rows])
        numerical = _numerical_jacobian(evaluate, x, eps)
        if _C.allclose(analytical, numerical, rtol, atol):
            continue
        if not raise_exception:
            return False
        hint = "" if x.dtype is _C.float64 else f"\nThe input is {x.dtype.name}; use float64."
        raise GradcheckError(
            f"Jacobian mismatch for input {position} of those that require grad.\n"
            f"numerical:\n{numerical}\nanalytical:\n{analytical}{hint}"
        )
    return True


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    grad_outputs: Tensor | Sequence[Tensor] | None = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """`gradcheck` of the gradients of `func`, so of its second derivatives."""
    arguments = as_tuple(inputs)
    tracked = _tracked(arguments)

    def differentiable_outputs() -> list[Tensor]:
        return [y for y in _float_outputs(func, arguments) if y.requires_grad]

    if grad_outputs is None:
        generator = _C.Generator().manual_seed(0)
        grad_outputs = [
            _C.randn_like(y, generator=generator, requires_grad=True)
            for y in differentiable_outputs()
        ]
    seeds = as_tuple(grad_outputs)

    def gradients(*_: Any) -> tuple[Tensor, ...]:
        outputs = differentiable_outputs()
        return grad(outputs, tracked, seeds, create_graph=True, materialize_grads=True)

    return gradcheck(
        gradients,
        [*tracked, *seeds],
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
    )
