"""Schedules in which the learning rate follows a fixed curve."""

import math
from collections import Counter
from collections.abc import Iterable

from tinygrad_like._common._checks import require_positive, require_range
from tinygrad_like.optim.lr_scheduler._base import LRScheduler, half_cosine
from tinygrad_like.optim.optimizer import Optimizer


class _Curve(LRScheduler):
    """The rate is `eta_min + (initial rate - eta_min) * _factor(epoch)`.

    A step applies only the curve's change since the epoch before. So several schedulers on one
    optimizer combine, and a rate that the user sets by hand is carried on.
    """

    eta_min = 0.0
    # Whether one made with a `last_epoch` moves the rate at once. PyTorch's schedulers differ.
    _moves_on_resume = False

    def _factor(self, epoch: float) -> float:
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        lrs, floor = self._current_lrs(), self.eta_min
        now = self._factor(self.last_epoch)
        before = self._factor(self.last_epoch - 1) if self.last_epoch > 0 else 1.0
        resuming = self._step_count == 0 and self.last_epoch > 0
        if now == before or (resuming and not self._moves_on_resume):
            return lrs
        if before == 0:  # no ratio leads away from zero
            return [lr + (base - floor) * now for lr, base in zip(lrs, self.base_lrs, strict=False)]
        return [floor + (lr - floor) * (now / before) for lr in lrs]

    def _get_closed_form_lr(self) -> list[float]:
        factor = self._factor(self.last_epoch)
        return [self.eta_min + (base - self.eta_min) * factor for base in self.base_lrs]


class StepLR(_Curve):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    _moves_on_resume = True

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        require_positive(self, step_size=step_size)
        require_range(self, "gamma", gamma)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return math.pow(self.gamma, epoch // self.step_size)


class MultiStepLR(_Curve):
    """Multiplies the rate by `gamma` at each epoch in `milestones`."""

    _moves_on_resume = True

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        require_range(self, "gamma", gamma)
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        passed = sum(count for at, count in self.milestones.items() if at <= epoch)
        return math.pow(self.gamma, passed)


class ExponentialLR(_Curve):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        require_range(self, "gamma", gamma)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return math.pow(self.gamma, epoch)


class ConstantLR(_Curve):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    _moves_on_resume = True

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require_range(self, "factor", factor, high=1)
        require_range(self, "total_iters", total_iters)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.factor if epoch < self.total_iters else 1.0


class LinearLR(_Curve):
    """Scales the rate by a line from `start_factor` to `end_factor` over `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        require_range(self, "start_factor", start_factor, high=1)
        require_range(self, "end_factor", end_factor, high=1)
        require_range(self, "total_iters", total_iters)
        self.start_factor, self.end_factor = start_factor, end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        if epoch >= self.total_iters:
            return self.end_factor
        return self.start_factor + (self.end_factor - self.start_factor) * epoch / self.total_iters


class PolynomialLR(_Curve):
    """Scales the rate by `(1 - epoch / total_iters) ** power`, which ends at zero."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        require_positive(self, total_iters=total_iters)
        require_range(self, "power", power)
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return math.pow(max(1 - epoch / self.total_iters, 0), self.power)


class CosineAnnealingLR(_Curve):
    """Lowers the rate to `eta_min` along a cosine over `T_max` epochs. After that it rises."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        require_positive(self, T_max=T_max)
        require_range(self, "eta_min", eta_min)
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return half_cosine(epoch / self.T_max)
