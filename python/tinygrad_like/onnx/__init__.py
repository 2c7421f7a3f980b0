"""Writes a model as an ONNX file, which runs without Python or this package."""

from typing import TYPE_CHECKING, Any

from tinygrad_like._common._exporting import is_in_onnx_export
from tinygrad_like._common._extras import needs

if TYPE_CHECKING:
    from tinygrad_like.onnx._errors import OnnxExporterError
    from tinygrad_like.onnx._export import export

__all__ = ["OnnxExporterError", "export", "is_in_onnx_export"]


def __getattr__(name: str) -> Any:
    # `is_in_onnx_export` works without the extra, so the rest loads only when it is used.
    if name == "OnnxExporterError":
        from tinygrad_like.onnx._errors import OnnxExporterError

        return OnnxExporterError
    if name == "export":
        with needs("onnx"):
            from tinygrad_like.onnx._export import export
        return export
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
