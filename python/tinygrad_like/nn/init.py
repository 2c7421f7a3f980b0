"""Ways to fill a parameter with its first values. Each works in place and records no gradient."""

from __future__ import annotations

import math

from tinygrad_like import _C
from tinygrad_like._C import Generator, ShapeError, Tensor
from tinygrad_like._common._checks import require_choice, require_positive
from tinygrad_like.autograd import no_grad
from tinygrad_like.nn._arguments import require_divisible, require_ndim

_GAINS = {
    "linear": 1.0,
    **{f"{kind}{dims}d": 1.0 for kind in ("conv", "conv_transpose") for dims in (1, 2, 3)},
    "sigmoid": 1.0,
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps a signal's variance through `nonlinearity`.

    `param` is the negative slope of "leaky_relu".
    """
    require_choice("calculate_gain", "nonlinearity", nonlinearity, [*_GAINS, "leaky_relu"])
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        return math.sqrt(2 / (1 + slope**2))
    return _GAINS[nonlinearity]


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """How many inputs feed one output, and how many outputs one input feeds."""
    if tensor.ndim < 2:
        raise ShapeError(
            f"init: this method needs a weight of 2 or more dimensions, got shape "
            f"{tuple(tensor.shape)}; fill a bias with zeros_ or uniform_"
        )
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    with no_grad():
        return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return constant_(tensor, 1)


def _assign(tensor: Tensor, values: Tensor) -> Tensor:
    with no_grad():
        return tensor.copy_(values)


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with the identity."""
    require_ndim("eye_", tensor, (2,), "tensor")
    return _assign(tensor, _C.eye(tensor.shape[0], tensor.shape[1]))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill a convolution's weight so that it passes its input channels through."""
    require_ndim("dirac_", tensor, (3, 4, 5), "tensor")
    outputs, inputs, *window = tensor.shape
    require_divisible("dirac_", "the number of output channels", outputs, "groups", groups)
    values = _C.zeros_like(tensor)
    centre = [size // 2 for size in window]
    values[:, :, *centre] = _C.cat([_C.eye(outputs // groups, inputs)] * groups)
    return _assign(tensor, values)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw evenly from [a, b)."""
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from a normal distribution."""
    with no_grad():
        return tensor.normal_(mean, std, generator=generator)


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from the part of a normal distribution that lies in [a, b]."""
    require_positive("trunc_normal_", std=std)
    # A uniform draw between the bounds' cumulative probabilities, mapped back. The quantiles stay
    # short of -1 and 1, where erfinv is infinite.
    scale, limit = std * math.sqrt(2), 1 - 2**-53
    low = max(math.erf((a - mean) / scale), -limit)
    high = min(math.erf((b - mean) / scale), limit)
    if not high - low > 1e-12:
        raise ValueError(
            f"trunc_normal_: [{a}, {b}] holds next to none of a normal distribution with mean "
            f"{mean} and std {std}; a and b are values, not numbers of standard deviations"
        )
    quantiles = _C.empty_like(tensor, dtype=_C.float64).uniform_(low, high, generator=generator)
    return _assign(tensor, (quantiles.erfinv() * scale + mean).clamp(a, b))


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    require_choice("kaiming initialisation", "mode", mode, ("fan_in", "fan_out"))
    fan_in, fan_out = _calculate_fan_in_and_fan_out(tensor)
    fan = fan_in if mode == "fan_in" else fan_out
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(fan, 1))


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    bound = math.sqrt(3) * std
    return uniform_(tensor, -bound, bound, generator)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw evenly, with variance 2 gain² / (fan_in + fan_out)."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with variance 2 gain² / (fan_in + fan_out)."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw evenly, with variance gain² / fan. `a` is the negative slope of "leaky_relu"."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw normally, with variance gain² / fan. `a` is the negative slope of "leaky_relu"."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fill with a random matrix whose rows, or columns if those are fewer, are orthonormal."""
    import numpy as np

    columns, _ = _calculate_fan_in_and_fan_out(tensor)
    rows = tensor.shape[0]
    tall = _C.randn(max(rows, columns), min(rows, columns), dtype=_C.float64, generator=generator)
    q, r = np.linalg.qr(tall.numpy())
    # QR leaves each column's sign to the library; fixing it makes every rotation equally likely.
    basis = _C.tensor(q) * _C.tensor(r.diagonal()).sign() * gain
    return _assign(tensor, (basis.t() if rows < columns else basis).reshape(tensor.shape))


def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Draw a matrix normally, then set the fraction `sparsity` of each column to 0."""
    require_ndim("sparse_", tensor, (2,), "tensor")
    if not 0 <= sparsity <= 1:
        raise ValueError(f"sparse_: sparsity must be between 0 and 1, got {sparsity}")
    shuffled_rows = _C.empty_like(tensor).uniform_(generator=generator).argsort(0)
    kept = shuffled_rows >= math.ceil(sparsity * tensor.shape[0])
    return _assign(tensor, normal_(_C.empty_like(tensor), 0.0, std, generator) * kept)


def _reset_linear(weight: Tensor, bias: Tensor | None) -> None:
    """The default of linear and convolution layers: evenly within ±1 / sqrt(fan_in)."""
    fan_in, _ = _calculate_fan_in_and_fan_out(weight)
    bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
    uniform_(weight, -bound, bound)
    if bias is not None:
        uniform_(bias, -bound, bound)
