"""Adadelta (Zeiler, 2012)."""

from tinygrad_like._C import Expr, Tensor
from tinygrad_like._common._checks import require_non_negative, require_range
from tinygrad_like.optim.optimizer import (
    Group,
    Optimizer,
    ParamsT,
    State,
    average_square,
    descent_gradient,
)


class Adadelta(Optimizer):
    """Scales the gradient by the size of recent updates over the size of recent gradients."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "rho": rho,
            "eps": eps,
            "weight_decay": weight_decay,
            "maximize": maximize,
            "foreach": foreach,
        }
        super().__init__(params, defaults)

    @staticmethod
    def formula(param: Expr, grad: Expr, state: State, group: Group) -> Expr:
        rho, eps = group["rho"], group["eps"]
        grad = descent_gradient(param, grad, group)
        state["step"] = state.get("step", 0) + 1
        grad_square = average_square(state.get("square_avg", 0.0), grad, rho)
        update_square = state.get("acc_delta", 0.0)
        update: Expr = (update_square + eps) ** 0.5 * (grad / (grad_square + eps).sqrt())
        state["square_avg"] = grad_square
        state["acc_delta"] = average_square(update_square, update, rho)
        return param - float(group["lr"]) * update

    def _check_group(self, group: Group) -> None:
        require_non_negative(self, group, "lr", "eps", "weight_decay")
        require_range(self, "rho", group["rho"], high=1)
