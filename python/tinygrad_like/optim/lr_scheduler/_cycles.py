"""Schedules in which the learning rate rises as well as falls."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tinygrad_like._common._checks import (
    require_choice,
    require_count,
    require_positive,
    require_range,
)
from tinygrad_like.optim.lr_scheduler._base import LRScheduler, half_cosine
from tinygrad_like.optim.optimizer import Group, Optimizer

STEP, RATE, MOMENTUM = range(3)  # the columns of OneCycleLR's corners


class CosineAnnealingWarmRestarts(LRScheduler):
    """Cosine decay to `eta_min` that starts again after `T_0` epochs, then `T_0 * T_mult`, ...

    `step` also takes a fractional epoch, such as `epoch + batch / batches`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        require_count(self, "T_0", T_0)
        require_count(self, "T_mult", T_mult)
        require_range(self, "eta_min", eta_min)
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self.T_i = T_0  # the length of the current cycle
        self.T_cur: float = 0  # the time since it began
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        factor = half_cosine(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * factor for base in self.base_lrs]

    def _advance(self) -> None:
        self._jump(self.last_epoch + self.T_cur % 1 + 1)

    def _jump(self, epoch: float) -> None:
        whole_epoch = math.floor(epoch)
        self.T_i = self.T_0
        self.T_cur = epoch % self.T_0 if self.T_mult == 1 else epoch
        while self.T_cur >= self.T_i:
            self.T_cur -= self.T_i
            self.T_i *= self.T_mult
        super()._jump(whole_epoch)


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr`, then lowers it far below its start. Step it once a batch.

    Give `total_steps`, or `epochs` and `steps_per_epoch`. The momentum (Adam's first beta) moves
    the opposite way, unless `cycle_momentum` is false.
    """

    _group_keys = (
        *LRScheduler._group_keys,
        *("max_lr", "min_lr", "base_momentum", "max_momentum", "momentum", "betas"),
    )

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR: give total_steps, or both epochs and steps_per_epoch")
            require_count(self, "epochs", epochs)
            require_count(self, "steps_per_epoch", steps_per_epoch)
            total_steps = epochs * steps_per_epoch
        require_count(self, "total_steps", total_steps)
        require_range(self, "pct_start", pct_start, high=1)
        require_choice(self, "anneal_strategy", anneal_strategy, ("cos", "linear"))
        require_positive(self, div_factor=div_factor, final_div_factor=final_div_factor)
        if cycle_momentum and not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError(
                f"OneCycleLR: {type(optimizer).__name__} has no momentum to cycle; "
                "pass cycle_momentum=False"
            )
        self.total_steps, self.cycle_momentum = total_steps, cycle_momentum
        self._anneal_strategy = anneal_strategy

        # The schedule joins these corners: a step, and the group's keys for its rate and momentum.
        rise = pct_start * total_steps - 1
        start = ("initial_lr", "max_momentum")
        self._corners: list[Any] = [(0.0, *start), (rise, "max_lr", "base_momentum")]
        if three_phase:
            self._corners.append((2 * rise, *start))
        self._corners.append((total_steps - 1, "min_lr", "max_momentum"))

        options = {"max_lr": max_lr}
        if cycle_momentum:
            self.use_beta1 = "betas" in optimizer.defaults
            options |= {"base_momentum": base_momentum, "max_momentum": max_momentum}
        values = {name: self._per_group(name, value) for name, value in options.items()}
        for name in values:
            for value in values[name]:
                require_range(self, name, value)
        for index, group in enumerate(optimizer.param_groups):
            if last_epoch == -1 or "max_lr" not in group:
                self._check_is_fresh(last_epoch)
                group.update({name: values[name][index] for name in values})
                group["initial_lr"] = group["max_lr"] / div_factor
                group["min_lr"] = group["initial_lr"] / final_div_factor
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._between(RATE)

    def _advance(self) -> None:
        self._jump(self.last_epoch + 1)

    def _jump(self, epoch: float) -> None:
        if epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR: stepped {epoch} times, but total_steps is {self.total_steps}"
            )
        super()._jump(epoch)
        self._write(self._last_options(self._last_lr))

    def _last_options(self, lrs: list[float]) -> list[Group]:
        options = super()._last_options(lrs)
        if self.cycle_momentum:
            groups, momenta = self.optimizer.param_groups, self._between(MOMENTUM)
            for each, group, momentum in zip(options, groups, momenta, strict=True):
                if self.use_beta1:
                    each["betas"] = (momentum, *group["betas"][1:])
                else:
                    each["momentum"] = momentum
        return options

    def _between(self, column: int) -> list[float]:
        """Each group's rate or momentum at `last_epoch`, between the corners on either side."""
        phases = list(pairwise(self._corners))
        begin, end = next((p for p in phases if self.last_epoch <= p[1][STEP]), phases[-1])
        length = end[STEP] - begin[STEP]
        progress = (self.last_epoch - begin[STEP]) / length if length else 1.0
        share = half_cosine(progress) if self._anneal_strategy == "cos" else 1 - progress
        return [
            group[end[column]] + (group[begin[column]] - group[end[column]]) * share
            for group in self.optimizer.param_groups
        ]
