"""Adagrad (Duchi, Hazan and Singer, 2011)."""

from tinygrad_like._C import Expr, Tensor
from tinygrad_like._common._checks import require_non_negative
from tinygrad_like.optim.optimizer import Group, Optimizer, ParamsT, State, descent_gradient


class Adagrad(Optimizer):
    """Divides the gradient by the root of the sum of all its squares so far."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "lr_decay": lr_decay,
            "eps": eps,
            "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value,
            "foreach": foreach,
            "maximize": maximize,
            "fused": fused,
        }
        super().__init__(params, defaults)

    @staticmethod
    def formula(param: Expr, grad: Expr, state: State, group: Group) -> Expr:
        grad = descent_gradient(param, grad, group)
        step = state["step"] = state.get("step", 0) + 1
        total: Expr = state.get("sum", float(group["initial_accumulator_value"])) + grad.square()
        state["sum"] = total
        rate: float = float(group["lr"]) / (1 + (step - 1) * group["lr_decay"])
        update: Expr = grad / (total.sqrt() + group["eps"])
        return param - rate * update

    def _check_group(self, group: Group) -> None:
        require_non_negative(
            self, group, "lr", "lr_decay", "weight_decay", "initial_accumulator_value", "eps"
        )
