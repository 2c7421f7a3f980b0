"""Activation functions. With `inplace=True` they overwrite their input."""

from __future__ import annotations

from tinygrad_like import _C
from tinygrad_like._C import ShapeError, Tensor, logsigmoid, relu_, sigmoid, softsign, tanh
from tinygrad_like._common._checks import require_choice, require_positive
from tinygrad_like._common._precision import in_float32, loss_in_float32
from tinygrad_like._common._weighting import weighted
from tinygrad_like.nn._arguments import DType, require_shape

__all__ = [
    "celu",
    "elu",
    "gelu",
    "glu",
    "gumbel_softmax",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "leaky_relu",
    "log_softmax",
    "logsigmoid",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "relu_",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softmin",
    "softplus",
    "softshrink",
    "softsign",
    "tanh",
    "tanhshrink",
    "threshold",
]


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)"""
    return relu_(input) if inplace else _C.relu(input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """min(max(x, 0), 6)"""
    return _C.relu6_(input) if inplace else _C.relu6(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where x > 0, else negative_slope * x"""
    return (_C.leaky_relu_ if inplace else _C.leaky_relu)(input, negative_slope)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """A leaky ReLU whose slope is a tensor: one value, or one for each channel (dimension 1)."""
    if weight.numel() == 1:
        slope = weight.reshape(())
    else:
        require_shape("prelu", "weight", weight, (input.shape[1] if input.ndim > 1 else 1,))
        slope = weight.reshape(-1, *[1] * (input.ndim - 2))
    return input.where(input > 0, weighted(slope, input))


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """x where x > threshold, else value"""
    low = input <= threshold
    return input.masked_fill_(low, value) if inplace else input.masked_fill(low, value)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where x > 0, else alpha * (exp(x) - 1)"""
    return (_C.elu_ if inplace else _C.elu)(input, alpha)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where x > 0, else alpha * (exp(x / alpha) - 1)"""
    if alpha == 0:
        raise ValueError("celu: alpha cannot be 0")
    return (_C.celu_ if inplace else _C.celu)(input, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """An ELU scaled so that it keeps mean 0 and variance 1."""
    return _C.selu_(input) if inplace else _C.selu(input)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x times the normal distribution function of x, exact or with approximate='tanh'."""
    if approximate == "none":
        return _C.gelu(input)
    require_choice("gelu", "approximate", approximate, ("none", "tanh"))
    return _C.gelu_tanh(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x * sigmoid(x)"""
    return _C.silu_(input) if inplace else _C.silu(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x * tanh(softplus(x))"""
    return _C.mish_(input) if inplace else _C.mish(input)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta * x)) / beta, or x where beta * x > threshold"""
    return _C.softplus(input, beta, threshold)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x clamped to [min_val, max_val]"""
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val ({min_val}) is above max_val ({max_val})")
    return (_C.hardtanh_ if inplace else _C.hardtanh)(input, min_val, max_val)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """x / 6 + 1 / 2, clamped to [0, 1]"""
    return _C.hardsigmoid_(input) if inplace else _C.hardsigmoid(input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """x * hardsigmoid(x)"""
    return _C.hardswish_(input) if inplace else _C.hardswish(input)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """0 where |x| <= lambd, else x"""
    return input.masked_fill(input.abs() <= lambd, 0)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """x moved towards 0 by at most lambd"""
    if lambd < 0:
        raise ValueError(f"softshrink: lambd cannot be negative, got {lambd}")
    return _C.relu(input - lambd) - _C.relu(-lambd - input)


@in_float32
def tanhshrink(input: Tensor) -> Tensor:
    """x - tanh(x)"""
    return input - tanh(input)


@in_float32
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half of `dim`, times the sigmoid of the second half."""
    if input.size(dim) % 2:
        raise ShapeError(f"glu: cannot halve dimension {dim} of shape {tuple(input.shape)}")
    value, gate = input.chunk(2, dim)
    return value * sigmoid(gate)


def _class_dim(input: Tensor) -> int:
    """PyTorch's choice when softmax gets no `dim`: 1 and 3 dimensions count as unbatched."""
    return 0 if input.ndim in (0, 1, 3) else 1


def softmax(input: Tensor, dim: int | None = None, *, dtype: DType = None) -> Tensor:
    """exp(x), scaled to sum to 1 along `dim`"""
    return _C.softmax(input, _class_dim(input) if dim is None else dim, dtype)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: DType = None) -> Tensor:
    """log(softmax(x)), without underflow"""
    return _C.log_softmax(input, _class_dim(input) if dim is None else dim, dtype)


def softmin(input: Tensor, dim: int | None = None, *, dtype: DType = None) -> Tensor:
    """softmax(-x)"""
    return softmax(-input, dim, dtype=dtype)


@loss_in_float32
def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, *, dim: int = -1) -> Tensor:
    """A differentiable draw of one class. With `hard` it is one-hot, with the soft gradient."""
    require_positive("gumbel_softmax", tau=tau)
    # Drawn in float64, because a coarser draw is sometimes 0, which would give infinite noise.
    noise = -(-_C.rand_like(logits, dtype=_C.float64).log()).log()
    # Normalised first, since large logits would round the noise away.
    soft = softmax((log_softmax(logits, dim) + noise.to(logits.dtype)) / tau, dim)
    if not hard:
        return soft
    winner = _C.zeros_like(soft).scatter(dim, soft.argmax(dim, keepdim=True), 1.0)
    return winner + (soft - soft.detach())
