"""`export`: its arguments, and the steps from a model to a file."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

import onnx

from tinygrad_like._C import Tensor
from tinygrad_like.onnx._runs import Runner
from tinygrad_like.onnx._survey import AxisIsFixedError, Survey
from tinygrad_like.onnx._translation import to_model
from tinygrad_like.onnx._verification import verify_file
from tinygrad_like.serialization._files import replace_file, write_all

_OPSETS = range(18, 22)


def _names(kind: str, given: Sequence[str] | None, count: int) -> list[str]:
    given = [] if given is None else given
    if isinstance(given, str) or not all(isinstance(name, str) and name for name in given):
        raise TypeError(f"onnx.export: {kind}_names must be a list of names, got {given!r}")
    if len(given) > count:
        raise ValueError(f"onnx.export: got {len(given)} {kind}_names for {count} {kind} tensors")
    return [*given, *(kind if count == 1 else f"{kind}_{i}" for i in range(len(given), count))]


def _labels(
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]], ndims: Mapping[str, int]
) -> dict[str, dict[int, str]]:
    """The name of each free axis of each tensor, or "" where it has none."""
    labels: dict[str, dict[int, str]] = {}
    for name, axes in dynamic_axes.items():
        if name not in ndims:
            raise ValueError(f"onnx.export: dynamic_axes has {name!r}, which is not in {[*ndims]}")
        if not isinstance(axes, Mapping | list | tuple):
            raise TypeError(
                f"onnx.export: dynamic_axes[{name!r}] must be like {{0: 'batch'}} or [0]"
            )
        labels[name] = {}
        for axis, label in (axes if isinstance(axes, Mapping) else dict.fromkeys(axes, "")).items():
            if not isinstance(axis, int) or not isinstance(label, str):
                raise TypeError(f"onnx.export: dynamic_axes[{name!r}] needs int axes and str names")
            if not -ndims[name] <= axis < ndims[name]:
                raise ValueError(f"onnx.export: {name!r} has {ndims[name]} dims, so no axis {axis}")
            labels[name][axis % ndims[name]] = label
    return labels


def _free_axes(
    labels: Mapping[str, Mapping[int, str]], inputs: Mapping[str, Tensor], ties_unnamed: bool
) -> dict[tuple[int, int], str]:
    free = {}
    sizes: dict[str, int] = {}
    unnamed: dict[int, str] = {}
    for index, (name, x) in enumerate(inputs.items()):
        for axis, given in labels.get(name, {}).items():
            size, own = x.shape[axis], f"{name}_{axis}"
            label = given or (unnamed.setdefault(size, own) if ties_unnamed else own)
            if size == 0:
                raise ValueError(f"onnx.export: the free axis {axis} of {name!r} is empty")
            if sizes.setdefault(label, size) != size:
                raise ValueError(
                    f"onnx.export: the axes named {label!r} have the sizes {sizes[label]} and "
                    f"{size}; give them different names"
                )
            free[index, axis] = label
    return free


def export(
    model: Callable[..., Any],
    args: Any,
    f: str | os.PathLike[str] | IO[bytes],
    *,
    kwargs: Mapping[str, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    opset_version: int | None = None,
    verify: bool = True,
) -> None:
    """Write what `model(*args, **kwargs)` computes in eval mode to `f`, a path or a binary file.

    The tensors among the arguments become the file's inputs. `dynamic_axes={"input": {0: "batch"}}`
    leaves an axis free. With `verify`, ONNX Runtime must first give the model's outputs. A model
    that no file could follow raises `OnnxExporterError`, and nothing is written.
    """
    if not callable(model):
        raise TypeError(f"onnx.export: expected a Module or a function, got {type(model).__name__}")
    if not isinstance(f, str | os.PathLike) and not hasattr(f, "write"):
        raise TypeError(f"onnx.export: expected a path or a binary file, got {type(f).__name__}")
    opset = _OPSETS[0] if opset_version is None else opset_version
    if opset not in _OPSETS:
        raise ValueError(f"onnx.export: opset_version must be in {[*_OPSETS]}, got {opset}")

    runner = Runner(model, args if type(args) is tuple else (args,), dict(kwargs or {}))
    input_names = _names("input", input_names, len(runner.examples))
    example = runner.run()  # This also fills any cache, so that later runs are alike.
    output_names = _names("output", output_names, len(example.outputs))
    names = input_names + output_names
    for name in names:
        if names.count(name) > 1 or name in runner.named:
            raise ValueError(
                f"onnx.export: two of the inputs, outputs and parameters are named {name!r}; pass "
                "other input_names or output_names"
            )
    ndims = {name: x.ndim for name, x in zip(names, example.inputs + example.outputs, strict=True)}
    labels = _labels(dynamic_axes or {}, ndims)

    inputs = dict(zip(input_names, runner.examples, strict=True))
    free, tied = (_free_axes(labels, inputs, ties) for ties in (False, True))
    try:
        survey = Survey(runner, free)
    except AxisIsFixedError:
        if tied == free:
            raise
        survey = Survey(runner, free := tied)
    for (index, axis), label in free.items():
        labels[input_names[index]][axis] = label
    for index, axis in survey.axes_that_only_shrink():
        name = output_names[index]
        labels.setdefault(name, {}).setdefault(axis, f"{name}_{axis}")

    proto = to_model(survey.merged(), input_names, output_names, labels, opset)
    data = proto.SerializeToString()
    onnx.checker.check_model(data, full_check=True)
    draws = any(node.op_type.startswith("Random") for node in proto.graph.node)
    verify_file(data, draws, survey, example if verify else None)
    if isinstance(f, str | os.PathLike):
        replace_file(f, [data])
    else:
        write_all(f, [data])
