"""AdamW (Loshchilov and Hutter, 2019)."""

from typing import Any

from tinygrad_like._C import Tensor
from tinygrad_like.optim.adam import Adam
from tinygrad_like.optim.optimizer import ParamsT


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameter directly instead of joining the gradient."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            fused=fused,
            decoupled_weight_decay=True,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Loading what Adam saved must not turn this optimizer into Adam.
        for group in state["param_groups"]:
            group["decoupled_weight_decay"] = True
        super().__setstate__(state)
