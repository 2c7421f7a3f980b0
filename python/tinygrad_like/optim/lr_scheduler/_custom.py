"""Schedules that the user builds, from a function or from other schedules."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from tinygrad_like.optim.lr_scheduler._base import LRScheduler
from tinygrad_like.optim.lr_scheduler._plateau import ReduceLROnPlateau
from tinygrad_like.optim.optimizer import Optimizer

Factor = Callable[[Any], float]


class LambdaLR(LRScheduler):
    """Sets the rate to the initial rate times `lr_lambda(epoch)`; one function, or one a group.

    The `state_dict` holds the attributes of a callable object, and nothing of a plain function.
    """

    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas: list[Factor] = self._per_group("lr_lambda", lr_lambda)
        if not all(map(callable, self.lr_lambdas)):
            raise TypeError(f"LambdaLR: lr_lambda must be a function of the epoch, got {lr_lambda}")
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        attributes = [
            None if isinstance(factor, FunctionType) else dict(getattr(factor, "__dict__", {}))
            for factor in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": attributes}

    def _records(self) -> list[dict[str, Any]]:
        # A class's attributes are no dict, and are never loaded into.
        found = [getattr(factor, "__dict__", None) for factor in self.lr_lambdas]
        return super()._records() + [record for record in found if isinstance(record, dict)]

    def _restore(self, state_dict: dict[str, Any]) -> None:
        for factor, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if attributes:
                vars(factor).update(attributes)
        super()._restore(state_dict | {"lr_lambdas": self.lr_lambdas})


class SequentialLR(LRScheduler):
    """Runs `schedulers` in turn. At each of the `milestones` the next starts from its epoch 0."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        if len(schedulers) != len(milestones) + 1 or self._milestones != sorted(milestones):
            raise ValueError(
                "SequentialLR: needs one milestone between each two schedulers, in rising order; "
                f"got {len(schedulers)} schedulers and the milestones {milestones}"
            )
        for scheduler in schedulers:
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError("SequentialLR: cannot run ReduceLROnPlateau, which needs a metric")
            if getattr(scheduler, "optimizer", None) is not optimizer:
                raise ValueError(
                    f"SequentialLR: got a {type(scheduler).__name__} that does not schedule "
                    "this optimizer"
                )
        # Making each scheduler has already moved the rates once.
        self._set_lrs([group["initial_lr"] for group in optimizer.param_groups])
        self._step_count = 1
        self._jump(last_epoch + 1)

    def state_dict(self) -> dict[str, Any]:
        parts = [scheduler.state_dict() for scheduler in self._schedulers]
        return super().state_dict() | {"_schedulers": parts}

    def _records(self) -> list[dict[str, Any]]:
        return [vars(self), *(record for part in self._schedulers for record in part._records())]

    def _current(self) -> tuple[LRScheduler, float]:
        """The scheduler in charge of `last_epoch`, and the epoch by its own count."""
        index = bisect_right(self._milestones, self.last_epoch)
        return self._schedulers[index], self.last_epoch - [0, *self._milestones][index]

    def _advance(self) -> None:
        self.last_epoch += 1
        scheduler, own_epoch = self._current()
        if own_epoch < 1:
            scheduler._jump(0)
        else:
            scheduler.step()
        self._last_lr = self._current_lrs()

    def _jump(self, epoch: float) -> None:
        self.last_epoch = epoch
        scheduler, own_epoch = self._current()
        scheduler._jump(own_epoch)
        self._last_lr = self._current_lrs()

    def _check_saved(self, state_dict: dict[str, Any]) -> None:
        super()._check_saved(state_dict)
        parts = state_dict.get("_schedulers", [])
        if len(parts) != len(self._schedulers):
            raise ValueError(
                f"SequentialLR: has {len(self._schedulers)} schedulers, but the state_dict has "
                f"{len(parts)}"
            )
        for scheduler, part in zip(self._schedulers, parts, strict=True):
            scheduler._check_saved(part)

    def _restore(self, state_dict: dict[str, Any]) -> None:
        for scheduler, part in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            scheduler.load_state_dict(part)
        super()._restore(state_dict | {"_schedulers": self._schedulers})
