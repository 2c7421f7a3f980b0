"""The base class of all layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, Tensor
from tinygrad_like._common._atomic import Call, call_as_one
from tinygrad_like.nn._arguments import Device, DType
from tinygrad_like.nn.modules import _state
from tinygrad_like.nn.modules._hooks import Hook, Hooks, RemovableHandle
from tinygrad_like.nn.modules._members import Members
from tinygrad_like.nn.parameter import Buffer, Parameter

__all__ = ["Module"]


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Module(_C.Callable):
    """A layer or a model: assign its parameters and layers in `__init__`, and define `forward`.

    Calling the module runs `forward`, between its hooks if it has any.
    """

    _shown: ClassVar[tuple[str, ...]] = ()  # The attributes that repr prints.

    training: bool
    _parameter_table: dict[str, Any]
    _buffer_table: dict[str, Any]
    _module_table: dict[str, Any]
    _unsaved_buffers: set[str]
    _hooks: Hooks
    _hooked: bool

    def __init__(self) -> None:
        vars(self).update(
            training=True,
            _parameter_table={},
            _buffer_table={},
            _module_table={},
            _unsaved_buffers=set(),
            _hooks=Hooks(),
            _hooked=False,
        )

    def _missing_forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Each subclass defines it; call the module, so that hooks run."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward()")

    # Declared as an attribute, so that each subclass may give it a signature of its own.
    forward: Callable[..., Any] = _missing_forward

    if TYPE_CHECKING:  # At run time this would slow down every attribute lookup.

        def __getattr__(self, name: str) -> Any: ...

    # Members

    @property
    def _parameters(self) -> Members:
        return Members(self, self._parameter_table, Parameter)

    @property
    def _buffers(self) -> Members:
        return Members(self, self._buffer_table, Tensor)

    @property
    def _modules(self) -> Members:
        return Members(self, self._module_table, Module)

    def _members_holding(self, name: str) -> Members | None:
        if name in self._parameter_table:
            return self._parameters
        if name in self._buffer_table:
            return self._buffers
        return self._modules if name in self._module_table else None

    def __setattr__(self, name: str, value: Any) -> None:
        if "_module_table" not in vars(self):
            if isinstance(value, (Parameter, Buffer, Module)):
                raise AttributeError(
                    f"{type(self).__name__}: call super().__init__() before assigning {name!r}"
                )
            super().__setattr__(name, value)
        elif isinstance(value, Parameter):
            self._parameters[name] = value
        elif isinstance(value, Module) and name not in self._parameter_table:
            self._modules[name] = value
        elif (members := self._members_holding(name)) is not None:
            members[name] = value
        elif isinstance(value, Buffer):
            self._buffers[name] = value
            if not value.persistent:
                self._unsaved_buffers.add(name)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if (members := self._members_holding(name)) is not None:
            del members[name]
        else:
            super().__delattr__(name)

    def __copy__(self) -> Self:
        """The same members in tables of its own, so that assigning to one leaves the other be."""
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        for table in ("_parameter_table", "_buffer_table", "_module_table", "_unsaved_buffers"):
            vars(twin)[table] = vars(self)[table].copy()
        return twin

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter; None reserves the name."""
        self._parameters.register(name, param)

    def _new_parameter(
        self, name: str, shape: tuple[int, ...] | None, device: Device, dtype: DType
    ) -> None:
        """Register a parameter of zeros for a layer to initialise, or None if it has no shape."""
        data = None if shape is None else _C.zeros(shape, device=device, dtype=dtype)
        self.register_parameter(name, None if data is None else Parameter(data))

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that moves with the module and, if `persistent`, is in its state dict."""
        self._buffers.register(name, tensor)
        if persistent:
            self._unsaved_buffers.discard(name)
        else:
            self._unsaved_buffers.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._modules.register(name, module)

    register_module = add_module

    def _find(self, target: str, kind: str) -> Any:
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        member = getattr(owner, f"_{kind}_table").get(name)
        if member is None:
            raise AttributeError(f"{type(owner).__name__} has no {kind} {name!r}")
        return member

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path, such as "blocks.0.attention"."""
        module: Module = self._find(target, "module") if target else self
        return module

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        parameter: Parameter = self._find(target, "parameter")
        return parameter

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        buffer: Tensor = self._find(target, "buffer")
        return buffer

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put `module` at a dotted path, which must be in use already if `strict`."""
        if strict:
            self._find(target, "module")
        path, _, name = target.rpartition(".")
        self.get_submodule(path).add_module(name, module)

    # Walking the tree. Whatever is reachable twice is listed once, under its first name.

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, parents first, with their dotted paths."""
        seen = set() if memo is None else memo
        pending = [(prefix, self)]
        while pending:
            path, module = pending.pop()
            if module is None or module in seen:
                continue
            if remove_duplicate:
                seen.add(module)
            yield path, module
            for name, child in reversed(module._module_table.items()):
                pending.append((_join(path, name), child))

    def _named_members(
        self, table: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        seen = set()
        for path, owner in owners:
            for name, member in getattr(owner, table).items():
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen.add(id(member))
                    yield _join(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their dotted paths. By default a tied one comes once."""
        return self._named_members("_parameter_table", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their dotted paths. By default a tied one comes once."""
        return self._named_members("_buffer_table", prefix, recurse, remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly below this one, with their names."""
        return self._named_members("_module_table", "", recurse=False, remove_duplicate=True)

    def modules(self) -> Iterator[Module]:
        """This module and all below it, parents first."""
        return (module for _, module in self.named_modules())

    def children(self) -> Iterator[Module]:
        """The modules directly below this one."""
        return (child for _, child in self.named_children())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each parameter once; with `recurse`, also those of the modules below."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer once; with `recurse`, also those of the modules below."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Modes and gradients

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch statistics on, or off if `mode` is False."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode must be True or False, got {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaw or freeze every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear every parameter's gradient."""
        _C.zero_grad([{"params": list(self.parameters())}], set_to_none)

    # Devices and dtypes

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move and cast in place, with the arguments of `Tensor.to`.

        Only floating-point tensors are cast. Parameters stay the same objects, so ties and
        optimizers keep working.
        """

        def convert(tensor: Tensor) -> Tensor:
            if tensor.is_floating_point():
                return tensor.detach().to(*args, **kwargs)
            return tensor.to(_C.empty(0, device=tensor.device).to(*args, **kwargs).device)

        dtype = convert(_C.empty(0)).dtype
        if not dtype.is_floating_point:
            raise DTypeError(f"Module.to: expected a floating-point dtype, got {dtype.name}")

        # Convert everything before changing anything: memory may run out halfway.
        changes: list[Call] = []
        for p in self.parameters():
            grad = None if p.grad is None else convert(p.grad)
            changes += [(setattr, p, "data", convert(p)), (setattr, p, "grad", grad)]
        buffers = {id(b): convert(b).requires_grad_(b.requires_grad) for b in self.buffers()}
        for module in self.modules():
            for name, buffer in module.named_buffers(recurse=False, remove_duplicate=False):
                changes += module._buffers.replacement(name, buffers[id(buffer)])
        call_as_one(changes)
        return self

    def float(self) -> Self:
        """Convert the float parameters and buffers to float32."""
        return self.to(_C.float32)

    def double(self) -> Self:
        """Convert the float parameters and buffers to float64."""
        return self.to(_C.float64)

    def half(self) -> Self:
        """Convert the float parameters and buffers to float16."""
        return self.to(_C.float16)

    def bfloat16(self) -> Self:
        """Convert the float parameters and buffers to bfloat16."""
        return self.to(_C.bfloat16)

    def cpu(self) -> Self:
        """Move the parameters and buffers to the CPU."""
        return self.to("cpu")

    def cuda(self, device: Device | int = None) -> Self:
        """Move the parameters and buffers to a GPU, by default the current one."""
        return self.to(_C.empty(0).cuda(device).device)

    # State

    def state_dict(
        self,
        *,
        destination: dict[str, Tensor] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Tensor]:
        """Parameters and persistent buffers by dotted name. They share the module's memory."""
        state = OrderedDict() if destination is None else destination
        for name, tensor in (self._parameter_table | self._buffer_table).items():
            if tensor is not None and name not in self._unsaved_buffers:
                state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._module_table.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _state.IncompatibleKeys:
        """Copy `state_dict` in, or name all that does not fit and change nothing.

        Without `strict`, missing and unexpected keys are returned instead of raised. With `assign`,
        the module takes over the tensors' memory and dtype.
        """
        tensors = Module.state_dict(self, keep_vars=True)
        return _state.load(type(self).__name__, tensors, state_dict, strict, assign)

    # Hooks

    def _add_hook(
        self, siblings: list[RemovableHandle], hook: Hook, prepend: bool, with_kwargs: bool = False
    ) -> RemovableHandle:
        self._hooked = True
        return RemovableHandle(siblings, hook, prepend, with_kwargs)

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Run `hook(module, args[, kwargs])` before `forward`; it may return new arguments."""
        return self._add_hook(self._hooks.before_forward, hook, prepend, with_kwargs)

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Run `hook(module, args[, kwargs], output)` after `forward`; it may return an output."""
        return self._add_hook(self._hooks.after_forward, hook, prepend, with_kwargs)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Run `hook(module, grad_output)` first in backward; it may return a new `grad_output`."""
        return self._add_hook(self._hooks.before_backward, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Run `hook(module, grad_input, grad_output)`; it may return a new `grad_input`."""
        return self._add_hook(self._hooks.after_backward, hook, prepend)

    def _call_with_hooks(self, *args: Any, **kwargs: Any) -> Any:
        """What the native `__call__` runs instead of `forward` while `_hooked` is true."""
        if not self._hooks:
            self._hooked = False
        return self._hooks.call(self, args, kwargs)

    # Printing

    def extra_repr(self) -> str:
        """The module's own settings, for `repr`."""

        def setting(name: str) -> object:
            value = getattr(self, name)
            return value is not None if name in self._parameter_table else value

        return ", ".join(f"{name}={setting(name)!r}" for name in self._shown)

    def _unusual(self, **usual: object) -> str:
        """For `extra_repr`: ", name=value" for each attribute that differs from its usual value."""
        names = [name for name, value in usual.items() if getattr(self, name) != value]
        return "".join(f", {name}={getattr(self, name)!r}" for name in names)

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._module_table.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_reprs()
        if not children and "\n" not in settings:
            return f"{type(self).__name__}({settings})"
        body = "\n".join(filter(None, [settings, *children])).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"
