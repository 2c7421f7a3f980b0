"""The parts of Tensor that are written in Python: text, pickling and exchange with libraries."""

from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._tensor import _copying, _dlpack, _legacy, _numpy
from tinygrad_like._tensor._histogram import histogram
from tinygrad_like._tensor._printing import tensor_repr


def _format(self: Tensor, spec: str) -> str:
    if self.ndim == 0 or (spec and self.numel() == 1):
        return format(self.item(), spec)
    if spec:
        raise TypeError(f"format {spec!r} needs one element, got shape {tuple(self.shape)}")
    return repr(self)


def _contains(self: Tensor, value: Tensor | float) -> bool:
    return bool(self.eq(value).any())


def _reversed(self: Tensor) -> Tensor:
    return self.flip(0) if self.ndim else self


# Pickles name this function, so it cannot move.
def _rebuild(
    cls: type[Tensor], bits: Any, dtype: _C.dtype, shape: Any, tracked: bool, device: str = "cpu"
) -> Tensor:
    return Tensor._wrap(cls, _C.tensor(bits, device=device).view(dtype).view(shape), tracked)


def _reduce_ex(self: Tensor, protocol: Any) -> tuple[Any, ...]:
    _copying.require_leaf(self)
    bits = self.detach().cpu().ravel().view(_C.uint8).numpy()  # As bytes: NumPy has no bfloat16.
    arguments = (
        type(self),
        bits,
        self.dtype,
        tuple(self.shape),
        self.requires_grad,
        str(self.device),
    )
    return _rebuild, arguments, vars(self) or None


def _init_subclass(cls: type[Tensor], /, **keywords: Any) -> None:
    for name in ("__torch_function__", "__torch_dispatch__"):
        if hasattr(cls, name):
            raise TypeError(
                f"{cls.__name__}: ops would never call {name}; override methods instead"
            )
    super(Tensor, cls).__init_subclass__(**keywords)


def install() -> None:
    """Adds these methods to the native types."""
    methods = {
        "__init_subclass__": classmethod(_init_subclass),
        "__repr__": tensor_repr,
        "__format__": _format,
        "__contains__": _contains,
        "__reversed__": _reversed,
        "__array__": _numpy.array,
        "__array_function__": _numpy.array_function,
        "__array_ufunc__": _numpy.array_ufunc,
        "__pandas_priority__": property(_numpy.pandas_priority),
        "__dlpack__": _dlpack.dlpack,
        "__dlpack_device__": _dlpack.dlpack_device,
        "__reduce_ex__": _reduce_ex,
        "__copy__": _copying.shallow_copy,
        "__deepcopy__": _copying.deep_copy,
        "histogram": histogram,
        "new": _legacy.new,
        "type": _legacy.convert_or_name,
    }
    for name, method in methods.items():
        setattr(Tensor, name, method)
    _C.dtype.dtype = property(_numpy.dtype)  # type: ignore[attr-defined]
