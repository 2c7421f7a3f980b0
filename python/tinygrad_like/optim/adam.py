"""Adam (Kingma and Ba, 2015)."""

from collections.abc import Collection
from numbers import Real

from tinygrad_like._C import Expr, Tensor
from tinygrad_like._common._checks import require_non_negative
from tinygrad_like.optim.optimizer import (
    Group,
    Optimizer,
    ParamsT,
    State,
    average_square,
    descent_gradient,
)


class Adam(Optimizer):
    """Steps along the running mean of the gradient, divided by its running root mean square."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "maximize": maximize,
            "foreach": foreach,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, defaults)

    @staticmethod
    def formula(param: Expr, grad: Expr, state: State, group: Group) -> Expr:
        lr = float(group["lr"])
        beta1, beta2 = group["betas"]
        if group["decoupled_weight_decay"] and group["weight_decay"]:
            param = param * (1 - lr * group["weight_decay"])
            grad = -grad if group["maximize"] else grad
        else:
            grad = descent_gradient(param, grad, group)

        step = state["step"] = state.get("step", 0) + 1
        mean: Expr = beta1 * state.get("exp_avg", 0.0) + (1 - beta1) * grad
        square = average_square(state.get("exp_avg_sq", 0.0), grad, beta2)
        state["exp_avg"], state["exp_avg_sq"] = mean, square
        if group["amsgrad"]:
            square = state["max_exp_avg_sq"] = square.maximum(state.get("max_exp_avg_sq", square))

        # Both averages start from zero, so each is too small by the factor 1 - beta ** step.
        # Correcting the rate and eps instead of the averages saves two operations an element.
        root_bias: float = (1 - beta2**step) ** 0.5
        rate: float = lr * root_bias / (1 - beta1**step)
        eps: float = group["eps"] * root_bias
        return param - rate * (mean / (square.sqrt() + eps))

    def _check_group(self, group: Group) -> None:
        require_non_negative(self, group, "lr", "eps", "weight_decay")
        betas = group["betas"]
        if not (isinstance(betas, Collection) and len(betas) == 2 and all(map(_is_decay, betas))):
            raise ValueError(f"{self._name}: betas must be two numbers in [0, 1), got {betas!r}")


def _is_decay(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < 1
