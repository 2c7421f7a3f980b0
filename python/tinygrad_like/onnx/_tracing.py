"""One run of the model, noted as the instructions that it submits.

Everything that computes passes `submit`, so nothing can be missed. What Python reads back is heard
of too, and refused if it depends on an input or a random draw. So no such value steers the model,
and a dry run, which computes none of them, submits the same instructions at little cost.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.onnx._errors import OnnxExporterError, current_site, refusal
from tinygrad_like.onnx._places import Place
from tinygrad_like.onnx._sizes import Size, Varying, first


@dataclass(slots=True)
class Instruction:
    """csrc/core/instruction.h describes each kernel's attributes and operands."""

    kernel: str
    attributes: dict[str, Any]
    inputs: list[Any]  # Places, numbers and None.
    outputs: list[Any]  # Places and None.
    line: str
    site: object = None  # The user's call, if this does more than move the values of an input.


@dataclass(slots=True)
class Storage:
    size: Size  # In bytes.
    contents: bytes | Varying | None = None  # For one that the instructions do not make.
    line: str = ""


@dataclass(slots=True)
class Trace:
    storages: list[Storage] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    inputs: list[Place] = field(default_factory=list)
    outputs: list[Place] = field(default_factory=list)
    named: dict[str, Place] = field(default_factory=dict)  # Parameters and buffers.
    sites: set[object] = field(default_factory=set)  # Each of the user's calls that submitted.

    @property
    def memory(self) -> int:
        """The bytes that a real run takes."""
        return sum(first(storage.size) for storage in self.storages if storage.contents is None)

    def places(self) -> list[Place]:
        operands = (x for step in self.instructions for x in step.inputs + step.outputs)
        return [x for x in (*operands, *self.outputs) if isinstance(x, Place)]

    def drop_unused(self) -> None:
        """Keep only the instructions, and their outputs, that lead to an output of the model."""
        used = {place.storage for place in self.outputs}
        kept = []
        for instruction in reversed(self.instructions):
            outputs = [p if p and p.storage in used else None for p in instruction.outputs]
            if any(outputs):
                instruction.outputs = outputs
                used.update(p.storage for p in instruction.inputs if isinstance(p, Place))
                kept.append(instruction)
        self.instructions = kept[::-1]


class Allowance(NamedTuple):
    """How far a dry run may go."""

    instructions: int
    memory: int  # The bytes that it does compute, such as those of a causal mask.


class GivenUp(BaseException):
    """Ends a dry run, past any `except Exception` of the model's."""


def _only_moves(kernel: str, attributes: dict[str, Any], line: str) -> bool:
    """Whether it treats all values alike, so that one input shows what it does to any."""
    is_copy = kernel == "map" and all(step[0] == "copy" for step in attributes["program"][1])
    return is_copy or kernel == "gather" or line.startswith("in interpolate,")


class Tracer:
    """Runs a model several times, and undoes each run's writes to older tensors."""

    def __init__(self, named: Mapping[str, Tensor], knows: Callable[[str], bool]) -> None:
        self._named = named
        self._knows = knows  # A fused op with any other kernel is traced as its decomposition.
        self._contents: dict[bytes, bytes] = {}  # So that the runs share one copy of the weights.
        self._older: dict[tuple[int, int], tuple[_C.Memory, bytes]] = {}  # And read them once.
        self._settings: dict[str, dict[str, Any]] = {}  # Likewise for equal attributes.
        # Of the last run: its instructions, and the bytes of those that depend on no input.
        self.submitted = self.computed = 0
        # Memory whose values depend on an input or a draw. Holding it keeps its identity unique.
        self._live: dict[int, _C.Memory] = {}

    def trace(
        self, inputs: Sequence[Tensor], run: Callable[[], list[Tensor]], dry: Allowance | None
    ) -> Trace:
        self._dry = dry
        self.submitted = self.computed = 0
        self._trace = trace = Trace()
        self._once_live, self._live = self._live, {}
        self._numbers: dict[int, tuple[_C.Memory, int]] = {}
        self._undo: dict[int, tuple[_C.Memory, bytes, int]] = {}
        self._opened: set[int] = set()
        self._refusal: OnnxExporterError | None = None
        self._epoch = _C.next_epoch()
        for x in inputs:
            memory, *layout = _C.place_of(x)
            self._live[memory.identity] = memory
            trace.inputs.append(Place(self._add(memory, None), *layout))
        trace.named = {name: self._place(_C.place_of(x)) for name, x in self._named.items()}
        try:
            outputs = _C.observe(run, self._on_instruction, self._on_read, self._knows)
            trace.outputs = [self._place(_C.place_of(y)) for y in outputs]
        except GivenUp:
            if not self._refusal:
                raise
        finally:
            for memory, contents, version in self._undo.values():
                memory.restore(contents, version)
                self._live.pop(memory.identity, None)
        if self._refusal:
            raise self._refusal
        return trace

    def _refuse(self, cause: str) -> None:
        # Raised after the run, where no `except` of the model's can swallow it.
        self._refusal = self._refusal or refusal(cause, current_site()[0])
        if self._dry:
            raise GivenUp

    def _read(self, memory: _C.Memory) -> bytes:
        key = memory.identity, memory.version
        if key in self._older and not memory.is_exported:
            return self._older[key][1]
        contents = memory.read()
        contents = self._contents.setdefault(contents, contents)
        if memory.born < self._epoch:
            self._older[key] = memory, contents
        return contents

    def _add(self, memory: _C.Memory, contents: bytes | None) -> int:
        storages = self._trace.storages
        self._numbers[memory.identity] = memory, len(storages)
        storages.append(
            Storage(memory.size, contents, "" if contents is None else current_site()[0])
        )
        return len(storages) - 1

    def _number(self, memory: _C.Memory) -> int:
        if memory.identity in self._numbers:
            number = self._numbers[memory.identity][1]
            if not memory.is_exported or memory.identity in self._live:
                return number
            # NumPy may have written here, unheard.
            contents = self._read(memory)
            is_same = contents is self._trace.storages[number].contents
            return number if is_same else self._add(memory, contents)
        # tg.empty() has memory from the start, but nobody has written to it.
        is_untouched = memory.version == 0 and memory.identity not in self._opened
        if memory.is_blank or (
            is_untouched and memory.born >= self._epoch and not memory.is_exported
        ):
            return self._add(memory, None)
        if memory.identity in self._once_live:
            self._refuse(
                "the model uses a tensor that an earlier call made from its input or a random "
                "draw; pass such state as an argument, and return its new value"
            )
        elif memory.born >= self._epoch and memory.version > 0:
            self._refuse("another thread computed a tensor; run the whole model on one thread")
        return self._add(memory, self._read(memory))

    def _place(self, operand: Any) -> Any:
        if not isinstance(operand, tuple):
            return operand
        memory, *layout = operand
        return Place(self._number(memory), *layout)

    def _on_instruction(
        self, kernel: str, attributes: dict[str, Any], inputs: list[Any], outputs: list[Any]
    ) -> bool:
        """Returns whether to skip it."""
        trace, (line, site) = self._trace, current_site()
        if kernel == "layer_norm":  # Only the shape of its statistics tells which axes it spans.
            shape, (rows, _) = inputs[0][2], outputs[1][2]
            attributes["axis"] = max(i for i in range(len(shape)) if math.prod(shape[:i]) == rows)
        attributes = self._settings.setdefault(repr(attributes), attributes)
        older = len(trace.storages)
        places = [self._place(x) for x in inputs], [self._place(y) for y in outputs]
        is_live = kernel == "random" or attributes.get("dropout", 0) > 0
        is_live |= any(isinstance(x, tuple) and x[0].identity in self._live for x in inputs)
        computes = is_live and not _only_moves(kernel, attributes, line)
        trace.instructions.append(Instruction(kernel, attributes, *places, line, computes and site))
        trace.sites.add(site)
        self.submitted += 1
        if not is_live:
            self.computed += sum(first(storage.size) for storage in trace.storages[older:])
        if self._dry and self.submitted > self._dry.instructions:
            raise GivenUp(line)
        if self._dry and self.computed > self._dry.memory:
            raise GivenUp
        for output, place in zip(outputs, places[1], strict=True):
            if output is None:
                continue
            memory = output[0]
            contents = trace.storages[place.storage].contents
            if isinstance(contents, bytes) and memory.born < self._epoch:
                self._undo.setdefault(memory.identity, (memory, contents, memory.version))
            if is_live:
                self._live[memory.identity] = memory
                if memory.is_exported:
                    self._refuse(
                        "the model writes a value that depends on its input or a random draw to "
                        "memory that NumPy shares, where it could be read; write to a clone()"
                    )
        return is_live and self._dry is not None

    def _on_read(self, identity: int, is_check: bool) -> None:
        self._opened.add(identity)
        memory = self._live.get(identity)
        if memory and is_check and self._dry:
            memory.restore(b"\1" * memory.size, memory.version)  # Every check passes.
        if memory and not is_check:
            self._refuse(
                "Python reads a value that depends on an input or a random draw, so the file would "
                "hold that value for every input. `if`, .item(), .numpy(), .tolist(), print(), "
                "nonzero(), unique(), x[mask], one_hot() without num_classes and the "
                "factorisations of tg.linalg all read; use tg.where() or masked_fill(), or move "
                "this step out of the model"
            )
