"""The base class of all schedulers."""

import math
from typing import Any, ClassVar

from tinygrad_like._C import Tensor, restore_if_jit_fails
from tinygrad_like._common._checks import require_range
from tinygrad_like.optim._rollback import all_or_nothing
from tinygrad_like.optim.optimizer import Group, Optimizer


def half_cosine(progress: float) -> float:
    """Falls smoothly from 1 to 0 as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


class LRScheduler:
    """Base class. A subclass defines `get_lr`, usually from `base_lrs` and `last_epoch`.

    An "epoch" is one call of `step`, whether that is once a batch or once a pass over the data.
    """

    _group_keys: ClassVar[tuple[str, ...]] = ("lr", "initial_lr")  # what it sets in each group

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for group in optimizer.param_groups:
            if "initial_lr" not in group:
                self._check_is_fresh(last_epoch)
                group["initial_lr"] = float(group["lr"])
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch: float = last_epoch
        self._step_count = 0
        self.step()

    def get_lr(self) -> list[float]:
        """Compute each group's learning rate for `last_epoch`. To read it, use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def get_last_lr(self) -> list[float]:
        """Each group's learning rate, as this scheduler last set it."""
        return self._last_lr

    def step(self, epoch: float | None = None) -> None:
        """Set the learning rates of the next epoch, or of `epoch` if it is given."""
        if epoch is not None:
            require_range(self, "epoch", epoch)
        records = self._records()
        restore_if_jit_fails(records, only_with_step=True)
        all_or_nothing(records, self._step, epoch)

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimizer, and the optimizer's current rates."""
        attributes = {key: value for key, value in vars(self).items() if key != "optimizer"}
        return attributes | {"_groups": self._scheduled_options(self.optimizer.param_groups)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Continue from `state_dict`, at the saved run's rates, or raise and change nothing."""
        self._check_saved(state_dict)
        all_or_nothing(self._records(), self._load, state_dict)

    def _records(self) -> list[dict[str, Any]]:
        """All that a step or a load may change."""
        return [vars(self), vars(self.optimizer), *self.optimizer.param_groups]

    def _step(self, epoch: float | None) -> None:
        if epoch is None:
            self._advance()
        else:
            self._jump(epoch)
        if self._step_count:  # the first is part of making the scheduler
            self.optimizer._loaded_groups = None
        self._step_count += 1

    def _advance(self) -> None:
        self.last_epoch += 1
        self._set_lrs(self.get_lr())

    def _jump(self, epoch: float) -> None:
        self.last_epoch = epoch
        self._set_lrs(self._get_closed_form_lr())

    def _get_closed_form_lr(self) -> list[float]:
        """The rates for `last_epoch`, without relying on those of the epoch before."""
        return self.get_lr()

    def _set_lrs(self, lrs: list[float]) -> None:
        lrs = list(lrs)
        groups = self.optimizer.param_groups
        if len(lrs) != len(groups):
            raise ValueError(
                f"{type(self).__name__}: has {len(lrs)} learning rates for {len(groups)} "
                "parameter groups; make the scheduler after adding all groups"
            )
        self._write([{"lr": lr} for lr in lrs])
        self._last_lr = lrs

    def _write(self, options: list[Group]) -> None:
        """Updates the groups. A tensor `lr` is written into, for the first group that has it."""
        written: dict[int, float] = {}
        for group, each in zip(
            self.optimizer.param_groups, options, strict=False
        ):  # it may have more
            tensor, lr = group["lr"], each["lr"]
            if isinstance(tensor, Tensor) and tensor.is_floating_point():
                if written.setdefault(id(tensor), lr) != lr:
                    tensor = tensor.detach().clone()
                tensor.detach().fill_(float(lr))
                lr = tensor
            group.update(each, lr=lr)

    def _current_lrs(self) -> list[float]:
        return [float(group["lr"]) for group in self.optimizer.param_groups]

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"{type(self).__name__}: needs an Optimizer, got {type(optimizer).__name__}"
            )
        self.optimizer = optimizer
        optimizer._has_new_scheduler = True

    def _per_group(self, name: str, value: Any) -> list[Any]:
        """One value for each parameter group, from a list of them or from one for all."""
        count = len(self.optimizer.param_groups)
        values = list(value) if isinstance(value, list | tuple) else [value] * count
        if len(values) != count:
            raise ValueError(
                f"{type(self).__name__}: {name} has {len(values)} values for {count} "
                "parameter groups"
            )
        return values

    def _check_is_fresh(self, last_epoch: int) -> None:
        if last_epoch != -1:
            raise KeyError(
                f"{type(self).__name__}: last_epoch={last_epoch} resumes a schedule, but the "
                "optimizer has no record of one (initial_lr); load its state_dict first"
            )

    def _check_saved(self, state_dict: dict[str, Any]) -> None:
        public = {key for key in self.state_dict() if not key.startswith("_")}
        if missing := sorted(public - state_dict.keys()):
            raise ValueError(
                f"{type(self).__name__}: the state_dict lacks {missing}; "
                "was it saved by another kind of scheduler?"
            )
        if "base_lrs" in state_dict:
            self._per_group("the saved base_lrs", state_dict["base_lrs"])

    def _load(self, state_dict: dict[str, Any]) -> None:
        optimizer, attributes = self.optimizer, dict(state_dict)
        saved = attributes.pop("_groups", None)
        self._restore(attributes)
        loaded = self._scheduled_options(optimizer._loaded_groups or [])
        if saved is None:  # Older states lack them, and so do PyTorch's.
            saved = loaded or self._last_options(attributes.get("_last_lr", []))
        if saved != loaded:
            optimizer._loaded_groups = None
        elif not optimizer._has_new_scheduler:
            return  # The optimizer's own state brought them, so any change since is the user's.
        self._write(saved)

    def _scheduled_options(self, groups: list[Group]) -> list[Group]:
        options = [
            {key: group[key] for key in self._group_keys if key in group} for group in groups
        ]
        return [each | {"lr": float(each["lr"])} for each in options]

    def _last_options(self, lrs: list[float]) -> list[Group]:
        """What the last step wrote into each group, given the rates that it wrote."""
        return [{"lr": lr} for lr in lrs]

    def _restore(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)
