"""The dtype in which a composite computes.

16-bit tensors are widened to float32 at its start, and its result is rounded once at its end. So no
step on the way overflows, vanishes or adds a rounding of its own.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar, cast

from tinygrad_like import _C
from tinygrad_like._C import Tensor

P = ParamSpec("P")
T = TypeVar("T")

HALVES = (_C.float16, _C.bfloat16)


def widened(value: T) -> T:
    """A 16-bit tensor in float32, and anything else as it is."""
    return cast(T, value.float()) if isinstance(value, Tensor) and value.dtype in HALVES else value


def promoted_dtype(values: Iterable[Any]) -> _C.dtype:
    """The dtype of arithmetic on the float tensors among `values`: 0-d ones yield to the others."""
    floats = [x for x in values if isinstance(x, Tensor) and x.is_floating_point()]
    leaders = [x for x in floats if x.ndim] or floats
    return functools.reduce(_C.promote_types, (x.dtype for x in leaders))


def unlowered_product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` as a step of a composite that autocast must not coarsen. It spares float64."""
    return a @ b if _C.get_autocast(a.device) is None else (a.double() @ b.double()).to(a.dtype)


def in_float32(function: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """Decorates a composite. It may get copies, so it must not write into its arguments."""
    return _widening(function, is_loss=False)


def loss_in_float32(function: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """`in_float32` for a loss, a norm or a softmax, which stay in float32 under autocast."""
    return _widening(function, is_loss=True)


def _widening(function: Callable[..., Tensor], is_loss: bool) -> Callable[..., Tensor]:
    @functools.wraps(function)
    def composite(*args: Any, **kwargs: Any) -> Tensor:
        given = (*args, *kwargs.values()) if kwargs else args
        for value in given:
            if isinstance(value, Tensor) and value.dtype in HALVES:
                break
        else:
            return function(*args, **kwargs)
        result = function(*map(widened, args), **{k: widened(v) for k, v in kwargs.items()})
        if is_loss and _C.get_autocast(result.device) is not None:
            return result
        return result.to(promoted_dtype(given))

    return composite
