"""The kernels of layers in ONNX's ops, written as those of _kernels.py are."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_like.onnx._errors import UnwritableError
from tinygrad_like.onnx._graph import Value, working_type
from tinygrad_like.onnx._kernels import GeneralKernels
from tinygrad_like.onnx._places import Place
from tinygrad_like.onnx._pooling import Pooling
from tinygrad_like.onnx._sizes import fixed

_GATE_ORDER = [0, 3, 1, 2]  # ONNX's input, output, forget and cell gates among ours.


class Kernels(GeneralKernels):
    def _optional(self, *places: Place | None) -> list[Value | None]:
        return [self.read(place) if place else None for place in places]

    def _mean(self, x: Value, axes: list[int]) -> Value:
        return self.graph.op("ReduceMean", x, self.graph.sizes(axes))

    def softmax(self, inputs: list[Any], outputs: list[Any], log: bool) -> list[Value]:
        x, shape = self.read(inputs[0]), inputs[0].shape
        y = self.graph.op("LogSoftmax" if log else "Softmax", self.graph.reshape(x, shape or (1,)))
        return [y if shape else self.graph.reshape(y, ())]

    def softmax_backward(self, inputs: list[Any], outputs: list[Any], log: bool) -> list[Value]:
        g, (gradient, y) = self.graph, map(self.read, inputs)
        if log:
            return [gradient - g.op("Exp", y) * g.op("ReduceSum", gradient, g.sizes([-1]))]
        return [y * (gradient - g.op("ReduceSum", gradient * y, g.sizes([-1])))]

    def cross_entropy(
        self, inputs: list[Any], outputs: list[Any], ignore_index: int, reduction: str
    ) -> list[Value]:
        g, (logits, labels) = self.graph, map(self.read, inputs)
        logits = logits.to(working_type(logits.dtype))
        counts = ~labels.equals(ignore_index)
        column = g.reshape(g.where(counts, labels, 0), (inputs[1].numel, 1))
        picked = g.op("GatherElements", g.op("LogSoftmax", logits), column, axis=1)
        losses = g.where(counts, g.op("Neg", g.reshape(picked, inputs[1].shape)), 0)
        if reduction == "none":
            return [losses]
        total, count = (g.op("ReduceSum", x.to(logits.dtype), keepdims=0) for x in (losses, counts))
        return [total if reduction == "sum" else total / g.op("Max", count, 1)]

    def layer_norm(
        self, inputs: list[Any], outputs: list[Any], epsilon: float, centres: bool, axis: int
    ) -> list[Value]:
        g, place = self.graph, inputs[0]
        x, (weight, bias) = self.read(place), self._optional(*inputs[1:])
        if centres:
            weight = weight or g.expand(g.constant(1, x.dtype), place.shape[axis:])
            return [g.op("LayerNormalization", x, weight, bias, axis=axis, epsilon=epsilon)]
        y = x / g.op("Sqrt", self._mean(x * x, list(range(axis, place.ndim))) + epsilon)
        y = y * weight if weight else y
        return [y + bias if bias else y]

    def batch_norm(self, inputs: list[Any], outputs: list[Any], epsilon: float) -> list[Value]:
        """With the statistics of the batch. Running statistics are applied by a map."""
        g, place = self.graph, inputs[0]
        x, axes = self.read(place), [0, *range(2, place.ndim)]
        per_channel = (place.shape[1], *[1] * (place.ndim - 2))
        weight, bias = (v and g.reshape(v, per_channel) for v in self._optional(*inputs[1:]))
        mean = self._mean(x, axes)
        variance = self._mean((x - mean) * (x - mean), axes)
        y = (x - mean) / g.op("Sqrt", variance + epsilon)
        y = y * weight if weight else y
        return [y + bias if bias else y, *(g.reshape(v, per_channel[:1]) for v in (mean, variance))]

    def convolution(
        self, inputs: list[Any], outputs: list[Any], unknown: str, groups: int, **window: list[int]
    ) -> list[Value]:
        axes = outputs[0].ndim - 2
        size, stride, padding, dilation = (sizes[-axes:] for sizes in window.values())
        shared: dict[str, Any] = {
            "group": groups,
            "strides": stride,
            "pads": padding * 2,
            "dilations": dilation,
        }
        if unknown == "output":
            return [self.graph.op("Conv", *self._optional(*inputs), **shared)]
        if unknown != "input":
            raise UnwritableError("ONNX has no op for the gradient of a convolution's weight")
        g, sides = self.graph, outputs[0].shape[2:]
        extra = fixed(
            wide - ((narrow - 1) * stride[i] - 2 * padding[i] + (size[i] - 1) * dilation[i] + 1)
            for i, (narrow, wide) in enumerate(zip(inputs[0].shape[2:], sides, strict=True))
        )
        if extra and any(more >= step for more, step in zip(extra, stride, strict=True)):
            # A dilation allows so much output padding here, but not in ONNX Runtime.
            shared["pads"] = padding + [0] * axes
            y = g.op("ConvTranspose", *self._optional(*inputs), **shared)
            ends = [more - margin for more, margin in zip(extra, padding, strict=True)]
            return [g.op("Pad", y, g.sizes([0] * (axes + 4) + ends))]
        most = extra or [step - 1 for step in stride]
        y = g.op("ConvTranspose", *self._optional(*inputs), output_padding=most, **shared)
        kept = [0] * axes, sides, [*range(2, 2 + axes)]
        return [y if extra else g.op("Slice", y, *map(g.sizes, kept))]

    def max_pool(self, inputs: list[Any], outputs: list[Any], **settings: Any) -> list[Value]:
        pooling = Pooling(self.read(inputs[0]), (outputs[0] or outputs[1]).shape, **settings)
        return pooling.maxima(with_positions=outputs[1] is not None)

    def average_pool(self, inputs: list[Any], outputs: list[Any], **settings: Any) -> list[Value]:
        return [Pooling(self.read(inputs[0]), outputs[0].shape, **settings).averages()]

    def attention(
        self, inputs: list[Any], outputs: list[Any], scale: float, dropout: float, is_causal: bool
    ) -> list[Value]:
        g, (query, key, value, mask, *_) = self.graph, inputs
        shape = (*query.shape[:-1], key.shape[-2])
        scores = g.op("MatMul", self.read(query), self.read(key.transposed())) * scale
        if is_causal:
            is_future = g.count(shape[-2], 0, 2) < g.count(shape[-1], 1, 2)
            scores = g.where(is_future, -math.inf, scores)
        if mask:
            given = self.operand(mask)
            scores = g.where(given, scores, -math.inf) if mask.dtype == "bool" else scores + given
        weights = g.op("Softmax", scores)
        if mask:  # A query that may see no key gives zeros.
            weights = g.where(
                g.op("ReduceMax", scores, g.sizes([-1])).equals(-math.inf), 0, weights
            )
        if dropout > 0:
            is_kept = self.draw("RandomUniformLike", shape, "float32") < 1 - dropout
            weights = g.where(is_kept, weights / (1 - dropout), 0)
        return [g.op("MatMul", weights, self.read(value))]

    def lstm(self, inputs: list[Any], outputs: list[Any]) -> list[Value]:
        g, (gates, h0, c0, hidden_weight) = self.graph, map(self.read, inputs)
        steps, batch, width = inputs[0].shape
        hidden = width // 4

        def reordered(x: Value, *rest: Any) -> Value:
            by_gate = g.op("Gather", g.reshape(x, (4, hidden, *rest)), g.sizes(_GATE_ORDER))
            return g.reshape(by_gate, (1, width, *rest))

        # ONNX's LSTM multiplies by the input weight itself, so take back the product before it.
        flat = g.reshape(gates, (steps * batch, width))
        linear = flat.made_by("Gemm")
        if linear and linear.attributes["transB"]:
            x, weight, bias = (*linear.inputs, None)[:3]
        else:
            x, weight, bias = flat, g.constant(np.eye(width), gates.dtype), None
        assert x and weight and weight.shape
        features = weight.shape[1]
        if bias:
            bias = g.op(
                "Concat", reordered(bias), g.constant(np.zeros((1, width)), x.dtype), axis=1
            )
        operands = [
            g.reshape(x, (steps, batch, features)),
            *(reordered(weight, features), reordered(hidden_weight, hidden), bias, None),
            *(g.reshape(state, (1, batch, hidden)) for state in (h0, c0)),
        ]
        y, _, c = g.node("LSTM", operands, [x.dtype] * 3, hidden_size=hidden)
        return [g.reshape(y, (steps, batch, hidden)), g.reshape(c, (batch, hidden))]
