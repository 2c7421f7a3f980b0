"""Every record of the op table and the layer table is written rightly, or refused for a reason."""

import numpy as np
import pytest
from onnx_support import File

import tinygrad_like as tg
from nn.layer_table import CASES
from ops.harness import Run, for_each
from ops.sampling import Scale
from ops.table import OPS
from tinygrad_like._common._tree import leaves, with_leaves

SHAPED_BY_VALUES = ["unique", "bincount", "histc", "nonzero", "argwhere", "where/indices"]
REFUSED = dict.fromkeys(SHAPED_BY_VALUES, "Python reads a value")
REFUSED |= {name: f"no op for {name}" for name in ("erfinv", "cumprod")}


@for_each(OPS)
def test_op(op):
    tried = ("float32", "int64", "int16", "int8", "uint8", "bool")
    dtypes = [dtype for dtype in tried if dtype in op.dtypes]
    counts = {Scale.SMALL: 2, Scale.LOWEST_RANK: 1, Scale.EMPTY: 1}
    calls = [call for scale, count in counts.items() for call in op.samples(scale, count)]
    for index, call in enumerate(calls):
        for dtype in dtypes if index == 0 else dtypes[:1]:
            run = Run(op, call, dtype)
            try:
                file = File(run, tuple(run.variables()))
            except tg.onnx.OnnxExporterError as error:
                assert REFUSED.get(op.id, REFUSED.get(op.name, "no refusal")) in str(error), run
                continue
            # Reversed values keep to the op's domain, and show a result that is frozen.
            file.check(*(run.tensor(np.flip(values).copy()) for values in run.values), note=run)


@pytest.mark.parametrize("dtype", [tg.uint8, tg.int8, tg.int16], ids=str)
def test_narrow_integers_wrap_at_every_step(dtype):
    def model(wide):
        x = wide.to(dtype)
        return x.int(), (x * x + 100) // 3, x.addcmul(x, x).abs() >> 1, x.cumsum(0, dtype=dtype) > 9

    wide = tg.arange(-500, 500, dtype=tg.int32) * 97
    File(model, (wide,)).check(wide + 1)


@pytest.mark.parametrize("case", [case for case in CASES if case.options is not None], ids=str)
def test_layer(case):
    tg.manual_seed(0)
    module = case.build(tg, "float32").eval()
    args, kwargs, _ = case.inputs(tg, "float32")
    given = leaves((args, kwargs))

    def call(*floats):
        supply = iter(floats)
        items = [next(supply) if is_float(x) else x for x in given]
        args_now, kwargs_now = with_leaves((args, kwargs), items)
        return module(*args_now, **kwargs_now)

    floats = tuple(x.detach() for x in given if is_float(x))
    File(call, floats).check(*floats)


def is_float(x):
    return isinstance(x, tg.Tensor) and x.is_floating_point()
