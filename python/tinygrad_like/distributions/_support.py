"""Arguments, shapes and sums that several distributions share."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Size, Tensor

LOG_SQRT_TWO_PI = math.log(2 * math.pi) / 2


def as_floats(*values: Any) -> list[Tensor]:
    """Tensors of one float dtype: the widest among the given tensors, or else the default."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    dtypes = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
    dtype = dtypes[0] if dtypes else _C.get_default_dtype()
    for other in dtypes[1:]:
        dtype = _C.promote_types(dtype, other)
    device = tensors[0].device if tensors else None
    return [
        value.to(dtype)
        if isinstance(value, Tensor)
        else _C.tensor(value, dtype=dtype, device=device)
        for value in values
    ]


def only_one(owner: str, **choices: Any) -> tuple[str, Any]:
    """The name and value of the one argument that is not None."""
    given = [(name, value) for name, value in choices.items() if value is not None]
    if len(given) != 1:
        raise ValueError(f"{owner}: give exactly one of {', '.join(choices)}")
    return given[0]


def broadcast_shape(what: str, first: Sequence[int], second: Sequence[int]) -> Size:
    """The shape that two broadcast to. `what` names them in the error."""
    if first == second or not second:
        return Size(first)
    pairs = list(itertools.zip_longest(reversed(first), reversed(second), fillvalue=1))
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        raise ShapeError(f"{what} do not broadcast: {tuple(first)} and {tuple(second)}")
    return Size([b if a == 1 else a for a, b in reversed(pairs)])


def spread(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """The tensor, broadcast with a shape."""
    if tensor.shape == shape or not shape:
        return tensor
    return tensor.expand(broadcast_shape("the shapes", tensor.shape, shape))


def sum_last(tensor: Tensor, count: int) -> Tensor:
    """The sum over the last `count` dims."""
    return tensor.sum(tuple(range(-count, 0))) if count else tensor


def log_ratio(top: Tensor, bottom: Tensor) -> Tensor:
    """`log(top / bottom)`. The ratio of the roots is in range where the plain ratio is not."""
    return 2 * (top.sqrt() / bottom.sqrt()).log()


def not_negative(divergence: Tensor) -> Tensor:
    """Lifts what rounding left below 0. The derivatives stay, since the second is not 0 there."""
    return divergence - divergence.detach().clamp_max(0)


def divergence_terms(p: Tensor, log_p: Tensor, log_q: Tensor) -> Tensor:
    """`p log(p / q)`: 0 where p rules an outcome out, and otherwise infinite where q does."""
    p_rules_out, q_rules_out = log_p.isinf(), log_q.isinf()
    terms = p * (log_p - log_q).masked_fill(p_rules_out | q_rules_out, 0.0)
    return terms.masked_fill(q_rules_out & ~p_rules_out, math.inf)
