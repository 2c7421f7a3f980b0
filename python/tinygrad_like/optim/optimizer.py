"""The base class of all optimizers: parameter groups, state and the step."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

from tinygrad_like._C import Expr, Tensor, float32, update_parameters, zero_grad
from tinygrad_like._common._precision import HALVES, widened
from tinygrad_like.autograd import enable_grad
from tinygrad_like.optim._rollback import all_or_nothing

Group = dict[str, Any]
State = dict[str, Any]
ParamsT = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]
Closure = Callable[[], Any]

required: Any = object()
"""As a default, marks an option that every parameter group must set itself."""

_HINTS = {"foreach", "fused"}
_MEMBERS = {"params", "param_names"}


def evaluate(closure: Closure) -> Any:
    """Call a closure that computes gradients, even from inside `no_grad`."""
    with enable_grad():
        return closure()


def average_square(average: Expr | float, value: Expr, decay: float) -> Expr:
    """The running mean of squares. Weighting first keeps it finite where the square is not."""
    return (1 - decay) * value * value + decay * average


def descent_gradient(param: Expr, grad: Expr, group: Group) -> Expr:
    """The gradient of what is minimised, with `maximize` and the L2 `weight_decay` applied."""
    if group["maximize"]:
        grad = -grad
    if group["weight_decay"]:
        grad = grad + group["weight_decay"] * param
    return grad


class Optimizer:
    """Base class. A subclass either states `formula` or overrides `step`.

    `params` holds tensors, (name, tensor) pairs, or dicts that each have "params" and the options
    that differ from `defaults`.
    """

    # For schedulers that are loaded too: the groups as they were loaded, until a schedule moves
    # on, and whether a scheduler was made since, which sets the rates of its first epoch.
    _loaded_groups: list[Group] | None = None
    _has_new_scheduler = False

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        if isinstance(params, Tensor | dict) or not isinstance(params, Iterable):
            raise TypeError(
                f"{self._name}: params must be an iterable of tensors or of dicts, got "
                f"{type(params).__name__}; pass model.parameters() or a list"
            )
        entries = self._as_list(params)
        if not entries:
            raise ValueError(
                f"{self._name}: got an empty parameter list; a generator such as "
                "model.parameters() can be read only once"
            )
        for group in entries if isinstance(entries[0], dict) else [{"params": entries}]:
            self.add_param_group(group)

    @staticmethod
    def formula(param: Expr, grad: Expr, state: State, group: Group) -> Expr:
        """Return the new parameter, and assign the new state into `state`.

        `param`, `grad` and the tensors in `state` are symbols that take elementwise operations.
        The result runs as one fused kernel. `state` is empty on a parameter's first step.
        """
        raise NotImplementedError("an Optimizer subclass must define formula() or step()")

    def step(self, closure: Closure | None = None) -> Any:
        """Update every parameter that has a gradient. Returns the loss of `closure`, if given."""
        loss = None if closure is None else evaluate(closure)
        update_parameters(self.formula, self.param_groups, self.state)
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop all gradients, or fill them with zeros if `set_to_none` is false."""
        zero_grad(self.param_groups, set_to_none)

    def add_param_group(self, param_group: Group) -> None:
        """Start to optimize more parameters, such as layers that were frozen until now."""
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError(f'{self._name}: a parameter group must be a dict that has "params"')
        group = {**self.defaults, **param_group, **self._members(param_group["params"])}
        for option, value in group.items():
            if value is required:
                raise ValueError(f"{self._name}: a parameter group lacks the option {option}")
        self._check_group(group)
        # The caller's dict becomes the group, so that their later changes to it take effect.
        param_group.update(group)
        self.param_groups.append(param_group)

    def state_dict(self) -> dict[str, Any]:
        """The state and the groups, with each parameter replaced by its position.

        The state is not copied: use `copy.deepcopy` for a snapshot that later steps leave alone.
        """
        position = {param: i for i, param in enumerate(self._parameters())}
        return {
            "state": {position.get(key, key): state for key, state in self.state.items() if state},
            "param_groups": [
                {**group, "params": [position[param] for param in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of the state and options in `state_dict`, or raise and change nothing."""
        if not {"state", "param_groups"} <= state_dict.keys():
            raise ValueError(
                f'{self._name}: a state_dict has "state" and "param_groups", got {list(state_dict)}'
            )
        saved_groups = deepcopy(state_dict["param_groups"])
        self._check_saved_groups(saved_groups)
        groups, param_at = [], dict[int, Tensor]()
        for group, saved in zip(self.param_groups, saved_groups, strict=True):
            param_at.update(zip(dict.fromkeys(saved["params"]), group["params"], strict=True))
            groups.append(saved | {key: group[key] for key in _MEMBERS & group.keys()})

        state: defaultdict[Tensor, Any] = defaultdict(dict)
        for key, saved in state_dict["state"].items():
            if key in param_at:
                state[param_at[key]] = self._restore_state(param_at[key], saved)
            else:
                state[key] = deepcopy(saved)
        all_or_nothing([vars(self)], self._adopt, state, groups)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __repr__(self) -> str:
        lines = [f"{self._name} ("]
        for index, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {index}")
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _parameters(self) -> list[Tensor]:
        return [param for group in self.param_groups for param in group["params"]]

    def _adopt(self, state: dict[Tensor, Any], groups: list[Group]) -> None:
        self.__setstate__({"state": state, "param_groups": groups})
        # A scheduler writes into a tensor `lr`.
        self._loaded_groups = [group | {"lr": deepcopy(group.get("lr"))} for group in groups]
        self._has_new_scheduler = False

    def _check_group(self, group: Group) -> None:
        """Raise if a new group has options or parameters that this optimizer cannot use."""

    def _as_list(self, entries: Iterable[Any]) -> list[Any]:
        if isinstance(entries, set | frozenset):
            raise TypeError(
                f"{self._name}: a set of parameters changes its order from run to run, so saved "
                "state would not match; pass a list"
            )
        return list(entries)

    def _members(self, params: Any) -> Group:
        """A new group's "params", each listed once, and its "param_names" if names were given."""
        taken = set(self._parameters())
        names: dict[Tensor, str | None] = {}
        for entry in [params] if isinstance(params, Tensor) else self._as_list(params):
            name, param = entry if isinstance(entry, tuple) and len(entry) == 2 else (None, entry)
            if not isinstance(param, Tensor):
                raise TypeError(
                    f"{self._name}: can optimize only tensors, got {type(param).__name__}; "
                    "pass model.parameters()"
                )
            if not (param.is_leaf or param.retains_grad):
                raise ValueError(
                    f"{self._name}: a tensor of shape {tuple(param.shape)} is the result of an "
                    "operation, not a leaf; pass tensor.detach().requires_grad_()"
                )
            if param in taken:
                raise ValueError(
                    f"{self._name}: a parameter of shape {tuple(param.shape)} is in more than one "
                    "group; list a tied parameter only in the group whose options it should get"
                )
            names.setdefault(param, name)
        unnamed = list(names.values()).count(None)
        if unnamed == len(names):
            return {"params": list(names)}
        if unnamed:
            raise ValueError(f"{self._name}: give names to all of a group's parameters or to none")
        return {"params": list(names), "param_names": list(names.values())}

    def _check_saved_groups(self, saved_groups: list[Group]) -> None:
        sizes = [len(group["params"]) for group in self.param_groups]
        saved_sizes = [len(set(group["params"])) for group in saved_groups]
        if saved_sizes != sizes:
            raise ValueError(
                f"{self._name}: the state_dict has groups of {saved_sizes} parameters, but this "
                f"optimizer has groups of {sizes}"
            )
        for group in saved_groups:
            if missing := sorted(self.defaults.keys() - group.keys() - _HINTS):
                raise ValueError(
                    f"{self._name}: the state_dict lacks the options {missing}; "
                    "was it saved by another kind of optimizer?"
                )

    def _restore_state(self, param: Tensor, saved: State) -> State:
        """A copy of one parameter's saved state, on its device and in its state's dtype."""
        has_formula = type(self).formula is not Optimizer.formula
        model = widened(param.new_empty(0)) if has_formula else param
        state = {
            key: deepcopy(value) if key == "step" else _copy_like(model, value)
            for key, value in saved.items()
        }
        if has_formula:
            if isinstance(state.get("step"), Tensor):  # as PyTorch keeps it
                state["step"] = int(state["step"])
            for key, value in state.items():
                if isinstance(value, Tensor) and value.ndim:  # a subclass may add statistics
                    self._check_saved_shape(key, value, tuple(param.shape))
        return state

    def _check_saved_shape(self, key: str, saved: Tensor, shape: tuple[int, ...]) -> None:
        if tuple(saved.shape) != shape:
            raise ValueError(
                f"{self._name}: the saved {key} has shape {tuple(saved.shape)}, but {shape} is "
                "needed; are these the same parameters, in the same order?"
            )


def _copy_like(param: Tensor, value: Any) -> Any:
    if isinstance(value, Tensor):
        # A subclass's own `step` may keep float32 state for a 16-bit parameter.
        is_master = param.dtype in HALVES and value.dtype is float32
        dtype = param.dtype if value.is_floating_point() and not is_master else value.dtype
        return value.detach().to(device=param.device, dtype=dtype).clone()
    if type(value) in (list, tuple):
        return type(value)(_copy_like(param, item) for item in value)
    if type(value) is dict:
        return {key: _copy_like(param, item) for key, item in value.items()}
    return deepcopy(value)
