"""Muon (Jordan and others, 2024): momentum, orthogonalised by a Newton-Schulz iteration."""

import math
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Expr, Tensor
from tinygrad_like._common._checks import require_choice, require_count, require_non_negative
from tinygrad_like._common._precision import widened
from tinygrad_like.autograd import no_grad
from tinygrad_like.optim.optimizer import Closure, Group, Optimizer, ParamsT, State, evaluate


def orthogonalize(
    matrix: Tensor, coefficients: tuple[float, float, float], steps: int, eps: float
) -> Tensor:
    """Keep the singular vectors of `matrix`, and push its singular values towards 1."""
    a, b, c = coefficients
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix / matrix.norm().clamp_min(eps)  # now no singular value exceeds 1
    for _ in range(steps):
        # Maps each singular value s to a s + b s^3 + c s^5, through the smaller Gram matrix.
        gram = x.T @ x if tall else x @ x.T
        polynomial = b * gram + c * (gram @ gram)
        x = a * x + (x @ polynomial if tall else polynomial @ x)
    return x


class Muon(Optimizer):
    """For the weight matrices of hidden layers. Give all other parameters to AdamW.

    With `adjust_lr_fn="match_rms_adamw"` it takes the `lr` and `weight_decay` that suit AdamW.
    `ns_steps` is at most 1000.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "weight_decay": weight_decay,
            "momentum": momentum,
            "nesterov": nesterov,
            "ns_coefficients": ns_coefficients,
            "eps": eps,
            "ns_steps": ns_steps,
            "adjust_lr_fn": adjust_lr_fn,
        }
        super().__init__(params, defaults)

    def step(self, closure: Closure | None = None) -> Any:
        """Update every parameter that has a gradient. Returns the loss of `closure`, if given."""
        loss = None if closure is None else evaluate(closure)
        # The matrix products come first and change nothing, so Ctrl-C cannot split the step.
        prepared = {
            param: self._prepare(param, widened(param.grad), group)
            for group in self.param_groups
            for param in group["params"]
            if param.grad is not None
        }
        for param, parts in prepared.items():
            if parts["momentum_buffer"] is not (state := self.state[param]).get("momentum_buffer"):
                _C.restore_if_jit_fails([state])
                state["momentum_buffer"] = parts["momentum_buffer"]
        _C.update_parameters(self.formula, self.param_groups, prepared)
        return loss

    @staticmethod
    def formula(param: Expr, grad: Expr, state: State, group: Group) -> Expr:
        lr = float(group["lr"])
        state["momentum_buffer"] = state["next_buffer"]
        update: Expr = lr * state["scale"] * state["direction"]
        kept: float = 1 - lr * group["weight_decay"]
        return param * kept - update

    @no_grad()
    def _prepare(self, param: Tensor, grad: Tensor, group: Group) -> State:
        """All that `formula` needs of one parameter and cannot compute element by element."""
        momentum, buffer = group["momentum"], self.state[param].get("momentum_buffer")
        buffer = _C.zeros_like(param, dtype=grad.dtype) if buffer is None else widened(buffer)
        next_buffer = buffer.lerp(grad, 1 - momentum)
        ahead = grad.lerp(next_buffer, momentum) if group["nesterov"] else next_buffer
        direction = orthogonalize(ahead, group["ns_coefficients"], group["ns_steps"], group["eps"])
        rows, columns = param.shape
        if group["adjust_lr_fn"] == "match_rms_adamw":
            scale = 0.2 * math.sqrt(max(rows, columns))
        else:
            scale = math.sqrt(rows / columns) if rows > columns > 0 else 1.0
        return {
            "momentum_buffer": buffer,
            "next_buffer": next_buffer,
            "direction": direction,
            "scale": scale,
        }

    def _check_group(self, group: Group) -> None:
        require_non_negative(self, group, "lr", "weight_decay", "momentum", "eps")
        require_count(self, "ns_steps", group["ns_steps"], least=0, most=1000)
        require_choice(
            self, "adjust_lr_fn", group["adjust_lr_fn"], (None, "original", "match_rms_adamw")
        )
        if len(coefficients := group["ns_coefficients"]) != 3:
            raise ValueError(f"Muon: ns_coefficients must be three numbers, got {coefficients}")
        for param in group["params"]:
            if param.ndim != 2:
                raise ValueError(
                    f"Muon: takes only matrices, got a parameter of shape {tuple(param.shape)}; "
                    "give that one to another optimizer, such as AdamW"
                )
