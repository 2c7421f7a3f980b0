"""The ranges of the dtypes."""

from tinygrad_like import _C
from tinygrad_like._C import DTypeError

_FRACTION_BITS = {_C.float16: 10, _C.bfloat16: 7, _C.float32: 23, _C.float64: 52}


class finfo:
    """The limits of a floating-point dtype: `eps`, `max`, `min` and `tiny`."""

    def __init__(self, type: _C.dtype | None = None) -> None:
        dtype = _C.get_default_dtype() if type is None else type
        if dtype not in _FRACTION_BITS:
            raise DTypeError(f"finfo needs a floating-point dtype, got {dtype}; see iinfo")
        self.bits = 8 * dtype.itemsize
        largest_exponent = 2 ** (self.bits - _FRACTION_BITS[dtype] - 2) - 1
        self.eps: float = 2.0 ** -_FRACTION_BITS[dtype]
        self.max: float = (2 - self.eps) * 2.0**largest_exponent
        self.min = -self.max
        self.tiny: float = 2.0 ** (1 - largest_exponent)
        self.smallest_normal = self.tiny


class iinfo:
    """The limits of an integer dtype: `max` and `min`."""

    def __init__(self, type: _C.dtype) -> None:
        if not isinstance(type, _C.dtype) or type.is_floating_point or type is _C.bool:
            raise DTypeError(f"iinfo needs an integer dtype, got {type}; see finfo")
        self.bits = 8 * type.itemsize
        self.min: int = -(2 ** (self.bits - 1)) if type.is_signed else 0
        self.max: int = self.min + 2**self.bits - 1
