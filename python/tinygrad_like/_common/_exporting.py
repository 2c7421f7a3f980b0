"""Whether an ONNX export is running. Layers ask, and they lie below the exporter."""

from contextvars import ContextVar

exporting = ContextVar("exporting", default=False)


def is_in_onnx_export() -> bool:
    """Whether `export` is calling the model, which may then skip a short cut that reads values."""
    return exporting.get()
