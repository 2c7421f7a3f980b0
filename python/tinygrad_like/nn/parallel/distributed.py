"""Data parallelism: each rank trains a copy of the model on its own share of the batch."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._tree import map_leaves
from tinygrad_like.distributed._group import get_world_size, is_initialized, world_for
from tinygrad_like.nn._arguments import Device
from tinygrad_like.nn.modules.module import Module
from tinygrad_like.nn.parallel import _replicas
from tinygrad_like.nn.parallel._drift import DriftCheck

_NAME = "DistributedDataParallel"


class DistributedDataParallel(Module):
    """Starts `module` from rank 0's state, and makes `backward()` average its gradients.

    Buffers follow rank 0's after each such pass, unless `forward_sync_buffers` is False;
    `broadcast_buffers=False` leaves them alone at the start too. `device_ids` names one device to
    move tensor arguments to, and `output_device` one for the results. Unused parameters are always
    found, so `find_unused_parameters`, like the two hints after it, changes nothing.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Device | int] | None = None,
        output_device: Device | int = None,
        *,
        broadcast_buffers: bool | None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"{_NAME}: expected a Module, got {type(module).__name__}")
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise RuntimeError(f"{_NAME}: no parameter requires grad, so use the module unwrapped")
        if device_ids and len(device_ids) > 1:
            raise ValueError(f"{_NAME}: got {len(device_ids)} device_ids; start one rank for each")
        if bucket_cap_mb is not None and not bucket_cap_mb >= 0:
            raise ValueError(f"{_NAME}: bucket_cap_mb must be 0 or more, got {bucket_cap_mb}")
        self.module = module
        self.device_ids = device_ids
        self.output_device = output_device
        self.require_backward_grad_sync = True

        with_buffers = broadcast_buffers is None or broadcast_buffers
        if forward_sync_buffers is None:
            forward_sync_buffers = with_buffers
        bucket_bytes = 2**20 * (25 if bucket_cap_mb is None else bucket_cap_mb)
        world = world_for(_NAME)
        _replicas.require_same_model(world, module, with_buffers or forward_sync_buffers)
        state = [*module.parameters(), *(module.buffers() if with_buffers else ())]
        with world.call(
            f"{_NAME}({broadcast_buffers=}, {forward_sync_buffers=}, {bucket_cap_mb=})"
        ):
            _replicas.copy_from_rank_0(world, state, bucket_bytes)
        world.models_wrapped += 1
        name = f"wrapped model {world.models_wrapped}, a {type(module).__name__}"
        self._averager = _Averager(module, name, bucket_bytes, forward_sync_buffers)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.device_ids:
            args, kwargs = _moved((args, kwargs), self.device_ids[0])
        output = self.module(*args, **kwargs)
        if self.output_device is not None:
            output = _moved(output, self.output_device)
        is_alone = is_initialized() and get_world_size() == 1
        if _C.is_grad_enabled() and not is_alone:
            self._averager.stop_watching()
            if self.require_backward_grad_sync:
                self._averager.watch(self.module, output)
        return output

    def no_sync(self) -> _NoSync:
        """Gradients of forward passes in this block add up locally, until the next outside it."""
        return _NoSync(self)


class _NoSync(_C.Mode, contextlib.ContextDecorator):
    _exchange = staticmethod(_C.exchange_item)

    def __init__(self, model: DistributedDataParallel) -> None:
        self._arguments = (vars(model), "require_backward_grad_sync", False)


class _Averager:
    """Notices a backward pass through the model, and averages the gradients at its end."""

    def __init__(self, module: Module, name: str, bucket_bytes: float, with_buffers: bool) -> None:
        self.module = module
        self.name = name
        self.parameters: list[Tensor] = list(module.parameters())
        self.bucket_bytes = bucket_bytes
        self.with_buffers = with_buffers
        self.hooks: list[_C.HookHandle] = []
        self.is_due = False
        self.drift = DriftCheck()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"hooks": []}

    def watch(self, module: Module, output: object) -> None:
        if list(map(id, module.parameters())) != list(map(id, self.parameters)):
            raise RuntimeError(
                f"{_NAME}: parameters were added, removed or replaced after wrapping, so they may "
                "differ between ranks; wrap the changed model anew"
            )
        averager = weakref.ref(self)  # The parameters' hooks must not keep the parameters alive.

        def on_gradient(gradient: Tensor) -> None:
            if (self := averager()) is not None:
                self.is_due = True
                _C.after_backward(self.average)

        # The output's hooks catch a pass that reaches no parameter on this rank, and any later
        # pass over the same graph. The parameters' catch a loss that bypasses the output.
        self.hooks = [p.register_hook(on_gradient) for p in self.parameters if p.requires_grad]
        for tensor in _tensors_in(output) if self.hooks else ():
            if tensor.grad_fn is not None:
                tensor.register_hook(on_gradient)

    def stop_watching(self) -> None:
        while self.hooks:
            self.hooks.pop().remove()

    def average(self) -> None:
        if not self.is_due:  # Each hook has asked for this call.
            return
        self.is_due = False
        self.stop_watching()
        buffers = list(self.module.buffers()) if self.with_buffers else []
        world = world_for(_NAME)
        # Python hashes a tuple of numbers alike in every process.
        sizes = [(t.numel(), t.itemsize, t.dtype is _C.float16) for t in self.parameters + buffers]
        checksum = hash(tuple(sizes)) % 2**32
        call = f"backward() through {self.name} (sizes and dtypes: {checksum:08x})"
        is_used = [parameter.grad is not None for parameter in self.parameters]
        # So that a slow rank is waited for at the roll call, and not in the middle of a transfer.
        _C.run_jit_queue()
        self.drift.before_step(world, self.module, call)
        with world.call(call, note=hash(tuple(is_used))) as all_use_the_same:
            self.drift.count_step()
            if not all_use_the_same:
                is_used = _replicas.on_any_rank(world, is_used)
            used = itertools.compress(self.parameters, is_used)  # The others' .grad stays None.
            _replicas.average_gradients(world, used, self.bucket_bytes)
            if buffers:
                _replicas.copy_from_rank_0(world, buffers, self.bucket_bytes)


def _tensors_in(output: object) -> Iterator[Tensor]:
    """Looks inside containers and objects such as dataclasses, but not inside modules."""
    pending, seen = [output], set()
    while pending:
        value = pending.pop()
        if isinstance(value, Tensor):
            yield value
        elif id(value) not in seen and not callable(value):
            seen.add(id(value))
            if isinstance(value, (list, tuple, set)):
                pending += value
            elif isinstance(value, Mapping):
                pending += value.values()
            else:
                pending += getattr(value, "__dict__", {}).values()


def _moved(value: Any, device: Device | int) -> Any:
    return map_leaves(lambda leaf: leaf.to(device) if isinstance(leaf, Tensor) else leaf, value)
