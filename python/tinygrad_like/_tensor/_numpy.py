"""The protocols through which NumPy's and pandas' functions and operators see tensors."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like._common import _tree

if TYPE_CHECKING:
    import numpy as np

# What NumPy calls for `array + tensor`, and the method that answers for the tensor.
_REFLECTED = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__",
    "remainder": "__rmod__",
    "power": "__rpow__",
    "matmul": "__rmatmul__",
    "bitwise_and": "__rand__",
    "bitwise_or": "__ror__",
    "bitwise_xor": "__rxor__",
    "left_shift": "__rlshift__",
    "right_shift": "__rrshift__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
    "equal": "__eq__",
    "not_equal": "__ne__",
}


def dtype(self: _C.dtype) -> np.dtype[Any]:
    """NumPy's dtype of the same name. NumPy looks here when it is given one of ours."""
    import numpy as np

    if self is _C.bfloat16:
        raise AttributeError("NumPy has no bfloat16")
    return np.dtype(self.name)


def array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    import numpy as np

    return np.array(self.numpy(), dtype=dtype, copy=copy)


def array_ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
    """`array + tensor` is a tensor. All else gets arrays, unless that would cut a gradient."""
    name = _REFLECTED.get(ufunc.__name__)
    if name and method == "__call__" and not keywords and not isinstance(inputs[0], Tensor):
        result = getattr(self, name)(inputs[0])
        if result is not NotImplemented:
            return result
    return getattr(ufunc, method)(*_as_arrays(inputs), **_as_arrays(keywords))


def array_function(self: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Without this, `np.sum(t)` would call `t.sum` with NumPy's keywords."""
    import numpy as np

    if function in (np.shape, np.ndim, np.size):  # They read no values.
        shaped = np.broadcast_to(0, tuple(self.shape))
        args, kwargs = _tree.map_leaves(lambda x: shaped if x is self else x, (args, kwargs))
    # An array's own method runs NumPy's code, and does not ask the arguments again.
    return np.empty(0).__array_function__(function, (), _as_arrays(args), _as_arrays(kwargs))


def pandas_priority(self: Tensor) -> int:
    """Above a frame's, so that pandas leaves `frame * tensor` to the tensor."""
    # pandas would also leave `frame *= tensor` to it, and then trip over its own NotImplemented.
    asker = sys._getframe(1).f_back
    if asker and asker.f_code.co_name == "_inplace_method":
        raise TypeError(
            "pandas cannot update a frame or a series in place with a tensor; "
            "use tensor.detach().numpy() on the right"
        )
    return 5000


def _as_arrays(tree: Any) -> Any:
    return _tree.map_leaves(lambda x: x.numpy() if isinstance(x, Tensor) else x, tree)
