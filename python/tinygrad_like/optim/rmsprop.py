"""RMSprop (Tieleman and Hinton, 2012; the centred form is from Graves, 2013)."""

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


class RMSprop(Optimizer):
    """Divides the gradient by its running root mean square, or if `centered` by its deviation."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "alpha": alpha,
            "eps": eps,
            "centered": centered,
            "weight_decay": weight_decay,
            "foreach": foreach,
            "maximize": maximize,
        }
        super().__init__(params, defaults)

    @staticmethod
    def formula(param: Expr, grad: Expr, state: State, group: Group) -> Expr:
        alpha, momentum = group["alpha"], group["momentum"]
        grad = descent_gradient(param, grad, group)
        state["step"] = state.get("step", 0) + 1
        square = average_square(state.get("square_avg", 0.0), grad, alpha)
        state["square_avg"] = square
        if group["centered"]:
            mean = state["grad_avg"] = alpha * state.get("grad_avg", 0.0) + (1 - alpha) * grad
            # Under a steady gradient, rounding can take the variance below zero.
            square = (square - mean.square()).clamp_min(0.0)
        update: Expr = grad / (square.sqrt() + group["eps"])
        if momentum:
            update = momentum * state.get("momentum_buffer", 0.0) + update
            state["momentum_buffer"] = update
        return param - float(group["lr"]) * update

    def _check_group(self, group: Group) -> None:
        require_non_negative(self, group, "lr", "eps", "weight_decay", "momentum")
        require_range(self, "alpha", group["alpha"], high=1)
