"""Ways to minimise |x @ w - y|² + |ridge * w|².

`ridge` has a row for each column of x. So has `rounding`, the error that storing that column may
have caused: a direction in which x varies by no more than that carries no information.
"""

import math

from tinygrad_like import _C, linalg
from tinygrad_like._C import Tensor
from tinygrad_like._tabular._scaling import EPSILON


def solve_directly(x: Tensor, y: Tensor, ridge: Tensor, rounding: Tensor) -> Tensor:
    """The shortest solution, from the normal equations if they are safe and else by an SVD."""
    w, root = _by_normal_equations(x, y, ridge, rounding) or _by_svd(x, y, ridge, rounding)
    # One Newton step wins back lost digits. root @ root.T is the inverse of the normal matrix.
    return w + root @ (root.T @ (x.T @ (y - x @ w) - ridge.square() * w))


def _by_normal_equations(
    x: Tensor, y: Tensor, ridge: Tensor, rounding: Tensor
) -> tuple[Tensor, Tensor] | None:
    """Fast, but x.T @ x loses twice as many digits as x. None if that would be too many."""
    if len(x) < x.shape[1]:
        return None
    squares, directions = linalg.eigh(x.T @ x + ridge[:, 0].square().diag())
    is_clear = squares > 1e-6 * squares[-1]
    if not is_clear.all():
        # The faint directions are measured again, alone. Mere rounding among them does no harm.
        faint = directions[:, ~is_clear]
        inside = _C.cat([x @ faint, ridge * faint])
        left, turn = linalg.eigh(inside.T @ inside)
        if (left > _noise(x, (faint @ turn).T, rounding, squares[-1].sqrt()).square()).any():
            return None
    root = directions * _C.where(is_clear, squares.rsqrt(), 0.0)
    return root @ (root.T @ (x.T @ y)), root


def _by_svd(x: Tensor, y: Tensor, ridge: Tensor, rounding: Tensor) -> tuple[Tensor, Tensor]:
    columns = x.shape[1]
    system = _C.cat([x, y], 1)
    if ridge.any():
        prior = _C.cat([ridge[:, 0].diag(), y.new_zeros(columns, y.shape[1])], 1)
        system = _C.cat([system, prior])
    # QR folds the rows into a small triangle with the same solution.
    system = linalg.qr(system, mode="r").R[:columns]
    u, sizes, directions = linalg.svd(system[:, :columns], full_matrices=False)
    keep = sizes > _noise(x, directions, rounding, sizes[0])
    root = directions.T * _C.where(keep, sizes.reciprocal(), 0.0)
    return root @ (u.T @ system[:, columns:]), root


def _noise(x: Tensor, directions: Tensor, rounding: Tensor, largest: Tensor) -> Tensor:
    """The spread that rounding alone can give x along each row of `directions`."""
    stored = (directions * rounding.T).square().sum(1).sqrt()
    return stored + 4 * EPSILON * math.sqrt(max(x.shape)) * largest


def solve_wide_ridge(x: Tensor, y: Tensor, ridge: Tensor) -> Tensor:
    """For more columns than rows, in memory that grows only linearly with the columns.

    With v = ridge * w and residuals r, this is the shortest [v, r] with [x / ridge, I] [v, r] = y.
    """
    rows, columns = x.shape
    system = _C.cat([x.T / ridge, _C.eye(rows, dtype=x.dtype)])
    # QR keeps the digits of small rows only if the large ones come first.
    order = system.abs().amax(1).argsort(descending=True)
    q, r = linalg.qr(system[order])
    shortest: Tensor = q @ linalg.solve_triangular(r.T, y, upper=False)
    return shortest[order.argsort()[:columns]] / ridge


def descend(
    x: Tensor,
    y: Tensor,
    ridge: Tensor,
    rounding: Tensor,
    rate: float | None,
    max_iter: int,
    tol: float,
) -> tuple[Tensor, list[Tensor], bool]:
    """Gradient descent from 0: the solution, each step's loss for each target, and if it settled.

    Without a `rate`, each step takes the best length and momentum, which for a quadratic loss have
    closed forms. That is the method of conjugate gradients.
    """
    w = y.new_zeros(x.shape[1], y.shape[1])
    residual, direction = y, _C.zeros_like(w)
    downhill = x.T @ residual  # minus half the gradient
    steepness = previous = _energy(downhill)
    loss = start = _energy(y)
    losses: list[Tensor] = []
    # Rounding alone gives this much slope, and following it would fit noise.
    flat = max(tol**2, _energy(rounding) / len(x))

    def settled() -> bool:
        return steepness <= flat * loss or loss <= EPSILON**2 * start

    while len(losses) < max_iter and not settled():
        direction = downhill if rate else downhill + steepness / previous * direction
        change = x @ direction
        curvature = _energy(change) + _energy(ridge * direction)
        length = 2 * rate if rate else float((downhill * direction).sum()) / curvature
        w, residual = w + length * direction, residual - length * change
        downhill = x.T @ residual - ridge.square() * w
        previous, steepness = steepness, _energy(downhill)
        losses.append(residual.square().sum(0) + (ridge * w).square().sum(0))
        loss = float(losses[-1].sum())
        if not loss <= 2 * start:
            raise ValueError(
                f'gradient descent diverged at learning_rate={rate}; lower it, or use "auto"'
            )
    return w, losses, settled()


def _energy(x: Tensor) -> float:
    return float(x.square().sum())
