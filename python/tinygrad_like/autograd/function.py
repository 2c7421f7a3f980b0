"""Ops whose derivative is written in Python."""

from contextvars import ContextVar
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common._batching import by_rule, levels_of

# Whether the running backward pass is about to be differentiated by its seeds, for a jvp.
transposing = ContextVar("transposing", default=False)


class FunctionCtx:
    """What `forward` leaves for `backward`. Values other than tensors go in as attributes."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps tensors as `saved_tensors`; `backward` raises if one has changed by then."""
        for tensor in tensors:
            if tensor is not None and not isinstance(tensor, Tensor):
                raise TypeError(
                    f"save_for_backward takes tensors, got {type(tensor).__name__}; "
                    "keep other values as attributes of ctx"
                )
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Names the inputs that `forward` changed in place. It must also return them."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Names the outputs that have no gradient."""
        self._constant = tensors


class Function:
    """An op with a derivative of its own: define static `forward` and `backward`, call `apply`.

    `forward(ctx, *inputs)` runs without recording. `backward(ctx, *output_gradients)` returns one
    gradient, or None, for each input. With a static `setup_context(ctx, inputs, output)`,
    `forward` takes no ctx, and a static `vmap(info, in_dims, *inputs)` may stand in for it under
    vmap. Only a `forward` that reads values needs one.
    """

    setup_context: Any = None
    vmap: Any = None

    @staticmethod
    def forward(*arguments: Any, **keywords: Any) -> Any:
        """Computes the outputs from `(ctx, *inputs)`. A subclass must define it."""
        raise NotImplementedError("a Function must define a static forward method")

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        """Gives a gradient, or None, for each input, from a gradient for each output."""
        raise NotImplementedError("this Function has no backward method, so it has no derivative")

    @classmethod
    def apply(cls, *arguments: Any) -> Any:
        """Runs `forward`, and records `backward` as its derivative."""
        inputs = [value if isinstance(value, Tensor) else None for value in arguments]
        ctx = FunctionCtx(tuple([x is not None and x.requires_grad for x in inputs]))
        was_recording = _C.is_grad_enabled()
        try:
            _C.set_grad_enabled(False)
            result = cls._run_forward(ctx, arguments)
        finally:
            _C.set_grad_enabled(was_recording)
        if not (was_recording and any(ctx.needs_input_grad)):
            return result
        outputs = cls._record(ctx, inputs, list(result) if isinstance(result, tuple) else [result])
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]

    @classmethod
    def _run_forward(cls, ctx: FunctionCtx, arguments: tuple[Any, ...]) -> Any:
        if cls.setup_context is None:
            return cls.forward(ctx, *arguments)
        if cls.vmap and (levels := levels_of(arguments)):
            result = by_rule(cls.vmap, levels[0], arguments)
        else:
            result = cls.forward(*arguments)
        cls.setup_context(ctx, arguments, result)
        return result

    @classmethod
    def _record(cls, ctx: FunctionCtx, inputs: list[Tensor | None], outputs: list[Any]) -> Any:
        constant = {id(tensor) for tensor in ctx._constant}
        if not {id(tensor) for tensor in ctx._dirty} <= {id(output) for output in outputs}:
            raise RuntimeError(
                f"{cls.__name__}.forward must return the tensors that it marks dirty"
            )
        kinds = {
            i: (x.shape, x.dtype, x.device) for i, x in enumerate(outputs) if isinstance(x, Tensor)
        }
        tracked = [
            i for i in kinds if outputs[i].is_floating_point() and id(outputs[i]) not in constant
        ]
        # The derivative refers to no tensor, or the graph would keep itself alive.
        input_count, output_count = len(inputs), len(outputs)

        def call_backward(saved: tuple[Tensor, ...], given: tuple[Tensor, ...]) -> tuple[Any, ...]:
            gradients: list[Tensor | None] = [None] * output_count
            for i, (shape, dtype, device) in kinds.items():
                if i in tracked:
                    gradients[i] = given[tracked.index(i)]
                else:
                    gradients[i] = _C.zeros(shape, dtype=dtype, device=device)
            ctx.saved_tensors = saved
            try:
                found = cls.backward(ctx, *gradients)
            finally:
                ctx.saved_tensors = ()
            found = tuple(found) if isinstance(found, tuple | list) else (found,)
            if len(found) < input_count or any(x is not None for x in found[input_count:]):
                raise RuntimeError(
                    f"{cls.__name__}.backward returned {len(found)} gradients "
                    f"for {input_count} inputs; return None for an input that has none"
                )
            return found

        def derivative(saved: tuple[Tensor, ...], given: tuple[Tensor, ...]) -> tuple[Any, ...]:
            found = call_backward(saved, given)
            if not (transposing.get() and any(g.requires_grad for g in given)):
                return found
            # A gradient outside the graph would give a tangent of 0. That is right only if it is 0.
            cut = [i for i, x in enumerate(found) if isinstance(x, Tensor) and not x.requires_grad]
            if cut := [i for i in cut if ctx.needs_input_grad[i]]:
                probed = call_backward(saved, tuple(map(_C.ones_like, given)))
                if not all(_C.all_true(probed[i] == 0) for i in cut):
                    raise RuntimeError(
                        f"jvp and jacfwd differentiate {cls.__name__}.backward, but it leaves the "
                        "graph; write it in tensor ops, or use vjp and jacrev"
                    )
            return found

        results = [outputs[i] for i in tracked]
        recorded = _C.record_function(
            cls.__name__, derivative, inputs, results, ctx.saved_tensors, ctx._dirty
        )
        ctx.saved_tensors = ctx._dirty = ctx._constant = ()
        for i in kinds:
            outputs[i] = recorded[tracked.index(i)] if i in tracked else outputs[i].detach()
        return outputs
