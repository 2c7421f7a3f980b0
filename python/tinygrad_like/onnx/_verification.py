"""Runs the new file in ONNX Runtime beside the model, before anything is written."""

from collections.abc import Iterator

import numpy as np
import onnxruntime

from tinygrad_like.onnx._errors import OnnxExporterError, refusal
from tinygrad_like.onnx._merging import parting_line
from tinygrad_like.onnx._runs import Run
from tinygrad_like.onnx._survey import Probe, Survey

_MEND = "; pass verify=False to write the file all the same"
# The bytes of tensors that one run may take beyond the example's, and all optional runs together.
_ONE_RUN, _OPTIONAL_RUNS = 2**29, 2**24
_USUAL_RUNS = 12


def _agrees(found: np.ndarray, expected: np.ndarray) -> bool:
    """Loose enough for sums in another order; a wrong op is far outside it."""
    if expected.dtype.kind != "f":
        return np.array_equal(found, expected)
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0.1))
    tolerance = 1e-2 if expected.dtype == np.float16 else 1e-3
    return np.allclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=True)


class _File:
    def __init__(self, data: bytes, draws: bool) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # Its errors are raised; they need not be printed too.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        self._draws = draws

    def fault(self, run: Run) -> str:
        """What is wrong with the file for these inputs, if anything."""
        names = [x.name for x in self._session.get_inputs()]
        inputs = f"with inputs of shapes {[x.shape for x in run.inputs]}"
        try:
            results = self._session.run(None, dict(zip(names, run.inputs, strict=True)))
        except Exception as error:  # Its exceptions have no common base.
            # Some of its ops take no empty tensor, and an error misleads nobody.
            is_empty = any(0 in place.shape for place in run.trace.places())
            has_inputs = all(x.size for x in run.inputs)
            return "" if is_empty and has_inputs else f"ONNX Runtime fails {inputs}: {error}"
        for y, found, expected in zip(
            self._session.get_outputs(), results, run.outputs, strict=True
        ):
            if found.shape != expected.shape or not (self._draws or _agrees(found, expected)):
                return f"ONNX Runtime gives other values than the model for {y.name!r}, {inputs}"
        return ""


def _fault_at(file: _File, survey: Survey, probe: Probe) -> str:
    """Rounding may tip an argmax for one input, so a fault must show for two."""
    faults = []
    for seed in (0, 1, None):  # The last is for a model that takes only the example's values.
        try:
            rng = None if seed is None else np.random.default_rng(seed)
            faults.append(file.fault(survey.runner.run(survey.shapes(probe.sizes), rng)))
        except OnnxExporterError:
            raise
        except Exception:  # A dry run checks no index, so the model may not take these sizes.
            continue
        if not faults[-1] or len(faults) == 2:
            break
    return faults[-1] if faults else ""


def _chosen(survey: Survey, with_usual: bool) -> Iterator[tuple[Probe, bool]]:
    """The runs to compare, and whether each is a usual one."""

    def memory(probe: Probe) -> int:
        return probe.trace.memory

    groups = [sorted(group, key=memory) for group in survey.others]
    needed = [group[0] for group in groups]
    for label in survey.usual[0].sizes:  # No rule has seen a size beyond those of the usual runs.
        reach = max(probe.sizes[label] for probe in survey.usual) + 8
        needed += [probe for group in groups for probe in group if probe.sizes[label] > reach]
    yield from ((probe, False) for probe in sorted(needed, key=memory))
    usual = sorted(survey.usual, key=memory)[:_USUAL_RUNS] if with_usual else []
    optional = [(probe, False) for group in groups for probe in group[1:]]
    optional += [(probe, True) for probe in usual if probe.sizes]
    spent = 0
    for probe, is_usual in sorted(optional, key=lambda pair: memory(pair[0])):
        spent += memory(probe)
        if spent > _OPTIONAL_RUNS + survey.memory:
            return
        yield probe, is_usual


def verify_file(data: bytes, draws: bool, survey: Survey, example: Run | None) -> None:
    """Without an example, only the sizes at which the model takes a short cut are compared."""
    if not (example or survey.others):
        return
    try:
        file = _File(data, draws)
    except Exception as error:
        if not example:
            return
        raise refusal(
            f"ONNX Runtime cannot run the file: {error}\nIt lacks many ops in float64, so try "
            f"model.float(){_MEND}"
        ) from error
    rounding = f". The model may depend on NaNs or on rounding{_MEND}"
    for probe, is_usual in _chosen(survey, example is not None):
        is_too_large = probe.trace.memory > 4 * survey.memory + _ONE_RUN
        fault = (
            f"{probe.sizes} is too large to check"
            if is_too_large
            else _fault_at(file, survey, probe)
        )
        if fault and is_usual:
            raise refusal(fault + rounding)
        if fault:
            line = parting_line(survey.usual[0].trace, probe.trace)
            raise refusal(f"{fault}: {survey.cause(probe)}", line)
    if example and (fault := file.fault(example)):
        raise refusal(fault + rounding)
