"""Limited-memory BFGS (Liu and Nocedal, 1989)."""

import math
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._checks import require_choice, require_count, require_non_negative
from tinygrad_like._common._precision import widened
from tinygrad_like.autograd import no_grad
from tinygrad_like.optim._line_search import Probe, WolfeSearch
from tinygrad_like.optim.optimizer import Closure, Group, Optimizer, ParamsT, State, evaluate

MIN_CURVATURE = 1e-10  # a flatter step says nothing reliable about the Hessian


class LBFGS(Optimizer):
    """A quasi-Newton method for smooth, full-batch losses. Takes one parameter group.

    One `step(closure)` runs up to `max_iter` iterations. `line_search_fn="strong_wolfe"` picks
    each step's length by a search; without it the length is `lr`.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, defaults)

    def step(self, closure: Closure | None = None) -> Any:
        """Iterate on `closure`, which recomputes the gradients and returns the loss.

        Returns the first loss. If anything raises, Ctrl-C included, the whole step is undone.
        """
        if closure is None:
            raise TypeError(
                "LBFGS.step: needs a closure that calls zero_grad(), computes the loss, "
                "calls backward() and returns the loss"
            )
        (group,) = self.param_groups
        first = group["params"][0]
        saved_state = self.state[first]
        state = {"func_evals": 0, "n_iter": 0, **saved_state}
        objective = _Objective(group["params"], closure)
        start = objective.position()
        try:
            _minimize(objective, state, group)
            self.state[first] = state
        except BaseException:
            objective.move_to(start)
            self.state[first] = saved_state
            raise
        return objective.first_loss

    def _check_group(self, group: Group) -> None:
        if self.param_groups or not group["params"]:
            raise ValueError("LBFGS: takes exactly one group of parameters, which is not empty")
        require_non_negative(self, group, "lr", "max_iter", "max_eval")
        require_count(self, "history_size", group["history_size"])
        require_choice(self, "line_search_fn", group["line_search_fn"], (None, "strong_wolfe"))

    def _restore_state(self, param: Tensor, saved: State) -> State:
        # The history covers all the parameters, so it has their common dtype and total size.
        flat = _flatten([member.detach() for member in self._parameters()])
        state = super()._restore_state(flat, saved)
        if "d" in state:
            self._check_saved_shape("direction", state["d"], tuple(flat.shape))
        return state


class _Objective:
    """The loss as a function of one flat vector of all the parameters."""

    def __init__(self, params: list[Tensor], closure: Closure) -> None:
        self.params, self.closure = params, closure
        self.evaluations = 0
        self.first_loss: Any = None

    def position(self) -> Tensor:
        return _flatten([param.detach() for param in self.params])

    def move_to(self, position: Tensor) -> None:
        pieces = position.split([param.numel() for param in self.params])
        for param, piece in zip(self.params, pieces, strict=True):
            param.detach().copy_(piece.view(param.shape))

    def loss_and_grad(self) -> tuple[float, Tensor]:
        loss = evaluate(self.closure)
        if loss is None:
            raise TypeError("LBFGS.step: the closure must return the loss, got None")
        if self.evaluations == 0:
            self.first_loss = loss
        self.evaluations += 1
        grads = [_C.zeros_like(p) if p.grad is None else p.grad for p in self.params]
        return float(loss), _flatten(grads)

    def search(self, start: Probe, direction: Tensor, step: float, max_eval: int) -> Probe:
        """Move along `direction` by a step that meets the strong Wolfe conditions."""
        origin = self.position()

        def probe(step: float) -> Probe:
            self.move_to(origin + step * direction)
            loss, grad = self.loss_and_grad()
            return Probe(step, loss, _dot(grad, direction), grad)

        budget = max_eval - self.evaluations
        found = WolfeSearch(probe, start, _largest(direction), budget).run(step)
        self.move_to(origin + found.step * direction)
        return found


@no_grad()
def _minimize(objective: _Objective, state: State, group: Group) -> None:
    """Iterate until converged or out of budget. Rebinds the values in `state`, never edits them."""
    lr, tolerance = float(group["lr"]), group["tolerance_change"]
    loss, grad = objective.loss_and_grad()
    remaining = group["max_iter"]
    while remaining > 0 and not _largest(grad) <= group["tolerance_grad"]:
        remaining -= 1
        if state["n_iter"] == 0:
            state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1.0)
            step = lr / max(1.0, float(grad.abs().sum()))
        else:
            _remember(state, grad, group["history_size"])
            step = lr
        direction = _newton_direction(state, grad)
        state["n_iter"] += 1
        state.update(d=direction, t=step, prev_flat_grad=grad, prev_loss=loss)

        slope = _dot(grad, direction)
        if slope > -tolerance:
            break
        if group["line_search_fn"] is None:
            objective.move_to(objective.position() + step * direction)
            if remaining > 0:
                loss, grad = objective.loss_and_grad()
        else:
            start = Probe(0.0, loss, slope, grad)
            state["t"], loss, _, grad = objective.search(start, direction, step, group["max_eval"])

        if (
            objective.evaluations >= group["max_eval"]
            or state["t"] * _largest(direction) <= tolerance
            or abs(loss - state["prev_loss"]) < tolerance
        ):
            break
    state["func_evals"] += objective.evaluations


def _remember(state: State, grad: Tensor, history_size: int) -> None:
    """Add the last move, and the change that it made to the gradient, to the history."""
    move, change = state["d"] * state["t"], grad - state["prev_flat_grad"]
    curvature = _dot(change, move)
    if curvature > MIN_CURVATURE:
        for key, newest in (("old_stps", move), ("old_dirs", change), ("ro", 1 / curvature)):
            state[key] = [*state[key], newest][-history_size:]
        state["H_diag"] = curvature / (_dot(change, change) or math.ulp(0))


def _newton_direction(state: State, grad: Tensor) -> Tensor:
    """Minus the estimated inverse Hessian times `grad`, by the two-loop recursion."""
    history = list(zip(state["old_stps"], state["old_dirs"], map(float, state["ro"]), strict=True))
    direction = -grad
    shares = []
    for move, change, rho in reversed(history):
        shares.append(rho * _dot(move, direction))
        direction.add_(change, alpha=-shares[-1])
    direction *= state["H_diag"]
    for move, change, rho in history:
        direction.add_(move, alpha=shares.pop() - rho * _dot(change, direction))
    return direction


def _flatten(tensors: list[Tensor]) -> Tensor:
    return _C.cat([widened(tensor).reshape(-1) for tensor in tensors])


def _dot(a: Tensor, b: Tensor) -> float:
    product = float(a.dot(b))
    # The square of a float32 vector may be beyond float32.
    return product if 0 < abs(product) < math.inf else float(a.double().dot(b.double()))


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())
