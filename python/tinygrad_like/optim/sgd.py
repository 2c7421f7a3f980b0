"""Stochastic gradient descent."""

from tinygrad_like._C import Expr, Tensor
from tinygrad_like._common._checks import require_non_negative
from tinygrad_like.optim.optimizer import Group, Optimizer, ParamsT, State, descent_gradient


class SGD(Optimizer):
    """Gradient descent, with classical or Nesterov momentum if `momentum` is not 0."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
            "foreach": foreach,
            "fused": fused,
        }
        super().__init__(params, defaults)

    @staticmethod
    def formula(param: Expr, grad: Expr, state: State, group: Group) -> Expr:
        grad = descent_gradient(param, grad, group)
        if momentum := group["momentum"]:
            velocity = state.get("momentum_buffer")
            if velocity is None:
                velocity = grad
            elif group["dampening"]:
                velocity = momentum * velocity + (1 - group["dampening"]) * grad
            else:
                velocity = momentum * velocity + grad
            state["momentum_buffer"] = velocity
            grad = grad + momentum * velocity if group["nesterov"] else velocity
        return param - float(group["lr"]) * grad

    def _check_group(self, group: Group) -> None:
        require_non_negative(self, group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and not (group["momentum"] or self.defaults["momentum"]):
            raise ValueError("SGD: nesterov=True needs a momentum above 0")
        if group["nesterov"] and group["dampening"]:
            raise ValueError(f"SGD: nesterov=True needs dampening=0, got {group['dampening']}")
