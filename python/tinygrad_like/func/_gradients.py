"""Gradients, and products with a Jacobian from either side."""

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like._common import _tree
from tinygrad_like.autograd.function import transposing
from tinygrad_like.autograd.grad_mode import enable_grad

AnyFunction = Callable[..., Any]
Argnums = int | tuple[int, ...]


class Recording:
    """One call of a function, with the graph from fresh aliases of its inputs to its outputs.

    The aliases are what keeps nested derivatives apart.
    """

    def __init__(self, op: str, func: AnyFunction, primals: Sequence[Any], has_aux: bool) -> None:
        self.op = op
        self.inputs: list[Tensor] = []
        self.primals = tuple([_tree.map_leaves(self._track, primal) for primal in primals])
        with enable_grad():
            pauses = _C.count_grad_pauses()
            result = func(*self.primals)
            self._has_paused = _C.count_grad_pauses() != pauses
        if has_aux and not (isinstance(result, tuple) and len(result) == 2):
            raise RuntimeError(f"{op}: with has_aux=True the function must return (output, aux)")
        self.output: Any = result[0] if has_aux else result
        self.aux: Any = result[1] if has_aux else None
        self.outputs: list[Tensor] = _tree.leaves(self.output)
        for output in self.outputs:
            self._require_floats("outputs", output)
        self._is_nested = _C.is_grad_enabled() and _C.depends_on_older(self.outputs, self.inputs)

    def _require_floats(self, role: str, leaf: Any) -> None:
        if not (isinstance(leaf, Tensor) and leaf.is_floating_point()):
            found = f"a {leaf.dtype.name} tensor" if isinstance(leaf, Tensor) else repr(type(leaf))
            raise DTypeError(
                f"{self.op}: the {role} must be floating-point tensors, got {found}; leave other "
                "inputs out of argnums, and return other values with has_aux=True"
            )

    def _track(self, leaf: Any) -> Tensor:
        self._require_floats("inputs", leaf)
        self.inputs.append(_C.fresh_input(leaf))
        return self.inputs[-1]

    def released(self, tree: Any) -> Any:
        """Results stay in the graph only where something further out may differentiate them."""

        def release(leaf: Any) -> Any:
            if not (isinstance(leaf, Tensor) and leaf.requires_grad):
                return leaf
            is_wanted = _C.is_grad_enabled() and _C.depends_on_older([leaf], self.inputs)
            return leaf if is_wanted else leaf.detach()

        return _tree.map_leaves(release, tree)

    def _derivatives(
        self, roots: list[Tensor], seeds: Sequence[Any], targets: list[Tensor], retain: bool
    ) -> list[Tensor]:
        create = _C.is_grad_enabled() and (
            self._is_nested or any(seed is not None and seed.requires_grad for seed in seeds)
        )
        live = [i for i, root in enumerate(roots) if root.requires_grad]
        if not live or not targets:
            return [_C.zeros_like(target) for target in targets]
        if len(live) < len(roots):
            roots, seeds = [roots[i] for i in live], [seeds[i] for i in live]
        # What is further out may share this graph.
        found = _C.run_grad(roots, seeds, retain or create, create, targets)
        return [_C.zeros_like(x) if g is None else g for g, x in zip(found, targets, strict=True)]

    def pull_back(self, cotangents: Sequence[Tensor | None], retain: bool = True) -> list[Tensor]:
        """The inputs' gradients, given the outputs'."""
        return self._derivatives(self.outputs, cotangents, self.inputs, retain)

    def push_forward(self) -> Callable[[Sequence[Tensor]], list[Tensor]]:
        """A function from the inputs' tangents to the outputs'.

        Pulling back is linear in the cotangents, so its own derivative is its transpose.
        """
        if self._has_paused and not any(output.requires_grad for output in self.outputs):
            raise RuntimeError(
                f"{self.op}: the function computes its outputs under no_grad(), which stops "
                f"tangents as it does gradients; move no_grad() outside the call of {self.op}"
            )
        cotangents = [_C.zeros_like(output, requires_grad=True) for output in self.outputs]
        context = contextvars.copy_context()  # Nothing is left to reset, so Ctrl-C cannot skip it.
        context.run(transposing.set, True)
        with enable_grad():
            gradients = context.run(self.pull_back, cotangents)
        return lambda tangents: self._derivatives(gradients, tangents, cotangents, True)

    def matched(self, role: str, model: Any, given: Any) -> list[Tensor]:
        """The leaves of `given`, which must be tensors shaped like those of `model`."""
        found = _tree.leaves_like(model, given, f"{self.op}: the {role} do not match")
        for expected, leaf in zip(_tree.leaves(model), found, strict=True):
            self._require_floats(role, leaf)
            if leaf.shape != expected.shape:
                raise ShapeError(
                    f"{self.op}: one of the {role} has shape {tuple(leaf.shape)}, "
                    f"but needs shape {tuple(expected.shape)}"
                )
        return found


def record_chosen(
    op: str, func: AnyFunction, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any
) -> tuple[Recording, Any]:
    """Records a call for the arguments that `argnums` names. Also gives their form."""
    places = (argnums,) if isinstance(argnums, int) else argnums
    if not (isinstance(places, tuple) and places and all(isinstance(i, int) for i in places)):
        raise TypeError(f"{op}: argnums must be an int or a tuple of ints, got {argnums!r}")
    count = len(args)
    if len({i % count for i in places if -count <= i < count}) < len(places):
        raise ValueError(
            f"{op}: argnums={argnums} must name different ones of the {count} positional arguments"
        )

    def call(*chosen: Any) -> Any:
        arguments = list(args)
        for place, value in zip(places, chosen, strict=True):
            arguments[place] = value
        return func(*arguments, **kwargs)

    recording = Recording(op, call, [args[i] for i in places], has_aux)
    return recording, recording.primals[0] if isinstance(argnums, int) else recording.primals


def named_like(func: AnyFunction, transformed: AnyFunction) -> AnyFunction:
    """Unlike `functools.wraps`, this does not copy a module's attributes."""
    return functools.update_wrapper(transformed, func, updated=())


def _gradient(
    op: str, func: AnyFunction, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any
) -> tuple[Any, Recording]:
    recording, form = record_chosen(op, func, argnums, has_aux, args, kwargs)
    value = recording.output
    if not isinstance(value, Tensor) or value.ndim:
        found = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
        raise ShapeError(
            f"{op}: the function must return a 0-d tensor, got {found}; reduce it with .sum(), "
            "pass has_aux=True for (loss, aux), or use jacrev"
        )
    retain = has_aux or op != "grad"  # `released` still has to look at the graph.
    return _tree.with_leaves(form, recording.pull_back([None], retain)), recording


def grad(func: AnyFunction, argnums: Argnums = 0, has_aux: bool = False) -> AnyFunction:
    """A function that gives the gradient of `func`'s 0-d result for the arguments in `argnums`.

    With `has_aux`, `func` returns `(result, aux)` and the new function `(gradient, aux)`.
    """

    def gradient(*args: Any, **kwargs: Any) -> Any:
        found, recording = _gradient("grad", func, argnums, has_aux, args, kwargs)
        return (found, recording.released(recording.aux)) if has_aux else found

    return named_like(func, gradient)


def grad_and_value(func: AnyFunction, argnums: Argnums = 0, has_aux: bool = False) -> AnyFunction:
    """Like `grad`, but the new function gives `(gradient, what func returned)`."""

    def both(*args: Any, **kwargs: Any) -> Any:
        found, recording = _gradient("grad_and_value", func, argnums, has_aux, args, kwargs)
        value = (recording.output, recording.aux) if has_aux else recording.output
        return found, recording.released(value)

    return named_like(func, both)


def vjp(func: AnyFunction, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from its cotangents to a tuple of the primals' gradients."""
    recording = Recording("vjp", func, primals, has_aux)

    def pull_back(cotangents: Any) -> Any:
        seeds = recording.matched("cotangents", recording.output, cotangents)
        return _tree.with_leaves(recording.primals, recording.pull_back(seeds))

    output, aux = recording.released((recording.output, recording.aux))
    return (output, pull_back, aux) if has_aux else (output, pull_back)


def jvp(
    func: AnyFunction, primals: tuple[Any, ...], tangents: tuple[Any, ...], *, has_aux: bool = False
) -> tuple[Any, ...]:
    """`func(*primals)`, and its derivative in the direction of `tangents`."""
    if not isinstance(primals, tuple):
        raise TypeError(f"jvp: primals must be a tuple of arguments, got {type(primals).__name__}")
    recording = Recording("jvp", func, primals, has_aux)
    seeds = recording.matched("tangents", recording.primals, tangents)
    found = _tree.with_leaves(recording.output, recording.push_forward()(seeds))
    output, aux = recording.released((recording.output, recording.aux))
    return (output, found, aux) if has_aux else (output, found)
