"""PyTorch's older constructors, which many scripts still use."""

from numbers import Integral
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Size, Tensor


def _from_data_or_sizes(
    name: str, arguments: tuple[Any, ...], dtype: _C.dtype, device: _C.device | str | None
) -> Tensor:
    if len(arguments) == 1 and not isinstance(arguments[0], Integral | Size):
        if isinstance(arguments[0], float):
            raise TypeError(f"{name}: takes a sequence or sizes, got a float; put it in a list")
        return Tensor(arguments[0], dtype=dtype, device=device)
    return _C.zeros(*(arguments or (0,)), dtype=dtype, device=device)


class TensorType(type):
    """A class such as `FloatTensor`, whose instances are all the tensors of one dtype."""

    dtype: _C.dtype

    def __call__(cls, *arguments: Any, device: _C.device | str | None = None) -> Tensor:
        """Makes a tensor from data, or zeros from sizes."""
        return _from_data_or_sizes(cls.__name__, arguments, cls.dtype, device)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and value.dtype is cls.dtype


_TYPES: dict[_C.dtype, TensorType] = {}


def _tensor_type(name: str, dtype: _C.dtype) -> TensorType:
    text = f"Makes a tensor of {dtype.name} from data, or zeros from sizes."
    members = {"dtype": dtype, "__module__": "tinygrad_like", "__doc__": text}
    _TYPES[dtype] = TensorType(name, (), members)
    return _TYPES[dtype]


BoolTensor = _tensor_type("BoolTensor", _C.bool)
ByteTensor = _tensor_type("ByteTensor", _C.uint8)
CharTensor = _tensor_type("CharTensor", _C.int8)
ShortTensor = _tensor_type("ShortTensor", _C.int16)
IntTensor = _tensor_type("IntTensor", _C.int32)
LongTensor = _tensor_type("LongTensor", _C.int64)
HalfTensor = _tensor_type("HalfTensor", _C.float16)
BFloat16Tensor = _tensor_type("BFloat16Tensor", _C.bfloat16)
FloatTensor = _tensor_type("FloatTensor", _C.float32)
DoubleTensor = _tensor_type("DoubleTensor", _C.float64)


def new(self: Tensor, *arguments: Any) -> Tensor:
    """A tensor with this one's dtype and device, from data, or zeros from sizes."""
    return _from_data_or_sizes("new", arguments, self.dtype, self.device)


def _dtype_named(name: str) -> _C.dtype:
    package, _, short_name = name.rpartition(".")
    dtypes = {kind.__name__: dtype for dtype, kind in _TYPES.items()}
    if package not in ("torch", "tinygrad_like") or short_name not in dtypes:
        raise ValueError(f"type: unknown tensor type {name!r}; pass a dtype such as tg.float32")
    return dtypes[short_name]


def convert_or_name(
    self: Tensor, dtype: _C.dtype | TensorType | str | None = None, non_blocking: bool = False
) -> Tensor | str:
    """This tensor as another dtype; without one, the name of its type."""
    if dtype is None:
        return f"tinygrad_like.{_TYPES[self.dtype].__name__}"
    if isinstance(dtype, str):
        dtype = _dtype_named(dtype)
    elif isinstance(dtype, TensorType):
        dtype = dtype.dtype
    return self.to(dtype=dtype, non_blocking=non_blocking)
