"""Scales a loss, so that small gradients survive float16."""

import math
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.amp.autocast_mode import can_enable
from tinygrad_like.autograd import no_grad
from tinygrad_like.optim.optimizer import Optimizer

Outputs = TypeVar("Outputs", bound=Tensor | Iterable[Any])
# The scale and its inverse must both be float32 numbers.
_SMALLEST, _TOO_LARGE = 2.0**-126, 2.0**128


class GradScaler:
    """Use as `scale(loss).backward()`, `step(optimizer)` and `update()`.

    A step whose gradients overflow is skipped, and the scale shrinks by `backoff_factor`. After
    `growth_interval` good steps in a row it grows by `growth_factor`. Disabled, it does nothing.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._enabled = can_enable("GradScaler", _C.device(device).type, enabled)
        self._settings = _checked(
            {
                "scale": float(init_scale),
                "growth_factor": growth_factor,
                "backoff_factor": backoff_factor,
                "growth_interval": growth_interval,
                "_growth_tracker": 0,
            }
        )
        # Since the last update: each unscaled optimizer's test of its gradients, and which stepped.
        self._are_finite: dict[int, list[Tensor]] = {}
        self._overflowed: dict[int, bool] = {}

    def scale(self, outputs: Outputs) -> Outputs:
        """A tensor, or each of a list or tuple of them, times the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            # The default scale is itself beyond float16.
            wide = outputs.float() if outputs.dtype is _C.float16 else outputs
            return cast(Outputs, wide * self.get_scale())
        scaled = [self.scale(output) for output in outputs]
        return cast(Outputs, tuple(scaled) if isinstance(outputs, tuple) else scaled)

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divides the optimizer's gradients by the scale. Call it before clipping them."""
        if not self._enabled:
            return
        if id(optimizer) in self._are_finite:
            raise RuntimeError(
                "GradScaler: unscale_() or step() has already been called for this optimizer "
                "since the last update()"
            )
        params = [param for group in optimizer.param_groups for param in group["params"]]
        grads = [param.grad for param in params if param.grad is not None]
        if any(grad.dtype is _C.float16 for grad in grads):
            raise ValueError(
                "GradScaler: float16 gradients cannot be unscaled; keep the model in float32, and "
                "run it under autocast"
            )
        with no_grad():
            inverse = 1 / self.get_scale()
            self._are_finite[id(optimizer)] = [g.mul_(inverse).isfinite().all() for g in grads]

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Unscales the gradients if that is still to do, and steps unless one is not finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if args or "closure" in kwargs:
            raise RuntimeError("GradScaler: step() takes no closure while it is enabled")
        if id(optimizer) in self._overflowed:
            raise RuntimeError("GradScaler: step() has already been called since the last update()")
        if id(optimizer) not in self._are_finite:
            self.unscale_(optimizer)
        self._overflowed[id(optimizer)] = self._has_overflowed(id(optimizer))
        return None if self._overflowed[id(optimizer)] else optimizer.step(**kwargs)

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Adjusts the scale after a step, or sets it to `new_scale`."""
        if not self._enabled:
            return
        state = self._settings
        if new_scale is not None:
            self._set("scale", float(new_scale))
        elif not self._are_finite:
            raise RuntimeError("GradScaler: call step() or unscale_() before update()")
        elif any(map(self._has_overflowed, self._are_finite)):
            shrunk = max(state["scale"] * state["backoff_factor"], _SMALLEST)
            state.update(scale=shrunk, _growth_tracker=0)
        elif state["_growth_tracker"] + 1 < state["growth_interval"]:
            state["_growth_tracker"] += 1
        else:
            grown = state["scale"] * state["growth_factor"]
            state.update(scale=grown if grown < _TOO_LARGE else state["scale"], _growth_tracker=0)
        self._are_finite, self._overflowed = {}, {}

    def is_enabled(self) -> bool:
        """Whether it scales at all."""
        return self._enabled

    def get_scale(self) -> float:
        """What a loss is multiplied by."""
        return float(self._settings["scale"]) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """What the scale is multiplied by when it grows."""
        return float(self._settings["growth_factor"])

    def set_growth_factor(self, new_factor: float) -> None:
        """Changes the growth factor."""
        self._set("growth_factor", new_factor)

    def get_backoff_factor(self) -> float:
        """What the scale is multiplied by after an overflow."""
        return float(self._settings["backoff_factor"])

    def set_backoff_factor(self, new_factor: float) -> None:
        """Changes the backoff factor."""
        self._set("backoff_factor", new_factor)

    def get_growth_interval(self) -> int:
        """After how many steps without an overflow the scale grows."""
        return int(self._settings["growth_interval"])

    def set_growth_interval(self, new_interval: int) -> None:
        """Changes the growth interval."""
        self._set("growth_interval", new_interval)

    def state_dict(self) -> dict[str, Any]:
        """The scale and its schedule; empty if disabled."""
        return dict(self._settings) if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Goes back to a state from `state_dict`. Disabled, it does nothing."""
        if not self._enabled:
            return
        if missing := sorted(self._settings.keys() - state_dict.keys()):
            raise RuntimeError(
                f"GradScaler: the state_dict lacks {missing}; was it saved by a disabled scaler?"
            )
        self._settings = _checked({key: state_dict[key] for key in self._settings})

    def _set(self, name: str, value: float) -> None:
        self._settings = _checked(self._settings | {name: value})

    def _has_overflowed(self, key: int) -> bool:
        if key in self._overflowed:
            return self._overflowed[key]
        tests = self._are_finite[key]
        # One read, so one wait for the GPU.
        return bool(tests) and not _C.stack([test.to(tests[0].device) for test in tests]).all()


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    ranges = {
        "scale": (0, _TOO_LARGE),
        "growth_factor": (1, math.inf),
        "backoff_factor": (0, 1),
        "growth_interval": (0, math.inf),
        "_growth_tracker": (-1, math.inf),
    }
    for name, (low, high) in ranges.items():
        if not low < settings[name] < high:
            raise ValueError(
                f"GradScaler: {name} must be above {low} and below {high:g}, got {settings[name]}"
            )
    return settings
