"""Two classes of points in the plane, for watching a small network learn.

Each function returns float32 points of shape (n, 2), within about [-1, 1], and int64 labels of
shape (n,). The labels alternate 0, 1, 0, 1, so any slice of consecutive points is balanced.
`noise` is the standard deviation of the normal noise added to each coordinate.
"""

import math

from tinygrad_like import _C
from tinygrad_like._C import Generator, Tensor


def circle(
    n: int = 1000, noise: float = 0.02, *, generator: Generator | None = None
) -> tuple[Tensor, Tensor]:
    """A disc (label 0) inside a ring (label 1)."""
    labels = _labels("circle", n, noise)
    spread = _C.rand(n, generator=generator)
    radius = _C.where(labels == 0, 0.5 * spread.sqrt(), 0.7 + 0.3 * spread)
    angle = math.tau * _C.rand(n, generator=generator)
    return _jitter(_from_polar(radius, angle), noise, generator), labels


def xor(
    n: int = 1000, noise: float = 0.02, *, generator: Generator | None = None
) -> tuple[Tensor, Tensor]:
    """Four squares; the label is 1 where the two coordinates differ in sign."""
    labels = _labels("xor", n, noise)
    x_sign = 1 - 2 * _C.randint(0, 2, (n,), generator=generator)
    y_sign = x_sign * (1 - 2 * labels)
    distances = 0.1 + 0.9 * _C.rand(n, 2, generator=generator)
    return _jitter(distances * _C.stack([x_sign, y_sign], dim=1), noise, generator), labels


def gaussian(
    n: int = 1000, noise: float = 0.2, *, generator: Generator | None = None
) -> tuple[Tensor, Tensor]:
    """Two clouds, around (-0.5, -0.5) for label 0 and (0.5, 0.5) for label 1."""
    labels = _labels("gaussian", n, noise)
    centres = _C.stack([labels, labels], dim=1) - 0.5
    return _jitter(centres, noise, generator), labels


def spiral(
    n: int = 1000, noise: float = 0.02, *, generator: Generator | None = None
) -> tuple[Tensor, Tensor]:
    """Two arms that wind around each other, one and three quarter turns from the centre out."""
    labels = _labels("spiral", n, noise)
    radius = 0.1 + 0.9 * _C.rand(n, generator=generator)
    angle = 1.75 * math.tau * radius + math.pi * labels
    return _jitter(_from_polar(radius, angle), noise, generator), labels


def _labels(name: str, n: int, noise: float) -> Tensor:
    if not isinstance(n, int) or n < 0:
        raise ValueError(f"{name}: n is the number of points, an int of 0 or more; got {n!r}")
    if not 0 <= noise < math.inf:
        raise ValueError(f"{name}: noise is a standard deviation, 0 or more; got {noise!r}")
    return _C.arange(n) % 2


def _from_polar(radius: Tensor, angle: Tensor) -> Tensor:
    return _C.stack([radius * angle.cos(), radius * angle.sin()], dim=1)


def _jitter(points: Tensor, noise: float, generator: Generator | None) -> Tensor:
    return points + noise * _C.randn(points.shape, generator=generator)
