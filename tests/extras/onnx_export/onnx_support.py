"""Exports a model, and compares ONNX Runtime's outputs with the model's."""

import io

import numpy as np
import onnx
import onnxruntime

import tinygrad_like as tg
from tinygrad_like._common._tree import leaves

BATCH = {"input": {0: "batch"}}


class File:
    """An exported model. It is not verified by `export`, so that the tests do the comparing."""

    def __init__(self, model, args, **options):
        buffer = io.BytesIO()
        tg.onnx.export(model, args, buffer, **{"verify": False} | options)
        self.model, self.proto = model, onnx.load_from_string(buffer.getvalue())
        onnx.checker.check_model(self.proto, full_check=True)
        self.ops = [node.op_type for node in self.proto.graph.node]
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(buffer.getvalue(), settings)

    def __call__(self, *inputs):
        names = [x.name for x in self.proto.graph.input]
        arrays = [x.detach().clone().numpy() for x in inputs]
        return self.session.run(None, dict(zip(names, arrays, strict=True)))

    def check(self, *inputs, note=""):
        found = self(*inputs)
        expected = [y for y in leaves(self.model(*inputs)) if y is not None]
        for ours, theirs in zip(expected, found, strict=True):
            ours = ours.detach().numpy()
            tolerance = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-10}.get(ours.dtype.name)
            if tolerance:
                np.testing.assert_allclose(
                    theirs, ours, tolerance, tolerance, err_msg=str(note), strict=True
                )
            else:
                np.testing.assert_array_equal(theirs, ours, err_msg=str(note), strict=True)
        return self
