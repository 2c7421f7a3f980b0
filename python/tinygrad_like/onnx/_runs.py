"""Calls the model, with the example or with other sizes of its free axes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common import _tree
from tinygrad_like.onnx._errors import refusal
from tinygrad_like.onnx._layers import Kernels
from tinygrad_like.onnx._state import evaluating, modules_behind, refusing_other_draws
from tinygrad_like.onnx._tracing import Allowance, Trace, Tracer

# The shape of each input.
Shapes = tuple[tuple[int, ...], ...]


@dataclass
class Run:
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]
    trace: Trace


def _require_exchangeable(tensor: Tensor, what: str) -> None:
    if tensor.dtype == _C.bfloat16:
        raise refusal(f"an {what} is bfloat16, which ONNX Runtime cannot exchange; use .float()")


def _resized(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    for axis, size in enumerate(shape):
        array = array.take(range(size), axis, mode="wrap") if size != array.shape[axis] else array
    return array


def _stirred(array: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Equal values would hide a wrong order. These stay positive, or in [0, 1], if they were."""
    if array.dtype.kind == "f":
        return np.asarray(0.75 * array + 0.25 * rng.random(array.shape), array.dtype)
    return rng.permutation(array.ravel()).reshape(array.shape)


class Runner:
    def __init__(self, model: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]):
        self.model, self.arguments = model, (args, kwargs)
        self.modules = modules_behind(model)
        self.named: dict[str, Tensor] = {}
        if len(self.modules) == 1:
            self.named = dict(
                [*self.modules[0].named_parameters(), *self.modules[0].named_buffers()]
            )
        self.tracer = Tracer(self.named, lambda kernel: hasattr(Kernels, kernel))
        self.examples = []
        for leaf in _tree.leaves(self.arguments):
            if isinstance(leaf, Tensor):
                _require_exchangeable(leaf, "input")
                self.examples.append(leaf)
            elif not isinstance(leaf, type(None) | int | float | str | _C.dtype):
                raise TypeError(
                    "onnx.export: arguments must be tensors, numbers, strings or None, or lists, "
                    f"tuples and dicts of those; got {type(leaf).__name__}. Convert data with "
                    "tg.tensor()"
                )

    def run(self, shapes: Shapes | None = None, rng: np.random.Generator | None = None) -> Run:
        """One call, with the example cut or repeated to these shapes, and stirred by `rng`."""
        arrays = [x.detach().cpu().clone().numpy() for x in self.examples]
        if shapes:
            arrays = [_resized(x, shape) for x, shape in zip(arrays, shapes, strict=True)]
        if rng:
            arrays = [_stirred(x, rng) for x in arrays]
        trace, outputs = self._trace([_C.tensor(x.copy(order="C")) for x in arrays], None)
        return Run(arrays, [y.detach().numpy() for y in outputs], trace)

    def dry_run(self, shapes: Shapes, allowance: Allowance) -> Trace:
        def zeros() -> list[Tensor]:
            pairs = zip(self.examples, shapes, strict=True)
            return [_C.zeros(shape, dtype=x.dtype) for x, shape in pairs]

        # Their fills are skipped, so the inputs take no memory either.
        inputs = _C.observe(zeros, lambda *_: True, lambda *_: None, lambda _: True)
        return self._trace(inputs, allowance)[0]

    def _trace(self, inputs: list[Tensor], dry: Allowance | None) -> tuple[Trace, list[Tensor]]:
        for x, example in zip(inputs, self.examples, strict=True):
            x.requires_grad_(example.requires_grad)
        supply = iter(inputs)
        args, kwargs = _tree.map_leaves(
            lambda leaf: next(supply) if isinstance(leaf, Tensor) else leaf, self.arguments
        )
        copies: list[Tensor] = []

        def call() -> list[Tensor]:
            outputs = [y for y in _tree.leaves(self.model(*args, **kwargs)) if y is not None]
            for y in outputs or [None]:
                if not isinstance(y, Tensor):
                    raise TypeError(
                        "onnx.export: the model must return tensors, or lists, tuples and dicts of "
                        f"them; got {type(y).__name__}"
                    )
                _require_exchangeable(y, "output")
            copies.extend(y.clone() for y in outputs)  # An output may be a buffer, soon restored.
            return outputs

        with evaluating(self.modules), refusing_other_draws():
            trace = self.tracer.trace(inputs, call, dry)
        trace.drop_unused()
        return trace, copies
