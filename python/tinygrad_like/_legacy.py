"""PyTorch's older constructors, which many scripts still use."""

from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Size, Tensor


class TypedConstructor:
    """Makes a tensor of one dtype from data, or zeros from sizes."""

    def __init__(self, dtype: _C.dtype) -> None:
        self.dtype = dtype

    def __call__(self, *arguments: Any) -> Tensor:
        if len(arguments) == 1 and not isinstance(arguments[0], int | Size):
            return _C.tensor(arguments[0], dtype=self.dtype)
        return _C.zeros(*(arguments or (0,)), dtype=self.dtype)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, Tensor) and value.dtype is self.dtype


BoolTensor = TypedConstructor(_C.bool)
ByteTensor = TypedConstructor(_C.uint8)
IntTensor = TypedConstructor(_C.int32)
LongTensor = TypedConstructor(_C.int64)
FloatTensor = TypedConstructor(_C.float32)
DoubleTensor = TypedConstructor(_C.float64)
