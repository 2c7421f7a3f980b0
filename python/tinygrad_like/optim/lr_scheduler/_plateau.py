"""A schedule that follows a metric instead of the epoch."""

import math
from collections.abc import Sequence
from typing import SupportsFloat

from tinygrad_like._common._checks import require_choice, require_non_negative
from tinygrad_like.optim._rollback import all_or_nothing
from tinygrad_like.optim.lr_scheduler._base import LRScheduler
from tinygrad_like.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` after more than `patience` epochs without a better metric.

    Better means by more than `threshold`. After a cut, `cooldown` epochs are not counted. The rate
    stays at or above `min_lr`, and a cut of `eps` or less is skipped.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self._attach(optimizer)
        require_choice(self, "mode", mode, ("min", "max"))
        require_choice(self, "threshold_mode", threshold_mode, ("rel", "abs"))
        if not 0 <= factor < 1:
            raise ValueError(f"ReduceLROnPlateau: factor must be in [0, 1), got {factor}")
        self.mode, self.factor, self.patience, self.cooldown = mode, factor, patience, cooldown
        self.threshold, self.threshold_mode, self.eps = threshold, threshold_mode, eps
        require_non_negative(self, vars(self), "patience", "cooldown", "eps")
        self.min_lrs = self._per_group("min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, Sequence) else min_lr
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._current_lrs()

    @property
    def in_cooldown(self) -> bool:
        """Whether the last cut is too recent for a bad epoch to count."""
        return self.cooldown_counter > 0

    def step(self, metrics: SupportsFloat) -> None:  # type: ignore[override]
        """Record this epoch's metric, such as the validation loss, and cut the rate if due."""
        all_or_nothing(self._records(), self._observe, float(metrics))

    def _observe(self, value: float) -> None:
        self.optimizer._loaded_groups = None
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if self._beats_best(value):
            self.best, self.num_bad_epochs = value, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self._cut()
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._current_lrs()

    def _beats_best(self, value: float) -> bool:
        sign = 1 if self.mode == "max" else -1
        if self.threshold_mode == "rel" and math.isfinite(self.best):
            # The margin is a share of the best's size, so it lies on the better side below 0 too.
            bar = self.best * (1 + (sign if self.best > 0 else -sign) * self.threshold)
        else:
            bar = self.best + sign * self.threshold
        return sign * value > sign * bar

    def _cut(self) -> None:
        groups = self.optimizer.param_groups
        if self.default_min_lr is not None:  # it also covers groups that were added since
            self.min_lrs = self.min_lrs + [self.default_min_lr] * (len(groups) - len(self.min_lrs))
        floors = self._per_group("min_lr", self.min_lrs)
        lrs = self._current_lrs()
        for index, (lr, floor) in enumerate(zip(lrs, floors, strict=True)):
            lower = max(lr * self.factor, floor)
            if lr - lower > self.eps:
                lrs[index] = lower
        self._write([{"lr": lr} for lr in lrs])
