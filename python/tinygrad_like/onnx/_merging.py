"""Joins the traces of several runs into one, whose sizes are `Varying` where the runs differ."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tinygrad_like.onnx._errors import refusal
from tinygrad_like.onnx._places import Place
from tinygrad_like.onnx._sizes import Varying, across_runs
from tinygrad_like.onnx._tracing import Instruction, Storage, Trace

_FEW_BYTES = 64  # A tensor this small may hold sizes, as tg.tensor(x.shape) does.


def _form(operand: object) -> object:
    """Ops take short cuts on an axis with one element or none, and its stride means nothing."""
    if isinstance(operand, Place):
        return operand.dtype, *[size if size < 2 else 2 for size in operand.shape]
    return operand is None


def _follows_sizes(instruction: Instruction) -> bool:
    """Whether its attributes may vary, as in avg_pool2d(x, x.shape[2:])."""
    return instruction.kernel.endswith("_pool")


def outline(trace: Trace) -> tuple[object, ...]:
    """Traces with one outline differ only in sizes and numbers, and can be merged."""
    steps = (
        (
            step.kernel,
            _follows_sizes(step) or repr(step.attributes),
            *map(_form, step.inputs + step.outputs),
        )
        for step in trace.instructions
    )
    return *steps, *map(_form, trace.outputs)


def parting_line(a: Trace, b: Trace) -> str:
    """The first line at which one trace runs another op than the other."""
    for ours, theirs in itertools.zip_longest(a.instructions, b.instructions):
        if not (ours and theirs) or (ours.kernel, ours.line) != (theirs.kernel, theirs.line):
            return str((ours or theirs).line)
        if not _follows_sizes(ours) and repr(ours.attributes) != repr(theirs.attributes):
            return str(ours.line)
    return ""


class _Merger:
    def __init__(self, traces: Sequence[Trace], cause: str) -> None:
        self.traces, self.cause = traces, cause
        self.has_free_axes = any(trace.inputs != traces[0].inputs for trace in traces)
        self.storages: list[Storage] = []
        self.numbers: dict[tuple[int, ...], int] = {}
        self.taken: set[tuple[int, int]] = set()

    def storage(self, numbers: tuple[int, ...], line: str) -> int:
        """One storage for those that stand at the same point in each run."""
        if numbers not in self.numbers:
            if not self.taken.isdisjoint(enumerate(numbers)):
                raise refusal(self.cause, line)
            self.taken.update(enumerate(numbers))
            versions = [t.storages[n] for t, n in zip(self.traces, numbers, strict=True)]
            size = across_runs([version.size for version in versions])
            contents = across_runs([version.contents for version in versions])
            may_vary = self.has_free_axes and isinstance(size, int) and size <= _FEW_BYTES
            if isinstance(contents, Varying) and (not may_vary or None in contents.values):
                raise refusal(
                    "a tensor made from a list or an array has other values in each call or at "
                    "each size, and the file can hold only one; make it with ops such as "
                    "tg.arange() or tg.rand(), or pass it as an argument",
                    versions[0].line,
                )
            self.numbers[numbers] = len(self.storages)
            self.storages.append(Storage(size, contents, versions[0].line))
        return self.numbers[numbers]

    def operands(self, runs: Sequence[Sequence[Any]], line: str = "") -> list[Any]:
        return [self.operand(versions, line) for versions in zip(*runs, strict=True)]

    def operand(self, versions: Sequence[Any], line: str) -> Any:
        if isinstance(versions[0], list):
            return self.operands(versions)
        if not isinstance(versions[0], Place):
            return across_runs(versions)
        return Place(
            self.storage(tuple(place.storage for place in versions), line),
            versions[0].dtype,
            tuple(self.operands([place.shape for place in versions])),
            tuple(self.operands([place.strides for place in versions])),
            across_runs([place.offset for place in versions]),
        )


def merge(traces: Sequence[Trace], cause: str) -> Trace:
    """The traces must have one outline."""
    merger = _Merger(traces, cause)
    merged = Trace(merger.storages, inputs=merger.operands([trace.inputs for trace in traces]))
    named = merger.operands([list(trace.named.values()) for trace in traces])
    merged.named = dict(zip(traces[0].named, named, strict=True))
    for versions in zip(*(trace.instructions for trace in traces), strict=True):
        line = versions[0].line
        inputs = merger.operands([version.inputs for version in versions], line)
        outputs = merger.operands([version.outputs for version in versions], line)
        step = replace(versions[0], inputs=inputs, outputs=outputs)
        if _follows_sizes(step):
            settings = merger.operands([[*version.attributes.values()] for version in versions])
            step.attributes = dict(zip(step.attributes, settings, strict=True))
        merged.instructions.append(step)
    merged.outputs = merger.operands([trace.outputs for trace in traces])
    return merged
