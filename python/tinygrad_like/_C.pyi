"""Tensors, their ops and backpropagation. `make stubs` rewrites the generated blocks."""

from builtins import bool as _bool
from builtins import float as _float
from builtins import int as _int
from builtins import type as _type
from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeVar, final

from tinygrad_like._types import DTypeError as DTypeError
from tinygrad_like._types import ShapeError as ShapeError
from tinygrad_like._types import ValuesAndIndices

_Subclass = TypeVar("_Subclass", bound=Tensor)

@final
class dtype:
    @property
    def name(self) -> str: ...
    @property
    def itemsize(self) -> _int: ...
    @property
    def is_floating_point(self) -> _bool: ...
    @property
    def is_signed(self) -> _bool: ...

bool: dtype
uint8: dtype
int8: dtype
int16: dtype
int32: dtype
int64: dtype
float16: dtype
bfloat16: dtype
float32: dtype
float64: dtype

@final
class Size(tuple[_int, ...]):
    def numel(self) -> _int: ...

class device:
    def __init__(self, type: device | str | _int, index: _int | None = None) -> None: ...
    @property
    def type(self) -> str: ...
    @property
    def index(self) -> _int | None: ...

_dtype = dtype
_device = device

class Generator:
    def __init__(self, device: _device | str = "cpu") -> None: ...
    def manual_seed(self, seed: _int) -> Self: ...
    def seed(self) -> _int: ...
    def initial_seed(self) -> _int: ...
    def get_state(self) -> Tensor: ...
    def set_state(self, new_state: Tensor) -> Self: ...
    @property
    def device(self) -> _device: ...

default_generator: Generator

class Node:
    @property
    def _outputs(self) -> list[tuple[tuple[_int, ...], _dtype]]: ...
    @property
    def _is_released(self) -> _bool: ...
    def name(self) -> str: ...
    @property
    def next_functions(self) -> tuple[tuple[Node | None, _int], ...]: ...

class Level:
    @property
    def number(self) -> _int: ...
    @property
    def batch_size(self) -> _int: ...
    @property
    def randomness(self) -> str: ...

class Memory:
    @property
    def identity(self) -> _int: ...
    @property
    def size(self) -> _int: ...
    @property
    def version(self) -> _int: ...
    @property
    def born(self) -> _int: ...
    @property
    def is_exported(self) -> _bool: ...
    @property
    def is_blank(self) -> _bool: ...
    def read(self) -> bytes: ...
    def restore(self, contents: bytes, version: _int) -> None: ...

class HookHandle:
    def remove(self) -> None: ...

class Callable:
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class Mode:
    _exchange: Any
    _arguments: tuple[Any, ...]
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

class ImmediateMode(Mode): ...

class Jit:
    __wrapped__: Any
    def __init__(self, function: Any) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __get__(self, instance: object, owner: _type | None = None) -> Any: ...
    @property
    def hits(self) -> _int: ...
    @property
    def misses(self) -> _int: ...
    @property
    def last_miss(self) -> str | None: ...
    def plan(self) -> str: ...
    def clear(self) -> None: ...

class Tensor:
    requires_grad: _bool
    grad: Tensor | None
    data: Tensor
    def __new__(
        cls,
        *data_or_sizes: Any,
        data: Any = ...,
        requires_grad: _bool | None = None,
        dtype: _dtype | None = None,
        device: _device | str | None = None,
    ) -> Self: ...
    @staticmethod
    def _wrap(cls: _type[_Subclass], tensor: Tensor, requires_grad: _bool) -> _Subclass: ...
    @property
    def shape(self) -> Size: ...
    @property
    def ndim(self) -> _int: ...
    @property
    def dtype(self) -> _dtype: ...
    @property
    def device(self) -> _device: ...
    @property
    def is_cuda(self) -> _bool: ...
    @property
    def itemsize(self) -> _int: ...
    @property
    def nbytes(self) -> _int: ...
    @property
    def T(self) -> Tensor: ...
    @property
    def mT(self) -> Tensor: ...
    @property
    def is_leaf(self) -> _bool: ...
    @property
    def retains_grad(self) -> _bool: ...
    @property
    def grad_fn(self) -> Node | None: ...
    def __add__(self, other: Tensor | _float) -> Tensor: ...
    def __radd__(self, other: Tensor | _float) -> Tensor: ...
    def __sub__(self, other: Tensor | _float) -> Tensor: ...
    def __rsub__(self, other: Tensor | _float) -> Tensor: ...
    def __mul__(self, other: Tensor | _float) -> Tensor: ...
    def __rmul__(self, other: Tensor | _float) -> Tensor: ...
    def __truediv__(self, other: Tensor | _float) -> Tensor: ...
    def __rtruediv__(self, other: Tensor | _float) -> Tensor: ...
    def __pow__(self, other: Tensor | _float) -> Tensor: ...
    def __rpow__(self, other: Tensor | _float) -> Tensor: ...
    def __floordiv__(self, other: Tensor | _float) -> Tensor: ...
    def __rfloordiv__(self, other: Tensor | _float) -> Tensor: ...
    def __mod__(self, other: Tensor | _float) -> Tensor: ...
    def __rmod__(self, other: Tensor | _float) -> Tensor: ...
    def __and__(self, other: Tensor | _float) -> Tensor: ...
    def __rand__(self, other: Tensor | _float) -> Tensor: ...
    def __or__(self, other: Tensor | _float) -> Tensor: ...
    def __ror__(self, other: Tensor | _float) -> Tensor: ...
    def __xor__(self, other: Tensor | _float) -> Tensor: ...
    def __rxor__(self, other: Tensor | _float) -> Tensor: ...
    def __lshift__(self, other: Tensor | _float) -> Tensor: ...
    def __rlshift__(self, other: Tensor | _float) -> Tensor: ...
    def __rshift__(self, other: Tensor | _float) -> Tensor: ...
    def __rrshift__(self, other: Tensor | _float) -> Tensor: ...
    def __matmul__(self, other: Tensor) -> Tensor: ...
    def __rmatmul__(self, other: Tensor) -> Tensor: ...
    def __iadd__(self, other: Tensor | _float) -> Self: ...
    def __isub__(self, other: Tensor | _float) -> Self: ...
    def __imul__(self, other: Tensor | _float) -> Self: ...
    def __itruediv__(self, other: Tensor | _float) -> Self: ...
    def __ipow__(self, other: Tensor | _float) -> Self: ...
    def __ifloordiv__(self, other: Tensor | _float) -> Self: ...
    def __imod__(self, other: Tensor | _float) -> Self: ...
    def __iand__(self, other: Tensor | _float) -> Self: ...
    def __ior__(self, other: Tensor | _float) -> Self: ...
    def __ixor__(self, other: Tensor | _float) -> Self: ...
    def __ilshift__(self, other: Tensor | _float) -> Self: ...
    def __irshift__(self, other: Tensor | _float) -> Self: ...
    def __lt__(self, other: Tensor | _float) -> Tensor: ...
    def __le__(self, other: Tensor | _float) -> Tensor: ...
    def __gt__(self, other: Tensor | _float) -> Tensor: ...
    def __ge__(self, other: Tensor | _float) -> Tensor: ...
    def __eq__(self, other: object) -> Tensor: ...  # type: ignore[override]
    def __ne__(self, other: object) -> Tensor: ...  # type: ignore[override]
    def __neg__(self) -> Tensor: ...
    def __abs__(self) -> Tensor: ...
    def __invert__(self) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def __hash__(self) -> _int: ...
    def __bool__(self) -> _bool: ...
    def __int__(self) -> _int: ...
    def __index__(self) -> _int: ...
    def __float__(self) -> _float: ...
    def __len__(self) -> _int: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __contains__(self, value: Tensor | _float) -> _bool: ...
    def __getitem__(self, index: Any) -> Tensor: ...
    def __setitem__(self, index: Any, value: Any) -> None: ...
    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any: ...
    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[_int, _int] | None = None,
        dl_device: tuple[_int, _int] | None = None,
        copy: _bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[_int, _int]: ...
    def __array__(self, dtype: Any = None, copy: _bool | None = None) -> Any: ...
    def __reversed__(self) -> Tensor: ...
    def type(self, dtype: Any = None, non_blocking: _bool = False) -> Any: ...
    def new(self, *arguments: Any) -> Tensor: ...
    def histogram(self, bins: Any = 100, *, range: Any = None, density: _bool = False) -> Any: ...

    # begin generated Tensor
    def abs(self) -> Tensor:
        """The absolute value."""
    def abs_(self) -> Tensor:
        """abs, in place."""
    def absolute(self) -> Tensor:
        """The absolute value."""
    def absolute_(self) -> Tensor:
        """abs, in place."""
    def acos(self) -> Tensor:
        """The inverse cosine."""
    def acos_(self) -> Tensor:
        """acos, in place."""
    def acosh(self) -> Tensor:
        """The inverse hyperbolic cosine."""
    def acosh_(self) -> Tensor:
        """acosh, in place."""
    def add(self, other: Tensor | _float, *, alpha: Tensor | _float | None = None) -> Tensor:
        """input + alpha * other."""
    def add_(self, other: Tensor | _float, *, alpha: Tensor | _float | None = None) -> Tensor:
        """add, in place."""
    def addcdiv(
        self, tensor1: Tensor | _float, tensor2: Tensor | _float, value: Tensor | _float = 1
    ) -> Tensor:
        """input + value * tensor1 / tensor2."""
    def addcdiv_(
        self, tensor1: Tensor | _float, tensor2: Tensor | _float, value: Tensor | _float = 1
    ) -> Tensor:
        """addcdiv, in place."""
    def addcmul(
        self, tensor1: Tensor | _float, tensor2: Tensor | _float, value: Tensor | _float = 1
    ) -> Tensor:
        """input + value * tensor1 * tensor2."""
    def addcmul_(
        self, tensor1: Tensor | _float, tensor2: Tensor | _float, value: Tensor | _float = 1
    ) -> Tensor:
        """addcmul, in place."""
    def addmm(
        self, mat1: Tensor, mat2: Tensor, *, beta: Tensor | _float = 1, alpha: Tensor | _float = 1
    ) -> Tensor:
        """beta * input + alpha * (mat1 @ mat2)."""
    def all(self, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False) -> Tensor:
        """Whether all elements are non-zero."""
    def allclose(
        self,
        other: Tensor | _float,
        rtol: _float = 1e-05,
        atol: _float = 1e-08,
        equal_nan: _bool = False,
    ) -> _bool:
        """Whether isclose holds everywhere."""
    def amax(self, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False) -> Tensor:
        """The largest value over these dims. Ties share the gradient."""
    def amin(self, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False) -> Tensor:
        """The smallest value over these dims. Ties share the gradient."""
    def any(self, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False) -> Tensor:
        """Whether any element is non-zero."""
    def arccos(self) -> Tensor:
        """The inverse cosine."""
    def arccos_(self) -> Tensor:
        """acos, in place."""
    def arcsin(self) -> Tensor:
        """The inverse sine."""
    def arcsin_(self) -> Tensor:
        """asin, in place."""
    def arctan(self) -> Tensor:
        """The inverse tangent."""
    def arctan2(self, other: Tensor | _float) -> Tensor:
        """The angle of the point (other, input)."""
    def arctan2_(self, other: Tensor | _float) -> Tensor:
        """atan2, in place."""
    def arctan_(self) -> Tensor:
        """atan, in place."""
    def argmax(self, dim: _int | None = None, keepdim: _bool = False) -> Tensor:
        """The position of the first largest value."""
    def argmin(self, dim: _int | None = None, keepdim: _bool = False) -> Tensor:
        """The position of the first smallest value."""
    def argsort(
        self, dim: _int = -1, descending: _bool = False, *, stable: _bool = False
    ) -> Tensor:
        """The indices that put the values in order. Always stable."""
    def argwhere(self) -> Tensor:
        """The coordinates of the non-zero elements, one row each."""
    def asin(self) -> Tensor:
        """The inverse sine."""
    def asin_(self) -> Tensor:
        """asin, in place."""
    def asinh(self) -> Tensor:
        """The inverse hyperbolic sine."""
    def asinh_(self) -> Tensor:
        """asinh, in place."""
    def atan(self) -> Tensor:
        """The inverse tangent."""
    def atan2(self, other: Tensor | _float) -> Tensor:
        """The angle of the point (other, input)."""
    def atan2_(self, other: Tensor | _float) -> Tensor:
        """atan2, in place."""
    def atan_(self) -> Tensor:
        """atan, in place."""
    def atanh(self) -> Tensor:
        """The inverse hyperbolic tangent."""
    def atanh_(self) -> Tensor:
        """atanh, in place."""
    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: _bool | None = None,
        create_graph: _bool = False,
        inputs: Any = None,
    ) -> None:
        """Adds the gradient of this tensor to the .grad of every leaf that it was computed from."""
    def baddbmm(
        self,
        batch1: Tensor,
        batch2: Tensor,
        *,
        beta: Tensor | _float = 1,
        alpha: Tensor | _float = 1,
    ) -> Tensor:
        """addmm for batches of matrices."""
    def bernoulli(self, *, generator: Generator | None = None) -> Tensor:
        """1 with each element's probability, else 0."""
    def bernoulli_(self, p: Tensor | _float = 0.5, *, generator: Generator | None = None) -> Tensor:
        """Fills with 1 with probability p, else 0."""
    def bfloat16(self) -> Tensor:
        """This tensor as bfloat16."""
    def bincount(self, weights: Tensor | None = None, minlength: _int = 0) -> Tensor:
        """How often each non-negative integer occurs."""
    def bitwise_and(self, other: Tensor | _float) -> Tensor:
        """input & other."""
    def bitwise_and_(self, other: Tensor | _float) -> Tensor:
        """bitwise_and, in place."""
    def bitwise_left_shift(self, other: Tensor | _float) -> Tensor:
        """input << other."""
    def bitwise_left_shift_(self, other: Tensor | _float) -> Tensor:
        """bitwise_left_shift, in place."""
    def bitwise_not(self) -> Tensor:
        """~input."""
    def bitwise_not_(self) -> Tensor:
        """bitwise_not, in place."""
    def bitwise_or(self, other: Tensor | _float) -> Tensor:
        """input | other."""
    def bitwise_or_(self, other: Tensor | _float) -> Tensor:
        """bitwise_or, in place."""
    def bitwise_right_shift(self, other: Tensor | _float) -> Tensor:
        """input >> other."""
    def bitwise_right_shift_(self, other: Tensor | _float) -> Tensor:
        """bitwise_right_shift, in place."""
    def bitwise_xor(self, other: Tensor | _float) -> Tensor:
        """input ^ other."""
    def bitwise_xor_(self, other: Tensor | _float) -> Tensor:
        """bitwise_xor, in place."""
    def bmm(self, mat2: Tensor) -> Tensor:
        """The products of two batches of matrices."""
    def bool(self) -> Tensor:
        """This tensor as bool."""
    def broadcast_to(self, size: _int | Sequence[_int]) -> Tensor:
        """Repeats dims of size 1 without copying."""
    def byte(self) -> Tensor:
        """This tensor as uint8."""
    def ceil(self) -> Tensor:
        """Rounds up."""
    def ceil_(self) -> Tensor:
        """ceil, in place."""
    def celu(self, alpha: Tensor | _float = 1.0) -> Tensor:
        """input if positive, else alpha * (exp(input / alpha) - 1)."""
    def celu_(self, alpha: Tensor | _float = 1.0) -> Tensor:
        """celu, in place."""
    def char(self) -> Tensor:
        """This tensor as int8."""
    def chunk(self, chunks: _int, dim: _int = 0) -> tuple[Tensor, ...]:
        """At most this many parts, equal but for the last."""
    def clamp(
        self, min: Tensor | _float | None = None, max: Tensor | _float | None = None
    ) -> Tensor:
        """Limits the values to [min, max]."""
    def clamp_(
        self, min: Tensor | _float | None = None, max: Tensor | _float | None = None
    ) -> Tensor:
        """clamp, in place."""
    def clamp_max(self, max: Tensor | _float) -> Tensor:
        """Lowers values above max to max."""
    def clamp_max_(self, max: Tensor | _float) -> Tensor:
        """clamp_max, in place."""
    def clamp_min(self, min: Tensor | _float) -> Tensor:
        """Raises values below min to min."""
    def clamp_min_(self, min: Tensor | _float) -> Tensor:
        """clamp_min, in place."""
    def clip(
        self, min: Tensor | _float | None = None, max: Tensor | _float | None = None
    ) -> Tensor:
        """Limits the values to [min, max]."""
    def clip_(
        self, min: Tensor | _float | None = None, max: Tensor | _float | None = None
    ) -> Tensor:
        """clamp, in place."""
    def clone(self) -> Tensor:
        """A copy that stays in the graph."""
    def contiguous(self) -> Tensor:
        """This tensor if it is contiguous, else a contiguous copy."""
    def copy_(self, src: Tensor | _float, non_blocking: _bool = False) -> Tensor:
        """Writes src into this tensor, broadcast and converted."""
    def cos(self) -> Tensor:
        """The cosine."""
    def cos_(self) -> Tensor:
        """cos, in place."""
    def cosh(self) -> Tensor:
        """The hyperbolic cosine."""
    def cosh_(self) -> Tensor:
        """cosh, in place."""
    def count_nonzero(self, dim: _int | Sequence[_int] | None = None) -> Tensor:
        """How many elements are non-zero."""
    def cpu(self) -> Tensor:
        """This tensor on the CPU."""
    def cuda(
        self, device: _device | str | _int | None = None, non_blocking: _bool = False
    ) -> Tensor:
        """This tensor on a GPU."""
    def cumprod(self, dim: _int, *, dtype: _dtype | None = None) -> Tensor:
        """The running product along a dim."""
    def cumsum(self, dim: _int, *, dtype: _dtype | None = None) -> Tensor:
        """The running sum along a dim."""
    def data_ptr(self) -> _int:
        """The address of the first element."""
    def detach(self) -> Tensor:
        """The same memory, outside the graph."""
    def detach_(self) -> Tensor:
        """Takes this tensor out of the graph."""
    def diag(self, diagonal: _int = 0) -> Tensor:
        """A matrix from its diagonal, or a diagonal from a matrix."""
    def diag_embed(self, offset: _int = 0) -> Tensor:
        """Matrices whose diagonals are the last dim."""
    def diagonal(self, offset: _int = 0, dim1: _int = 0, dim2: _int = 1) -> Tensor:
        """The diagonal of two dims, as a new last dim."""
    def diff(self, n: _int = 1, dim: _int = -1) -> Tensor:
        """The differences between neighbours, taken n times."""
    def dim(self) -> _int:
        """The number of dims."""
    def div(self, other: Tensor | _float, *, rounding_mode: str | None = None) -> Tensor:
        """input / other; rounded by 'floor' or 'trunc' if asked."""
    def div_(self, other: Tensor | _float, *, rounding_mode: str | None = None) -> Tensor:
        """div, in place."""
    def divide(self, other: Tensor | _float, *, rounding_mode: str | None = None) -> Tensor:
        """input / other; rounded by 'floor' or 'trunc' if asked."""
    def divide_(self, other: Tensor | _float, *, rounding_mode: str | None = None) -> Tensor:
        """div, in place."""
    def dot(self, tensor: Tensor) -> Tensor:
        """The dot product of two vectors."""
    def double(self) -> Tensor:
        """This tensor as float64."""
    def element_size(self) -> _int:
        """The bytes of one element."""
    def elu(self, alpha: Tensor | _float = 1.0) -> Tensor:
        """input if positive, else alpha * (exp(input) - 1)."""
    def elu_(self, alpha: Tensor | _float = 1.0) -> Tensor:
        """elu, in place."""
    def eq(self, other: Tensor | _float) -> Tensor:
        """input == other."""
    def eq_(self, other: Tensor | _float) -> Tensor:
        """eq, in place."""
    def equal(self, other: Tensor) -> _bool:
        """Whether the shapes and all elements are the same."""
    def erf(self) -> Tensor:
        """The error function."""
    def erf_(self) -> Tensor:
        """erf, in place."""
    def erfc(self) -> Tensor:
        """1 - erf(input), accurate in the tail."""
    def erfc_(self) -> Tensor:
        """erfc, in place."""
    def erfinv(self) -> Tensor:
        """The inverse of erf."""
    def erfinv_(self) -> Tensor:
        """erfinv, in place."""
    def exp(self) -> Tensor:
        """e ** input."""
    def exp2(self) -> Tensor:
        """2 ** input."""
    def exp2_(self) -> Tensor:
        """exp2, in place."""
    def exp_(self) -> Tensor:
        """exp, in place."""
    def expand(self, *size: _int | Sequence[_int]) -> Tensor:
        """Repeats dims of size 1 without copying. -1 keeps a size."""
    def expand_as(self, other: Tensor) -> Tensor:
        """expand(other.shape)."""
    def expm1(self) -> Tensor:
        """exp(input) - 1, accurate near 0."""
    def expm1_(self) -> Tensor:
        """expm1, in place."""
    def exponential_(self, lambd: _float = 1.0, *, generator: Generator | None = None) -> Tensor:
        """Fills with exponential draws of this rate."""
    def fill_(self, value: Tensor | _float) -> Tensor:
        """Sets every element to value."""
    def fill_diagonal_(self, fill_value: Tensor | _float) -> Tensor:
        """Sets the main diagonal of a matrix."""
    def flatten(self, start_dim: _int = 0, end_dim: _int = -1) -> Tensor:
        """Merges a range of dims into one."""
    def flip(self, *dims: _int | Sequence[_int]) -> Tensor:
        """A copy, reversed along these dims."""
    def float(self) -> Tensor:
        """This tensor as float32."""
    def floor(self) -> Tensor:
        """Rounds down."""
    def floor_(self) -> Tensor:
        """floor, in place."""
    def floor_divide(self, other: Tensor | _float) -> Tensor:
        """input // other."""
    def floor_divide_(self, other: Tensor | _float) -> Tensor:
        """floor_divide, in place."""
    def fmod(self, other: Tensor | _float) -> Tensor:
        """The remainder, with the sign of input."""
    def fmod_(self, other: Tensor | _float) -> Tensor:
        """fmod, in place."""
    def frac(self) -> Tensor:
        """The fractional part, with the sign of input."""
    def frac_(self) -> Tensor:
        """frac, in place."""
    def gather(self, dim: _int, index: Tensor) -> Tensor:
        """For dim 0: result[i][j] = input[index[i][j]][j]."""
    def ge(self, other: Tensor | _float) -> Tensor:
        """input >= other."""
    def ge_(self, other: Tensor | _float) -> Tensor:
        """ge, in place."""
    def gelu(self) -> Tensor:
        """input times the normal distribution function."""
    def gelu_(self) -> Tensor:
        """gelu, in place."""
    def greater(self, other: Tensor | _float) -> Tensor:
        """input > other."""
    def greater_(self, other: Tensor | _float) -> Tensor:
        """gt, in place."""
    def greater_equal(self, other: Tensor | _float) -> Tensor:
        """input >= other."""
    def greater_equal_(self, other: Tensor | _float) -> Tensor:
        """ge, in place."""
    def gt(self, other: Tensor | _float) -> Tensor:
        """input > other."""
    def gt_(self, other: Tensor | _float) -> Tensor:
        """gt, in place."""
    def half(self) -> Tensor:
        """This tensor as float16."""
    def hardsigmoid(self) -> Tensor:
        """relu6(input + 3) / 6."""
    def hardsigmoid_(self) -> Tensor:
        """hardsigmoid, in place."""
    def hardswish(self) -> Tensor:
        """input * hardsigmoid(input)."""
    def hardswish_(self) -> Tensor:
        """hardswish, in place."""
    def hardtanh(self, min_val: Tensor | _float = -1.0, max_val: Tensor | _float = 1.0) -> Tensor:
        """input, clamped."""
    def hardtanh_(self, min_val: Tensor | _float = -1.0, max_val: Tensor | _float = 1.0) -> Tensor:
        """hardtanh, in place."""
    def histc(self, bins: _int = 100, min: _float = 0, max: _float = 0) -> Tensor:
        """Counts in equal bins from min to max; by default, of the whole range."""
    def hypot(self, other: Tensor | _float) -> Tensor:
        """sqrt(input ** 2 + other ** 2), without overflow."""
    def hypot_(self, other: Tensor | _float) -> Tensor:
        """hypot, in place."""
    def index_add(
        self, dim: _int, index: Tensor, source: Tensor, *, alpha: Tensor | _float | None = None
    ) -> Tensor:
        """Adds the slices of source at index. On a copy."""
    def index_add_(
        self, dim: _int, index: Tensor, source: Tensor, *, alpha: Tensor | _float | None = None
    ) -> Tensor:
        """Adds the slices of source at index. In place."""
    def index_copy(self, dim: _int, index: Tensor, source: Tensor) -> Tensor:
        """Puts the slices of source at index. On a copy."""
    def index_copy_(self, dim: _int, index: Tensor, source: Tensor) -> Tensor:
        """Puts the slices of source at index. In place."""
    def index_fill(self, dim: _int, index: Tensor, value: Tensor | _float) -> Tensor:
        """Fills the slices at index. On a copy."""
    def index_fill_(self, dim: _int, index: Tensor, value: Tensor | _float) -> Tensor:
        """Fills the slices at index. In place."""
    def index_put(
        self, indices: Sequence[Tensor], values: Tensor, accumulate: _bool = False
    ) -> Tensor:
        """input[indices] = values, or += with accumulate. On a copy."""
    def index_put_(
        self, indices: Sequence[Tensor], values: Tensor, accumulate: _bool = False
    ) -> Tensor:
        """input[indices] = values, or += with accumulate. In place."""
    def index_select(self, dim: _int, index: Tensor) -> Tensor:
        """The slices along dim that index lists."""
    def int(self) -> Tensor:
        """This tensor as int32."""
    def is_contiguous(self) -> _bool:
        """Whether the elements lie in memory in row-major order, without gaps."""
    def is_floating_point(self) -> _bool:
        """Whether the dtype is a float."""
    def isclose(
        self,
        other: Tensor | _float,
        rtol: _float = 1e-05,
        atol: _float = 1e-08,
        equal_nan: _bool = False,
    ) -> Tensor:
        """Whether abs(input - other) <= atol + rtol * abs(other)."""
    def isfinite(self) -> Tensor:
        """Whether each element is neither infinite nor NaN."""
    def isfinite_(self) -> Tensor:
        """isfinite, in place."""
    def isinf(self) -> Tensor:
        """Whether each element is infinite."""
    def isinf_(self) -> Tensor:
        """isinf, in place."""
    def isnan(self) -> Tensor:
        """Whether each element is NaN."""
    def isnan_(self) -> Tensor:
        """isnan, in place."""
    def item(self) -> Any:
        """The value of a tensor with one element, as a Python number."""
    def kthvalue(self, k: _int, dim: _int = -1, keepdim: _bool = False) -> ValuesAndIndices:
        """The k-th smallest value, and its index."""
    def le(self, other: Tensor | _float) -> Tensor:
        """input <= other."""
    def le_(self, other: Tensor | _float) -> Tensor:
        """le, in place."""
    def leaky_relu(self, negative_slope: Tensor | _float = 0.01) -> Tensor:
        """input if positive, else scaled down."""
    def leaky_relu_(self, negative_slope: Tensor | _float = 0.01) -> Tensor:
        """leaky_relu, in place."""
    def lerp(self, end: Tensor | _float, weight: Tensor | _float) -> Tensor:
        """input + weight * (end - input)."""
    def lerp_(self, end: Tensor | _float, weight: Tensor | _float) -> Tensor:
        """lerp, in place."""
    def less(self, other: Tensor | _float) -> Tensor:
        """input < other."""
    def less_(self, other: Tensor | _float) -> Tensor:
        """lt, in place."""
    def less_equal(self, other: Tensor | _float) -> Tensor:
        """input <= other."""
    def less_equal_(self, other: Tensor | _float) -> Tensor:
        """le, in place."""
    def log(self) -> Tensor:
        """The natural logarithm."""
    def log10(self) -> Tensor:
        """The logarithm to base 10."""
    def log10_(self) -> Tensor:
        """log10, in place."""
    def log1p(self) -> Tensor:
        """log(1 + input), accurate near 0."""
    def log1p_(self) -> Tensor:
        """log1p, in place."""
    def log2(self) -> Tensor:
        """The logarithm to base 2."""
    def log2_(self) -> Tensor:
        """log2, in place."""
    def log_(self) -> Tensor:
        """log, in place."""
    def log_softmax(self, dim: _int, dtype: _dtype | None = None) -> Tensor:
        """log(softmax(input)), without overflow."""
    def logaddexp(self, other: Tensor | _float) -> Tensor:
        """log(exp(input) + exp(other)), without overflow."""
    def logaddexp_(self, other: Tensor | _float) -> Tensor:
        """logaddexp, in place."""
    def logical_and(self, other: Tensor | _float) -> Tensor:
        """Whether both are non-zero."""
    def logical_and_(self, other: Tensor | _float) -> Tensor:
        """logical_and, in place."""
    def logical_not(self) -> Tensor:
        """Whether each element is zero."""
    def logical_not_(self) -> Tensor:
        """logical_not, in place."""
    def logical_or(self, other: Tensor | _float) -> Tensor:
        """Whether either is non-zero."""
    def logical_or_(self, other: Tensor | _float) -> Tensor:
        """logical_or, in place."""
    def logical_xor(self, other: Tensor | _float) -> Tensor:
        """Whether exactly one is non-zero."""
    def logical_xor_(self, other: Tensor | _float) -> Tensor:
        """logical_xor, in place."""
    def logit(self) -> Tensor:
        """log(input / (1 - input))."""
    def logit_(self) -> Tensor:
        """logit, in place."""
    def logsigmoid(self) -> Tensor:
        """log(sigmoid(input)), without overflow."""
    def logsigmoid_(self) -> Tensor:
        """logsigmoid, in place."""
    def logsumexp(self, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False) -> Tensor:
        """log(sum(exp(input))), without overflow."""
    def long(self) -> Tensor:
        """This tensor as int64."""
    def lt(self, other: Tensor | _float) -> Tensor:
        """input < other."""
    def lt_(self, other: Tensor | _float) -> Tensor:
        """lt, in place."""
    def masked_fill(self, mask: Tensor, value: Tensor | _float) -> Tensor:
        """value where mask is true, else input."""
    def masked_fill_(self, mask: Tensor, value: Tensor | _float) -> Tensor:
        """masked_fill, in place."""
    def masked_select(self, mask: Tensor) -> Tensor:
        """The elements where mask is true, as a vector."""
    def matmul(self, other: Tensor) -> Tensor:
        """input @ other, with vectors and batches as in NumPy."""
    def max(self, dim: Any = None, keepdim: _bool = False) -> Any:
        """The largest value; with a dim, values and indices; with a tensor, maximum()."""
    def maximum(self, other: Tensor | _float) -> Tensor:
        """The larger of each pair; NaN wins."""
    def maximum_(self, other: Tensor | _float) -> Tensor:
        """maximum, in place."""
    def mean(
        self,
        dim: _int | Sequence[_int] | None = None,
        keepdim: _bool = False,
        *,
        dtype: _dtype | None = None,
    ) -> Tensor:
        """The mean over these dims, or over all."""
    def median(self, dim: _int | None = None, keepdim: _bool = False) -> Any:
        """The lower middle value; with a dim, values and indices."""
    def min(self, dim: Any = None, keepdim: _bool = False) -> Any:
        """The smallest value; with a dim, values and indices; with a tensor, minimum()."""
    def minimum(self, other: Tensor | _float) -> Tensor:
        """The smaller of each pair; NaN wins."""
    def minimum_(self, other: Tensor | _float) -> Tensor:
        """minimum, in place."""
    def mish(self) -> Tensor:
        """input * tanh(softplus(input))."""
    def mish_(self) -> Tensor:
        """mish, in place."""
    def mm(self, mat2: Tensor) -> Tensor:
        """The product of two matrices."""
    def moveaxis(self, source: _int | Sequence[_int], destination: _int | Sequence[_int]) -> Tensor:
        """Moves dims to new places."""
    def movedim(self, source: _int | Sequence[_int], destination: _int | Sequence[_int]) -> Tensor:
        """Moves dims to new places."""
    def mul(self, other: Tensor | _float) -> Tensor:
        """input * other."""
    def mul_(self, other: Tensor | _float) -> Tensor:
        """mul, in place."""
    def multinomial(
        self, num_samples: _int, replacement: _bool = False, *, generator: Generator | None = None
    ) -> Tensor:
        """Positions drawn in proportion to the weights in each row."""
    def multiply(self, other: Tensor | _float) -> Tensor:
        """input * other."""
    def multiply_(self, other: Tensor | _float) -> Tensor:
        """mul, in place."""
    def mv(self, vec: Tensor) -> Tensor:
        """A matrix times a vector."""
    def nan_to_num(
        self, nan: _float = 0.0, posinf: _float | None = None, neginf: _float | None = None
    ) -> Tensor:
        """Replaces NaN and the infinities, the latter by default with the largest finite values."""
    def nan_to_num_(
        self, nan: _float = 0.0, posinf: _float | None = None, neginf: _float | None = None
    ) -> Tensor:
        """nan_to_num, in place."""
    def narrow(self, dim: _int, start: _int, length: _int) -> Tensor:
        """A range along one dim."""
    def ndimension(self) -> _int:
        """The number of dims."""
    def ne(self, other: Tensor | _float) -> Tensor:
        """input != other."""
    def ne_(self, other: Tensor | _float) -> Tensor:
        """ne, in place."""
    def neg(self) -> Tensor:
        """-input."""
    def neg_(self) -> Tensor:
        """neg, in place."""
    def negative(self) -> Tensor:
        """-input."""
    def negative_(self) -> Tensor:
        """neg, in place."""
    def nelement(self) -> _int:
        """The number of elements."""
    def new_empty(
        self,
        *size: _int | Sequence[_int],
        dtype: _dtype | None = None,
        device: _device | str | _int | None = None,
        requires_grad: _bool = False,
        pin_memory: _bool = False,
    ) -> Tensor:
        """A tensor of uninitialised values with this tensor's dtype."""
    def new_full(
        self,
        size: _int | Sequence[_int],
        fill_value: Tensor | _float,
        *,
        dtype: _dtype | None = None,
        device: _device | str | _int | None = None,
        requires_grad: _bool = False,
        pin_memory: _bool = False,
    ) -> Tensor:
        """A tensor of one value with this tensor's dtype."""
    def new_ones(
        self,
        *size: _int | Sequence[_int],
        dtype: _dtype | None = None,
        device: _device | str | _int | None = None,
        requires_grad: _bool = False,
        pin_memory: _bool = False,
    ) -> Tensor:
        """A tensor of ones with this tensor's dtype."""
    def new_tensor(
        self,
        data: Any,
        *,
        dtype: _dtype | None = None,
        device: _device | str | _int | None = None,
        requires_grad: _bool = False,
        pin_memory: _bool = False,
    ) -> Tensor:
        """A copy of data with this tensor's dtype."""
    def new_zeros(
        self,
        *size: _int | Sequence[_int],
        dtype: _dtype | None = None,
        device: _device | str | _int | None = None,
        requires_grad: _bool = False,
        pin_memory: _bool = False,
    ) -> Tensor:
        """A tensor of zeros with this tensor's dtype."""
    def nonzero(self, *, as_tuple: _bool = False) -> Any:
        """The coordinates of the non-zero elements: one row each, or one vector for each dim."""
    def norm(
        self,
        p: Any = "fro",
        dim: _int | Sequence[_int] | None = None,
        keepdim: _bool = False,
        *,
        dtype: _dtype | None = None,
    ) -> Tensor:
        """The vector p-norm over these dims."""
    def normal_(
        self, mean: _float = 0.0, std: _float = 1.0, *, generator: Generator | None = None
    ) -> Tensor:
        """Fills with normal draws."""
    def not_equal(self, other: Tensor | _float) -> Tensor:
        """input != other."""
    def not_equal_(self, other: Tensor | _float) -> Tensor:
        """ne, in place."""
    def numel(self) -> _int:
        """The number of elements."""
    def numpy(self, *, force: _bool = False) -> Any:
        """A NumPy array that shares this tensor's memory."""
    def outer(self, vec2: Tensor) -> Tensor:
        """The outer product of two vectors."""
    def permute(self, *dims: _int | Sequence[_int]) -> Tensor:
        """Reorders the dims."""
    def pin_memory(self) -> Tensor:
        """A hint that cannot change a result."""
    def pow(self, exponent: Tensor | _float) -> Tensor:
        """input ** exponent."""
    def pow_(self, exponent: Tensor | _float) -> Tensor:
        """pow, in place."""
    def prod(
        self,
        dim: _int | Sequence[_int] | None = None,
        keepdim: _bool = False,
        *,
        dtype: _dtype | None = None,
    ) -> Tensor:
        """The product over these dims, or over all."""
    def quantile(
        self,
        q: Tensor | _float,
        dim: _int | None = None,
        keepdim: _bool = False,
        *,
        interpolation: str = "linear",
    ) -> Tensor:
        """The value below which a share q of the elements lies."""
    def random_(
        self, low: _int, high: _int | None = None, *, generator: Generator | None = None
    ) -> Tensor:
        """Fills with integers from low up to, but without, high; with one bound, from 0."""
    def ravel(self) -> Tensor:
        """All elements as a contiguous vector."""
    def reciprocal(self) -> Tensor:
        """1 / input."""
    def reciprocal_(self) -> Tensor:
        """reciprocal, in place."""
    def register_hook(self, hook: Any) -> Any:
        """Calls hook(gradient) during backward(); a tensor that it returns replaces the gradient."""
    def relu(self) -> Tensor:
        """max(input, 0)."""
    def relu6(self) -> Tensor:
        """input, clamped to [0, 6]."""
    def relu6_(self) -> Tensor:
        """relu6, in place."""
    def relu_(self) -> Tensor:
        """relu, in place."""
    def remainder(self, other: Tensor | _float) -> Tensor:
        """input % other, with the sign of other."""
    def remainder_(self, other: Tensor | _float) -> Tensor:
        """remainder, in place."""
    def repeat(self, *repeats: _int | Sequence[_int]) -> Tensor:
        """Copies of the whole tensor along each dim."""
    def repeat_interleave(self, repeats: Tensor | _float, dim: _int | None = None) -> Tensor:
        """Repeats each element in its place."""
    def requires_grad_(self, requires_grad: _bool = True) -> Tensor:
        """Sets whether ops on this tensor are recorded."""
    def reshape(self, *shape: _int | Sequence[_int]) -> Tensor:
        """Another shape: a view if possible, else a copy. One size may be -1."""
    def reshape_as(self, other: Tensor) -> Tensor:
        """reshape(other.shape)."""
    def retain_grad(self) -> None:
        """Makes backward() fill .grad of this tensor although it is not a leaf."""
    def roll(
        self, shifts: _int | Sequence[_int], dims: _int | Sequence[_int] | None = None
    ) -> Tensor:
        """Shifts elements along dims, around the ends."""
    def round(self, *, decimals: _int = 0) -> Tensor:
        """Rounds to the nearest, and halves to even."""
    def round_(self, *, decimals: _int = 0) -> Tensor:
        """round, in place."""
    def rsqrt(self) -> Tensor:
        """1 / sqrt(input)."""
    def rsqrt_(self) -> Tensor:
        """rsqrt, in place."""
    def scatter(
        self,
        dim: _int,
        index: Tensor,
        src: Tensor | _float | None = None,
        *,
        value: Tensor | _float | None = None,
    ) -> Tensor:
        """For dim 0: input[index[i][j]][j] = src[i][j]. On a copy."""
    def scatter_(
        self,
        dim: _int,
        index: Tensor,
        src: Tensor | _float | None = None,
        *,
        value: Tensor | _float | None = None,
    ) -> Tensor:
        """For dim 0: input[index[i][j]][j] = src[i][j]. In place."""
    def scatter_add(self, dim: _int, index: Tensor, src: Tensor) -> Tensor:
        """For dim 0: input[index[i][j]][j] += src[i][j]. On a copy."""
    def scatter_add_(self, dim: _int, index: Tensor, src: Tensor) -> Tensor:
        """For dim 0: input[index[i][j]][j] += src[i][j]. In place."""
    def select(self, dim: _int, index: _int) -> Tensor:
        """One slice along a dim, without that dim."""
    def selu(self) -> Tensor:
        """The self-normalising multiple of elu."""
    def selu_(self) -> Tensor:
        """selu, in place."""
    def short(self) -> Tensor:
        """This tensor as int16."""
    def sigmoid(self) -> Tensor:
        """1 / (1 + exp(-input))."""
    def sigmoid_(self) -> Tensor:
        """sigmoid, in place."""
    def sign(self) -> Tensor:
        """-1, 0 or 1."""
    def sign_(self) -> Tensor:
        """sign, in place."""
    def silu(self) -> Tensor:
        """input * sigmoid(input)."""
    def silu_(self) -> Tensor:
        """silu, in place."""
    def sin(self) -> Tensor:
        """The sine."""
    def sin_(self) -> Tensor:
        """sin, in place."""
    def sinh(self) -> Tensor:
        """The hyperbolic sine."""
    def sinh_(self) -> Tensor:
        """sinh, in place."""
    def size(self, dim: _int | None = None) -> Any:
        """The shape, or the size of one dim."""
    def softmax(self, dim: _int, dtype: _dtype | None = None) -> Tensor:
        """exp(input), scaled to sum to 1 along a dim."""
    def softplus(self, beta: Tensor | _float = 1.0, threshold: Tensor | _float = 20.0) -> Tensor:
        """log(1 + exp(beta * input)) / beta; input itself where beta * input > threshold."""
    def softplus_(self, beta: Tensor | _float = 1.0, threshold: Tensor | _float = 20.0) -> Tensor:
        """softplus, in place."""
    def softsign(self) -> Tensor:
        """input / (1 + abs(input))."""
    def softsign_(self) -> Tensor:
        """softsign, in place."""
    def sort(
        self, dim: _int = -1, descending: _bool = False, *, stable: _bool = False
    ) -> ValuesAndIndices:
        """The values in order, and their indices. Always stable."""
    def split(self, split_size_or_sections: Any, dim: _int = 0) -> tuple[Tensor, ...]:
        """Parts of one size, or of the sizes listed."""
    def sqrt(self) -> Tensor:
        """The square root."""
    def sqrt_(self) -> Tensor:
        """sqrt, in place."""
    def square(self) -> Tensor:
        """input ** 2."""
    def square_(self) -> Tensor:
        """square, in place."""
    def squeeze(self, dim: _int | Sequence[_int] | None = None) -> Tensor:
        """Drops dims of size 1: all of them, or those named."""
    def squeeze_(self, dim: _int | Sequence[_int] | None = None) -> Tensor:
        """squeeze, in place."""
    def std(
        self,
        dim: Any = None,
        unbiased: _bool | None = None,
        keepdim: _bool = False,
        *,
        correction: _float | None = None,
    ) -> Tensor:
        """The standard deviation, dividing by the count minus correction (1 by default)."""
    def storage_offset(self) -> _int:
        """Where the first element lies in its storage."""
    def stride(self, dim: _int | None = None) -> Any:
        """The step in memory along each dim, or along one, in elements."""
    def sub(self, other: Tensor | _float, *, alpha: Tensor | _float | None = None) -> Tensor:
        """input - alpha * other."""
    def sub_(self, other: Tensor | _float, *, alpha: Tensor | _float | None = None) -> Tensor:
        """sub, in place."""
    def subtract(self, other: Tensor | _float, *, alpha: Tensor | _float | None = None) -> Tensor:
        """input - alpha * other."""
    def subtract_(self, other: Tensor | _float, *, alpha: Tensor | _float | None = None) -> Tensor:
        """sub, in place."""
    def sum(
        self,
        dim: _int | Sequence[_int] | None = None,
        keepdim: _bool = False,
        *,
        dtype: _dtype | None = None,
    ) -> Tensor:
        """The sum over these dims, or over all."""
    def swapaxes(self, dim0: _int, dim1: _int) -> Tensor:
        """Swaps two dims."""
    def t(self) -> Tensor:
        """The transpose of a matrix."""
    def take(self, index: Tensor) -> Tensor:
        """The elements of the flattened input at these positions."""
    def take_along_dim(self, indices: Tensor, dim: _int | None = None) -> Tensor:
        """gather, with broadcasting."""
    def tan(self) -> Tensor:
        """The tangent."""
    def tan_(self) -> Tensor:
        """tan, in place."""
    def tanh(self) -> Tensor:
        """The hyperbolic tangent."""
    def tanh_(self) -> Tensor:
        """tanh, in place."""
    def tile(self, *dims: _int | Sequence[_int]) -> Tensor:
        """repeat, with missing counts taken as 1."""
    def to(
        self,
        device: Any = None,
        dtype: _dtype | None = None,
        non_blocking: _bool = False,
        copy: _bool = False,
    ) -> Tensor:
        """This tensor on a device, as a dtype, or like another tensor. Copies only if it must."""
    def tolist(self) -> Any:
        """The values as nested lists."""
    def topk(
        self, k: _int, dim: _int = -1, largest: _bool = True, sorted: _bool = True
    ) -> ValuesAndIndices:
        """The k largest or smallest values, and their indices. Always sorted."""
    def trace(self) -> Tensor:
        """The sum of a matrix's diagonal."""
    def transpose(self, dim0: _int, dim1: _int) -> Tensor:
        """Swaps two dims."""
    def tril(self, diagonal: _int = 0) -> Tensor:
        """Zeroes what lies above a diagonal."""
    def tril_(self, diagonal: _int = 0) -> Tensor:
        """tril, in place."""
    def triu(self, diagonal: _int = 0) -> Tensor:
        """Zeroes what lies below a diagonal."""
    def triu_(self, diagonal: _int = 0) -> Tensor:
        """triu, in place."""
    def true_divide(self, other: Tensor | _float, *, rounding_mode: str | None = None) -> Tensor:
        """input / other; rounded by 'floor' or 'trunc' if asked."""
    def true_divide_(self, other: Tensor | _float, *, rounding_mode: str | None = None) -> Tensor:
        """div, in place."""
    def trunc(self) -> Tensor:
        """Rounds towards zero."""
    def trunc_(self) -> Tensor:
        """trunc, in place."""
    def type_as(self, other: Tensor) -> Tensor:
        """This tensor with the device and dtype of other."""
    def unbind(self, dim: _int = 0) -> tuple[Tensor, ...]:
        """All slices along a dim."""
    def unflatten(self, dim: _int, sizes: _int | Sequence[_int]) -> Tensor:
        """Splits one dim into several."""
    def unfold(self, dimension: _int, size: _int, step: _int) -> Tensor:
        """Sliding windows along a dim, as a new last dim."""
    def uniform_(
        self, a: _float = 0.0, b: _float = 1.0, *, generator: Generator | None = None
    ) -> Tensor:
        """Fills with uniform draws from [a, b)."""
    def unique(
        self,
        sorted: _bool = True,
        return_inverse: _bool = False,
        return_counts: _bool = False,
        dim: _int | None = None,
    ) -> Any:
        """The distinct values, or slices along a dim. Always sorted."""
    def unsqueeze(self, dim: _int) -> Tensor:
        """Adds a dim of size 1."""
    def unsqueeze_(self, dim: _int) -> Tensor:
        """unsqueeze, in place."""
    def var(
        self,
        dim: Any = None,
        unbiased: _bool | None = None,
        keepdim: _bool = False,
        *,
        correction: _float | None = None,
    ) -> Tensor:
        """The variance, dividing by the count minus correction (1 by default)."""
    def view(self, *shape: Any) -> Tensor:
        """The same memory with another shape, or as another dtype. One size may be -1."""
    def view_as(self, other: Tensor) -> Tensor:
        """view(other.shape)."""
    def where(self, condition: Tensor, other: Tensor | _float) -> Tensor:
        """This tensor where the condition holds, else other."""
    def xlogy(self, other: Tensor | _float) -> Tensor:
        """input * log(other), and 0 where input is 0."""
    def xlogy_(self, other: Tensor | _float) -> Tensor:
        """xlogy, in place."""
    def zero_(self) -> Tensor:
        """Sets every element to 0."""
    # end generated

@final
class Expr:
    def __add__(self, other: Expr | _float) -> Expr: ...
    def __radd__(self, other: Expr | _float) -> Expr: ...
    def __sub__(self, other: Expr | _float) -> Expr: ...
    def __rsub__(self, other: Expr | _float) -> Expr: ...
    def __mul__(self, other: Expr | _float) -> Expr: ...
    def __rmul__(self, other: Expr | _float) -> Expr: ...
    def __truediv__(self, other: Expr | _float) -> Expr: ...
    def __rtruediv__(self, other: Expr | _float) -> Expr: ...
    def __pow__(self, other: Expr | _float) -> Expr: ...
    def __rpow__(self, other: Expr | _float) -> Expr: ...
    def __and__(self, other: Expr | _float) -> Expr: ...
    def __rand__(self, other: Expr | _float) -> Expr: ...
    def __or__(self, other: Expr | _float) -> Expr: ...
    def __ror__(self, other: Expr | _float) -> Expr: ...
    def __lt__(self, other: Expr | _float) -> Expr: ...
    def __le__(self, other: Expr | _float) -> Expr: ...
    def __gt__(self, other: Expr | _float) -> Expr: ...
    def __ge__(self, other: Expr | _float) -> Expr: ...
    def __eq__(self, other: object) -> Expr: ...  # type: ignore[override]
    def __ne__(self, other: object) -> Expr: ...  # type: ignore[override]
    def __neg__(self) -> Expr: ...
    def __abs__(self) -> Expr: ...
    def __invert__(self) -> Expr: ...
    def add(self, other: Expr | _float) -> Expr: ...
    def sub(self, other: Expr | _float) -> Expr: ...
    def div(self, other: Expr | _float) -> Expr: ...

    # begin generated Expr
    def abs(self) -> Expr:
        """The absolute value."""
    def acos(self) -> Expr:
        """The inverse cosine."""
    def acosh(self) -> Expr:
        """The inverse hyperbolic cosine."""
    def addcdiv(
        self, tensor1: Expr | _float, tensor2: Expr | _float, value: Expr | _float = 1
    ) -> Expr:
        """input + value * tensor1 / tensor2."""
    def addcmul(
        self, tensor1: Expr | _float, tensor2: Expr | _float, value: Expr | _float = 1
    ) -> Expr:
        """input + value * tensor1 * tensor2."""
    def asin(self) -> Expr:
        """The inverse sine."""
    def asinh(self) -> Expr:
        """The inverse hyperbolic sine."""
    def atan(self) -> Expr:
        """The inverse tangent."""
    def atan2(self, other: Expr | _float) -> Expr:
        """The angle of the point (other, input)."""
    def atanh(self) -> Expr:
        """The inverse hyperbolic tangent."""
    def bitwise_and(self, other: Expr | _float) -> Expr:
        """input & other."""
    def bitwise_left_shift(self, other: Expr | _float) -> Expr:
        """input << other."""
    def bitwise_or(self, other: Expr | _float) -> Expr:
        """input | other."""
    def bitwise_right_shift(self, other: Expr | _float) -> Expr:
        """input >> other."""
    def bitwise_xor(self, other: Expr | _float) -> Expr:
        """input ^ other."""
    def ceil(self) -> Expr:
        """Rounds up."""
    def celu(self, alpha: Expr | _float = 1.0) -> Expr:
        """input if positive, else alpha * (exp(input / alpha) - 1)."""
    def clamp(self, min: Any = None, max: Any = None) -> Any:
        """Limits the values."""
    def clamp_max(self, max: Expr | _float) -> Expr:
        """Lowers values above max to max."""
    def clamp_min(self, min: Expr | _float) -> Expr:
        """Raises values below min to min."""
    def cos(self) -> Expr:
        """The cosine."""
    def cosh(self) -> Expr:
        """The hyperbolic cosine."""
    def elu(self, alpha: Expr | _float = 1.0) -> Expr:
        """input if positive, else alpha * (exp(input) - 1)."""
    def eq(self, other: Expr | _float) -> Expr:
        """input == other."""
    def erf(self) -> Expr:
        """The error function."""
    def erfc(self) -> Expr:
        """1 - erf(input), accurate in the tail."""
    def erfinv(self) -> Expr:
        """The inverse of erf."""
    def exp(self) -> Expr:
        """e ** input."""
    def exp2(self) -> Expr:
        """2 ** input."""
    def expm1(self) -> Expr:
        """exp(input) - 1, accurate near 0."""
    def floor(self) -> Expr:
        """Rounds down."""
    def frac(self) -> Expr:
        """The fractional part, with the sign of input."""
    def ge(self, other: Expr | _float) -> Expr:
        """input >= other."""
    def gelu(self) -> Expr:
        """input times the normal distribution function."""
    def gt(self, other: Expr | _float) -> Expr:
        """input > other."""
    def hardsigmoid(self) -> Expr:
        """relu6(input + 3) / 6."""
    def hardswish(self) -> Expr:
        """input * hardsigmoid(input)."""
    def hardtanh(self, min_val: Expr | _float = -1.0, max_val: Expr | _float = 1.0) -> Expr:
        """input, clamped."""
    def hypot(self, other: Expr | _float) -> Expr:
        """sqrt(input ** 2 + other ** 2), without overflow."""
    def isfinite(self) -> Expr:
        """Whether each element is neither infinite nor NaN."""
    def isinf(self) -> Expr:
        """Whether each element is infinite."""
    def isnan(self) -> Expr:
        """Whether each element is NaN."""
    def le(self, other: Expr | _float) -> Expr:
        """input <= other."""
    def leaky_relu(self, negative_slope: Expr | _float = 0.01) -> Expr:
        """input if positive, else scaled down."""
    def lerp(self, end: Expr | _float, weight: Expr | _float) -> Expr:
        """input + weight * (end - input)."""
    def log(self) -> Expr:
        """The natural logarithm."""
    def log10(self) -> Expr:
        """The logarithm to base 10."""
    def log1p(self) -> Expr:
        """log(1 + input), accurate near 0."""
    def log2(self) -> Expr:
        """The logarithm to base 2."""
    def logaddexp(self, other: Expr | _float) -> Expr:
        """log(exp(input) + exp(other)), without overflow."""
    def logical_and(self, other: Expr | _float) -> Expr:
        """Whether both are non-zero."""
    def logical_not(self) -> Expr:
        """Whether each element is zero."""
    def logical_or(self, other: Expr | _float) -> Expr:
        """Whether either is non-zero."""
    def logical_xor(self, other: Expr | _float) -> Expr:
        """Whether exactly one is non-zero."""
    def logit(self) -> Expr:
        """log(input / (1 - input))."""
    def logsigmoid(self) -> Expr:
        """log(sigmoid(input)), without overflow."""
    def lt(self, other: Expr | _float) -> Expr:
        """input < other."""
    def maximum(self, other: Expr | _float) -> Expr:
        """The larger of each pair; NaN wins."""
    def minimum(self, other: Expr | _float) -> Expr:
        """The smaller of each pair; NaN wins."""
    def mish(self) -> Expr:
        """input * tanh(softplus(input))."""
    def mul(self, other: Expr | _float) -> Expr:
        """input * other."""
    def ne(self, other: Expr | _float) -> Expr:
        """input != other."""
    def neg(self) -> Expr:
        """-input."""
    def pow(self, exponent: Any) -> Any:
        """input ** exponent."""
    def reciprocal(self) -> Expr:
        """1 / input."""
    def relu(self) -> Expr:
        """max(input, 0)."""
    def relu6(self) -> Expr:
        """input, clamped to [0, 6]."""
    def rsqrt(self) -> Expr:
        """1 / sqrt(input)."""
    def selu(self) -> Expr:
        """The self-normalising multiple of elu."""
    def sigmoid(self) -> Expr:
        """1 / (1 + exp(-input))."""
    def sign(self) -> Expr:
        """-1, 0 or 1."""
    def silu(self) -> Expr:
        """input * sigmoid(input)."""
    def sin(self) -> Expr:
        """The sine."""
    def sinh(self) -> Expr:
        """The hyperbolic sine."""
    def softplus(self, beta: Expr | _float = 1.0, threshold: Expr | _float = 20.0) -> Expr:
        """log(1 + exp(beta * input)) / beta; input itself where beta * input > threshold."""
    def softsign(self) -> Expr:
        """input / (1 + abs(input))."""
    def sqrt(self) -> Expr:
        """The square root."""
    def square(self) -> Expr:
        """input ** 2."""
    def tan(self) -> Expr:
        """The tangent."""
    def tanh(self) -> Expr:
        """The hyperbolic tangent."""
    def trunc(self) -> Expr:
        """Rounds towards zero."""
    def where(self, condition: Any, other: Any) -> Any:
        """input where the condition holds, else other."""
    def xlogy(self, other: Expr | _float) -> Expr:
        """input * log(other), and 0 where input is 0."""
    # end generated

def get_default_dtype() -> dtype: ...
def set_default_dtype(d: dtype) -> None: ...
def promote_types(type1: dtype, type2: dtype) -> dtype: ...
def get_num_threads() -> _int: ...
def set_num_threads(count: _int) -> None: ...
def cpu_isa() -> str: ...
def cpu_isas() -> list[str]: ...
def cpu_quota(root: str) -> _float: ...
def default_num_threads(cpus: _int, root: str) -> _int: ...
def empty_cache() -> None: ...
def memory_stats() -> dict[str, _int]: ...
def reset_peak_memory() -> None: ...
def fail_allocation(n: _int) -> _int: ...
def set_decomposed(enabled: _bool) -> None: ...
def run_jit_queue() -> None: ...
def jit_passes() -> list[str]: ...
def set_jit_passes(names: Sequence[str] | None) -> None: ...
def set_profiling(record: dict[str, Any], enabled: _bool) -> _bool: ...
def ops() -> list[str]: ...
def aliases() -> dict[str, str]: ...
def cuda_is_built() -> _bool: ...
def cuda_device_count() -> _int: ...
def cuda_current_device() -> _int: ...
def cuda_set_device(index: _int) -> _int: ...
def cuda_name(index: _int) -> str: ...
def cuda_statistics(index: _int) -> dict[str, _int]: ...
def cuda_reset_peak(index: _int) -> None: ...
def cuda_empty_cache(index: _int) -> None: ...
def cuda_synchronize(index: _int) -> None: ...
def cuda_configure(matmul_tf32: _bool, convolution_tf32: _bool, deterministic: _bool) -> None: ...

# begin generated functions
__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "addcdiv",
    "addcmul",
    "addmm",
    "all",
    "allclose",
    "amax",
    "amin",
    "any",
    "arange",
    "arccos",
    "arcsin",
    "arctan",
    "arctan2",
    "argmax",
    "argmin",
    "argsort",
    "argwhere",
    "as_tensor",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "baddbmm",
    "bernoulli",
    "bincount",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "bmm",
    "broadcast_tensors",
    "broadcast_to",
    "cat",
    "cdist",
    "ceil",
    "celu",
    "chunk",
    "clamp",
    "clamp_max",
    "clamp_min",
    "clip",
    "clone",
    "concat",
    "concatenate",
    "cos",
    "cosh",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "detach",
    "diag",
    "diag_embed",
    "diagonal",
    "diff",
    "div",
    "divide",
    "dot",
    "einsum",
    "elu",
    "empty",
    "empty_like",
    "eq",
    "equal",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expm1",
    "eye",
    "flatten",
    "flip",
    "floor",
    "floor_divide",
    "fmod",
    "frac",
    "from_numpy",
    "full",
    "full_like",
    "gather",
    "ge",
    "gelu",
    "greater",
    "greater_equal",
    "gt",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "histc",
    "hstack",
    "hypot",
    "index_add",
    "index_copy",
    "index_fill",
    "index_put",
    "index_select",
    "is_floating_point",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "kthvalue",
    "le",
    "leaky_relu",
    "lerp",
    "less",
    "less_equal",
    "linspace",
    "log",
    "log10",
    "log1p",
    "log2",
    "log_softmax",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logit",
    "logsigmoid",
    "logspace",
    "logsumexp",
    "lt",
    "masked_fill",
    "masked_select",
    "matmul",
    "max",
    "maximum",
    "mean",
    "median",
    "meshgrid",
    "min",
    "minimum",
    "mish",
    "mm",
    "moveaxis",
    "movedim",
    "mul",
    "multinomial",
    "multiply",
    "mv",
    "nan_to_num",
    "narrow",
    "ne",
    "neg",
    "negative",
    "nelement",
    "nonzero",
    "norm",
    "normal",
    "not_equal",
    "numel",
    "ones",
    "ones_like",
    "outer",
    "permute",
    "pow",
    "prod",
    "quantile",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "ravel",
    "reciprocal",
    "relu",
    "relu6",
    "remainder",
    "repeat_interleave",
    "reshape",
    "result_type",
    "roll",
    "round",
    "rsqrt",
    "scatter",
    "scatter_add",
    "select",
    "selu",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "softmax",
    "softplus",
    "softsign",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "std_mean",
    "sub",
    "subtract",
    "sum",
    "swapaxes",
    "t",
    "take",
    "take_along_dim",
    "tan",
    "tanh",
    "tensor",
    "tensordot",
    "tile",
    "topk",
    "trace",
    "transpose",
    "tril",
    "triu",
    "true_divide",
    "trunc",
    "unbind",
    "unflatten",
    "unique",
    "unsqueeze",
    "var",
    "var_mean",
    "vstack",
    "where",
    "xlogy",
    "zeros",
    "zeros_like",
]

def abs(input: Tensor) -> Tensor:
    """The absolute value."""

def abs_(input: Tensor) -> Tensor:
    """abs, in place."""

def absolute(input: Tensor) -> Tensor:
    """The absolute value."""

def absolute_(input: Tensor) -> Tensor:
    """abs, in place."""

def acos(input: Tensor) -> Tensor:
    """The inverse cosine."""

def acos_(input: Tensor) -> Tensor:
    """acos, in place."""

def acosh(input: Tensor) -> Tensor:
    """The inverse hyperbolic cosine."""

def acosh_(input: Tensor) -> Tensor:
    """acosh, in place."""

def adaptive_avg_pool1d(input: Tensor, output_size: _int | Sequence[_int]) -> Tensor:
    """The means of windows that give this size."""

def adaptive_avg_pool2d(input: Tensor, output_size: _int | Sequence[_int]) -> Tensor:
    """The means of windows that give this size."""

def adaptive_avg_pool3d(input: Tensor, output_size: _int | Sequence[_int]) -> Tensor:
    """The means of windows that give this size."""

def adaptive_max_pool1d(input: Tensor, output_size: _int | Sequence[_int]) -> tuple[Tensor, ...]:
    """The maxima of windows that give this size, and where they were."""

def adaptive_max_pool2d(input: Tensor, output_size: _int | Sequence[_int]) -> tuple[Tensor, ...]:
    """The maxima of windows that give this size, and where they were."""

def adaptive_max_pool3d(input: Tensor, output_size: _int | Sequence[_int]) -> tuple[Tensor, ...]:
    """The maxima of windows that give this size, and where they were."""

def add(
    input: Tensor | _float, other: Tensor | _float, *, alpha: Tensor | _float | None = None
) -> Tensor:
    """input + alpha * other."""

def add_batch(input: Tensor, level: Any, is_argument: _bool = False) -> Tensor:
    """A batched tensor whose samples are the slices along the first dim."""

def addcdiv(
    input: Tensor | _float,
    tensor1: Tensor | _float,
    tensor2: Tensor | _float,
    value: Tensor | _float = 1,
) -> Tensor:
    """input + value * tensor1 / tensor2."""

def addcdiv_(
    input: Tensor | _float,
    tensor1: Tensor | _float,
    tensor2: Tensor | _float,
    value: Tensor | _float = 1,
) -> Tensor:
    """addcdiv, in place."""

def addcmul(
    input: Tensor | _float,
    tensor1: Tensor | _float,
    tensor2: Tensor | _float,
    value: Tensor | _float = 1,
) -> Tensor:
    """input + value * tensor1 * tensor2."""

def addcmul_(
    input: Tensor | _float,
    tensor1: Tensor | _float,
    tensor2: Tensor | _float,
    value: Tensor | _float = 1,
) -> Tensor:
    """addcmul, in place."""

def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: Tensor | _float = 1,
    alpha: Tensor | _float = 1,
) -> Tensor:
    """beta * input + alpha * (mat1 @ mat2)."""

def after_backward(callback: Any) -> None:
    """Calls this once the running backward pass has filled every .grad."""

def all(input: Tensor, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False) -> Tensor:
    """Whether all elements are non-zero."""

def all_true(input: Tensor) -> _bool:
    """Whether every element is true, in every sample of every vmap. For checking arguments."""

def allclose(
    input: Tensor,
    other: Tensor | _float,
    rtol: _float = 1e-05,
    atol: _float = 1e-08,
    equal_nan: _bool = False,
) -> _bool:
    """Whether isclose holds everywhere."""

def amax(input: Tensor, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False) -> Tensor:
    """The largest value over these dims. Ties share the gradient."""

def amin(input: Tensor, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False) -> Tensor:
    """The smallest value over these dims. Ties share the gradient."""

def any(input: Tensor, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False) -> Tensor:
    """Whether any element is non-zero."""

def arange(
    start: Tensor | _float = 0,
    end: Tensor | _float | None = None,
    step: Tensor | _float = 1,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """Values from start up to, but without, end. With one argument, from 0 up to that."""

def arccos(input: Tensor) -> Tensor:
    """The inverse cosine."""

def arccos_(input: Tensor) -> Tensor:
    """acos, in place."""

def arcsin(input: Tensor) -> Tensor:
    """The inverse sine."""

def arcsin_(input: Tensor) -> Tensor:
    """asin, in place."""

def arctan(input: Tensor) -> Tensor:
    """The inverse tangent."""

def arctan2(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """The angle of the point (other, input)."""

def arctan2_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """atan2, in place."""

def arctan_(input: Tensor) -> Tensor:
    """atan, in place."""

def argmax(input: Tensor, dim: _int | None = None, keepdim: _bool = False) -> Tensor:
    """The position of the first largest value."""

def argmin(input: Tensor, dim: _int | None = None, keepdim: _bool = False) -> Tensor:
    """The position of the first smallest value."""

def argsort(
    input: Tensor, dim: _int = -1, descending: _bool = False, *, stable: _bool = False
) -> Tensor:
    """The indices that put the values in order. Always stable."""

def argwhere(input: Tensor) -> Tensor:
    """The coordinates of the non-zero elements, one row each."""

def as_tensor(
    data: Any, dtype: _dtype | None = None, device: _device | str | _int | None = None
) -> Tensor:
    """Like tensor(), but shares the memory where it can."""

def asin(input: Tensor) -> Tensor:
    """The inverse sine."""

def asin_(input: Tensor) -> Tensor:
    """asin, in place."""

def asinh(input: Tensor) -> Tensor:
    """The inverse hyperbolic sine."""

def asinh_(input: Tensor) -> Tensor:
    """asinh, in place."""

def atan(input: Tensor) -> Tensor:
    """The inverse tangent."""

def atan2(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """The angle of the point (other, input)."""

def atan2_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """atan2, in place."""

def atan_(input: Tensor) -> Tensor:
    """atan, in place."""

def atanh(input: Tensor) -> Tensor:
    """The inverse hyperbolic tangent."""

def atanh_(input: Tensor) -> Tensor:
    """atanh, in place."""

def avg_pool1d(
    input: Tensor,
    kernel_size: _int | Sequence[_int],
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    ceil_mode: _bool,
    count_include_pad: _bool,
    divisor_override: _int | None = None,
) -> Tensor:
    """The mean of each window."""

def avg_pool2d(
    input: Tensor,
    kernel_size: _int | Sequence[_int],
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    ceil_mode: _bool,
    count_include_pad: _bool,
    divisor_override: _int | None = None,
) -> Tensor:
    """The mean of each window."""

def avg_pool3d(
    input: Tensor,
    kernel_size: _int | Sequence[_int],
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    ceil_mode: _bool,
    count_include_pad: _bool,
    divisor_override: _int | None = None,
) -> Tensor:
    """The mean of each window."""

def baddbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    *,
    beta: Tensor | _float = 1,
    alpha: Tensor | _float = 1,
) -> Tensor:
    """addmm for batches of matrices."""

def batch_levels(input: Tensor) -> Any:
    """The levels at which a tensor is batched, innermost first."""

def batch_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, eps: _float
) -> tuple[Tensor, ...]:
    """Normalises each channel; also gives its mean and biased variance."""

def batch_norm_inference(
    input: Tensor,
    mean: Tensor,
    var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: _float,
) -> Tensor:
    """Normalises each channel with given statistics."""

def bernoulli(input: Tensor, *, generator: Generator | None = None) -> Tensor:
    """1 with each element's probability, else 0."""

def binary_cross_entropy(input: Tensor | _float, target: Tensor | _float) -> Tensor:
    """The loss of a probability."""

def binary_cross_entropy_with_logits(input: Tensor | _float, target: Tensor | _float) -> Tensor:
    """The loss of a logit."""

def bincount(input: Tensor, weights: Tensor | None = None, minlength: _int = 0) -> Tensor:
    """How often each non-negative integer occurs."""

def bitwise_and(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input & other."""

def bitwise_and_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """bitwise_and, in place."""

def bitwise_left_shift(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input << other."""

def bitwise_left_shift_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """bitwise_left_shift, in place."""

def bitwise_not(input: Tensor) -> Tensor:
    """~input."""

def bitwise_or(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input | other."""

def bitwise_or_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """bitwise_or, in place."""

def bitwise_right_shift(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input >> other."""

def bitwise_right_shift_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """bitwise_right_shift, in place."""

def bitwise_xor(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input ^ other."""

def bitwise_xor_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """bitwise_xor, in place."""

def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two batches of matrices."""

def broadcast_tensors(*tensors: Any) -> tuple[Tensor, ...]:
    """The tensors, expanded to their common shape."""

def broadcast_to(input: Tensor, size: _int | Sequence[_int]) -> Tensor:
    """Repeats dims of size 1 without copying."""

def cat(tensors: Sequence[Tensor], dim: _int = 0) -> Tensor:
    """Joins tensors along a dim that they have."""

def cdist(x1: Tensor, x2: Tensor, p: _float = 2.0) -> Tensor:
    """The p-norm distance between each row of x1 and each row of x2."""

def ceil(input: Tensor) -> Tensor:
    """Rounds up."""

def ceil_(input: Tensor) -> Tensor:
    """ceil, in place."""

def celu(input: Tensor | _float, alpha: Tensor | _float = 1.0) -> Tensor:
    """input if positive, else alpha * (exp(input / alpha) - 1)."""

def celu_(input: Tensor | _float, alpha: Tensor | _float = 1.0) -> Tensor:
    """celu, in place."""

def chunk(input: Tensor, chunks: _int, dim: _int = 0) -> tuple[Tensor, ...]:
    """At most this many parts, equal but for the last."""

def clamp(
    input: Tensor, min: Tensor | _float | None = None, max: Tensor | _float | None = None
) -> Tensor:
    """Limits the values to [min, max]."""

def clamp_max(input: Tensor | _float, max: Tensor | _float) -> Tensor:
    """Lowers values above max to max."""

def clamp_max_(input: Tensor | _float, max: Tensor | _float) -> Tensor:
    """clamp_max, in place."""

def clamp_min(input: Tensor | _float, min: Tensor | _float) -> Tensor:
    """Raises values below min to min."""

def clamp_min_(input: Tensor | _float, min: Tensor | _float) -> Tensor:
    """clamp_min, in place."""

def clip(
    input: Tensor, min: Tensor | _float | None = None, max: Tensor | _float | None = None
) -> Tensor:
    """Limits the values to [min, max]."""

def clone(input: Tensor) -> Tensor:
    """A copy that stays in the graph."""

def concat(tensors: Sequence[Tensor], dim: _int = 0) -> Tensor:
    """Joins tensors along a dim that they have."""

def concatenate(tensors: Sequence[Tensor], dim: _int = 0) -> Tensor:
    """Joins tensors along a dim that they have."""

def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    dilation: _int | Sequence[_int],
    groups: _int,
) -> Tensor:
    """The cross-correlation of the input with filters."""

def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    dilation: _int | Sequence[_int],
    groups: _int,
) -> Tensor:
    """The cross-correlation of the input with filters."""

def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    dilation: _int | Sequence[_int],
    groups: _int,
) -> Tensor:
    """The cross-correlation of the input with filters."""

def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    output_padding: _int | Sequence[_int],
    groups: _int,
    dilation: _int | Sequence[_int],
) -> Tensor:
    """The transpose of a convolution."""

def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    output_padding: _int | Sequence[_int],
    groups: _int,
    dilation: _int | Sequence[_int],
) -> Tensor:
    """The transpose of a convolution."""

def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    output_padding: _int | Sequence[_int],
    groups: _int,
    dilation: _int | Sequence[_int],
) -> Tensor:
    """The transpose of a convolution."""

def copy_into_storage(
    input: Tensor, other: Tensor, offset: _int, strides: _int | Sequence[_int]
) -> Tensor:
    """Writes input to this place in other's storage, and returns the tensor there."""

def cos(input: Tensor) -> Tensor:
    """The cosine."""

def cos_(input: Tensor) -> Tensor:
    """cos, in place."""

def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine."""

def cosh_(input: Tensor) -> Tensor:
    """cosh, in place."""

def count_grad_pauses() -> _int:
    """How often switch_grad_mode has stopped this thread's recording."""

def count_nonzero(input: Tensor, dim: _int | Sequence[_int] | None = None) -> Tensor:
    """How many elements are non-zero."""

def count_writes(input: Tensor) -> _int:
    """A number that grows with each write to the tensor's memory."""

def cross_entropy(
    input: Tensor, target: Tensor, ignore_index: _int = -100, reduction: str = "mean"
) -> Tensor:
    """The loss of logits (n, classes) for integer labels (n,)."""

def cumprod(input: Tensor, dim: _int, *, dtype: _dtype | None = None) -> Tensor:
    """The running product along a dim."""

def cumsum(input: Tensor, dim: _int, *, dtype: _dtype | None = None) -> Tensor:
    """The running sum along a dim."""

def depends_on_older(outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> _bool:
    """Whether gradients could flow from the outputs to anything older than the inputs."""

def detach(input: Tensor) -> Tensor:
    """The same memory, outside the graph."""

def diag(input: Tensor, diagonal: _int = 0) -> Tensor:
    """A matrix from its diagonal, or a diagonal from a matrix."""

def diag_embed(input: Tensor, offset: _int = 0) -> Tensor:
    """Matrices whose diagonals are the last dim."""

def diagonal(input: Tensor, offset: _int = 0, dim1: _int = 0, dim2: _int = 1) -> Tensor:
    """The diagonal of two dims, as a new last dim."""

def diff(input: Tensor, n: _int = 1, dim: _int = -1) -> Tensor:
    """The differences between neighbours, taken n times."""

def div(
    input: Tensor | _float, other: Tensor | _float, *, rounding_mode: str | None = None
) -> Tensor:
    """input / other; rounded by 'floor' or 'trunc' if asked."""

def divide(
    input: Tensor | _float, other: Tensor | _float, *, rounding_mode: str | None = None
) -> Tensor:
    """input / other; rounded by 'floor' or 'trunc' if asked."""

def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The dot product of two vectors."""

def dropout(input: Tensor, p: _float, slice_dims: _int = 0) -> Tensor:
    """Zeroes each slice over the last dims with probability p, and scales up the rest."""

def edge_of(input: Tensor) -> Any:
    """The node that made a tensor, a leaf's included, and which of its outputs the tensor is."""

def einsum(equation: str, *operands: Any) -> Tensor:
    """Sums of products in Einstein's notation, such as 'ij,jk->ik'."""

def elu(input: Tensor | _float, alpha: Tensor | _float = 1.0) -> Tensor:
    """input if positive, else alpha * (exp(input) - 1)."""

def elu_(input: Tensor | _float, alpha: Tensor | _float = 1.0) -> Tensor:
    """elu, in place."""

def embedding(input: Tensor, weight: Tensor, padding_idx: _int | None = None) -> Tensor:
    """The rows of weight that input names."""

def empty(
    *size: _int | Sequence[_int],
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A tensor of uninitialised values."""

def empty_like(
    input: Tensor,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A tensor of uninitialised values with the shape and dtype of input."""

def enter_vmap(level: Any) -> None:
    """Begins a vmap."""

def eq(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input == other."""

def eq_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """eq, in place."""

def equal(input: Tensor, other: Tensor) -> _bool:
    """Whether the shapes and all elements are the same."""

def erf(input: Tensor) -> Tensor:
    """The error function."""

def erf_(input: Tensor) -> Tensor:
    """erf, in place."""

def erfc(input: Tensor) -> Tensor:
    """1 - erf(input), accurate in the tail."""

def erfc_(input: Tensor) -> Tensor:
    """erfc, in place."""

def erfinv(input: Tensor) -> Tensor:
    """The inverse of erf."""

def erfinv_(input: Tensor) -> Tensor:
    """erfinv, in place."""

def exchange_item(record: Any, key: Any, value: Any) -> Any:
    """Sets record[key], and returns its value before. It suits a Mode's `_exchange`."""

def exp(input: Tensor) -> Tensor:
    """e ** input."""

def exp2(input: Tensor) -> Tensor:
    """2 ** input."""

def exp2_(input: Tensor) -> Tensor:
    """exp2, in place."""

def exp_(input: Tensor) -> Tensor:
    """exp, in place."""

def expm1(input: Tensor) -> Tensor:
    """exp(input) - 1, accurate near 0."""

def expm1_(input: Tensor) -> Tensor:
    """expm1, in place."""

def eye(
    n: _int,
    m: _int | None = None,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A matrix with ones on its diagonal."""

def flatten(input: Tensor, start_dim: _int = 0, end_dim: _int = -1) -> Tensor:
    """Merges a range of dims into one."""

def flip(input: Tensor, *dims: _int | Sequence[_int]) -> Tensor:
    """A copy, reversed along these dims."""

def floor(input: Tensor) -> Tensor:
    """Rounds down."""

def floor_(input: Tensor) -> Tensor:
    """floor, in place."""

def floor_divide(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input // other."""

def fmod(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """The remainder, with the sign of input."""

def frac(input: Tensor) -> Tensor:
    """The fractional part, with the sign of input."""

def frac_(input: Tensor) -> Tensor:
    """frac, in place."""

def fresh_input(input: Tensor) -> Tensor:
    """The same values, as a new start for derivatives."""

def from_dlpack_capsule(capsule: Any, copy: _bool) -> Tensor:
    """A tensor on a DLPack capsule's memory, or on a copy of it."""

def from_numpy(ndarray: Any) -> Tensor:
    """A tensor that shares the array's memory."""

def full(
    size: _int | Sequence[_int],
    fill_value: Tensor | _float,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A tensor of one value."""

def full_like(
    input: Tensor,
    fill_value: Tensor | _float,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A tensor of one value with the shape and dtype of input."""

def gather(input: Tensor, dim: _int, index: Tensor) -> Tensor:
    """For dim 0: result[i][j] = input[index[i][j]][j]."""

def ge(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input >= other."""

def ge_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """ge, in place."""

def gelu(input: Tensor) -> Tensor:
    """input times the normal distribution function."""

def gelu_(input: Tensor) -> Tensor:
    """gelu, in place."""

def gelu_tanh(input: Tensor) -> Tensor:
    """The tanh approximation of gelu."""

def get_autocast(device_type: _device | str | _int) -> Any:
    """What set_autocast set."""

def greater(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input > other."""

def greater_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """gt, in place."""

def greater_equal(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input >= other."""

def greater_equal_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """ge, in place."""

def group_norm(
    input: Tensor,
    num_groups: _int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: _float = 1e-05,
) -> Tensor:
    """Normalises each group of channels of each sample."""

def gt(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input > other."""

def gt_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """gt, in place."""

def hardsigmoid(input: Tensor) -> Tensor:
    """relu6(input + 3) / 6."""

def hardsigmoid_(input: Tensor) -> Tensor:
    """hardsigmoid, in place."""

def hardswish(input: Tensor) -> Tensor:
    """input * hardsigmoid(input)."""

def hardswish_(input: Tensor) -> Tensor:
    """hardswish, in place."""

def hardtanh(
    input: Tensor | _float, min_val: Tensor | _float = -1.0, max_val: Tensor | _float = 1.0
) -> Tensor:
    """input, clamped."""

def hardtanh_(
    input: Tensor | _float, min_val: Tensor | _float = -1.0, max_val: Tensor | _float = 1.0
) -> Tensor:
    """hardtanh, in place."""

def histc(input: Tensor, bins: _int = 100, min: _float = 0, max: _float = 0) -> Tensor:
    """Counts in equal bins from min to max; by default, of the whole range."""

def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins tensors side by side."""

def huber(input: Tensor | _float, target: Tensor | _float, delta: Tensor | _float) -> Tensor:
    """Quadratic within delta, linear beyond."""

def hypot(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """sqrt(input ** 2 + other ** 2), without overflow."""

def hypot_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """hypot, in place."""

def index_add(
    input: Tensor, dim: _int, index: Tensor, source: Tensor, *, alpha: Tensor | _float | None = None
) -> Tensor:
    """Adds the slices of source at index. On a copy."""

def index_copy(input: Tensor, dim: _int, index: Tensor, source: Tensor) -> Tensor:
    """Puts the slices of source at index. On a copy."""

def index_fill(input: Tensor, dim: _int, index: Tensor, value: Tensor | _float) -> Tensor:
    """Fills the slices at index. On a copy."""

def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: _bool = False
) -> Tensor:
    """input[indices] = values, or += with accumulate. On a copy."""

def index_select(input: Tensor, dim: _int, index: Tensor) -> Tensor:
    """The slices along dim that index lists."""

def is_anomaly_enabled() -> _bool:
    """Whether this thread watches for anomalies."""

def is_floating_point(input: Tensor) -> _bool:
    """Whether the dtype is a float."""

def is_grad_enabled() -> _bool:
    """Whether this thread records ops for backward()."""

def is_read_only(input: Tensor) -> _bool:
    """Whether the tensor's memory is borrowed, and must not be written."""

def isclose(
    input: Tensor,
    other: Tensor | _float,
    rtol: _float = 1e-05,
    atol: _float = 1e-08,
    equal_nan: _bool = False,
) -> Tensor:
    """Whether abs(input - other) <= atol + rtol * abs(other)."""

def isfinite(input: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""

def isfinite_(input: Tensor) -> Tensor:
    """isfinite, in place."""

def isinf(input: Tensor) -> Tensor:
    """Whether each element is infinite."""

def isinf_(input: Tensor) -> Tensor:
    """isinf, in place."""

def isnan(input: Tensor) -> Tensor:
    """Whether each element is NaN."""

def isnan_(input: Tensor) -> Tensor:
    """isnan, in place."""

def kthvalue(input: Tensor, k: _int, dim: _int = -1, keepdim: _bool = False) -> ValuesAndIndices:
    """The k-th smallest value, and its index."""

def layer_norm(
    input: Tensor,
    normalized_shape: _int | Sequence[_int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: _float = 1e-05,
) -> Tensor:
    """Normalises over the last dims."""

def le(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input <= other."""

def le_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """le, in place."""

def leaky_relu(input: Tensor | _float, negative_slope: Tensor | _float = 0.01) -> Tensor:
    """input if positive, else scaled down."""

def leaky_relu_(input: Tensor | _float, negative_slope: Tensor | _float = 0.01) -> Tensor:
    """leaky_relu, in place."""

def leave_vmap(level: Any) -> None:
    """Ends a vmap, if it has begun."""

def lerp(input: Tensor | _float, end: Tensor | _float, weight: Tensor | _float) -> Tensor:
    """input + weight * (end - input)."""

def lerp_(input: Tensor | _float, end: Tensor | _float, weight: Tensor | _float) -> Tensor:
    """lerp, in place."""

def less(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input < other."""

def less_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """lt, in place."""

def less_equal(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input <= other."""

def less_equal_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """le, in place."""

def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias."""

def linspace(
    start: _float,
    end: _float,
    steps: _int,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """Evenly spaced values from start to end, both included."""

def load_tensors(destinations: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    """Copies each source into its destination: all of them, or none."""

def log(input: Tensor) -> Tensor:
    """The natural logarithm."""

def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""

def log10_(input: Tensor) -> Tensor:
    """log10, in place."""

def log1p(input: Tensor) -> Tensor:
    """log(1 + input), accurate near 0."""

def log1p_(input: Tensor) -> Tensor:
    """log1p, in place."""

def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""

def log2_(input: Tensor) -> Tensor:
    """log2, in place."""

def log_(input: Tensor) -> Tensor:
    """log, in place."""

def log_softmax(input: Tensor, dim: _int, dtype: _dtype | None = None) -> Tensor:
    """log(softmax(input)), without overflow."""

def logaddexp(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """log(exp(input) + exp(other)), without overflow."""

def logaddexp_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """logaddexp, in place."""

def logical_and(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """Whether both are non-zero."""

def logical_and_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """logical_and, in place."""

def logical_not(input: Tensor) -> Tensor:
    """Whether each element is zero."""

def logical_not_(input: Tensor) -> Tensor:
    """logical_not, in place."""

def logical_or(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """Whether either is non-zero."""

def logical_or_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """logical_or, in place."""

def logical_xor(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """Whether exactly one is non-zero."""

def logical_xor_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """logical_xor, in place."""

def logit(input: Tensor) -> Tensor:
    """log(input / (1 - input))."""

def logit_(input: Tensor) -> Tensor:
    """logit, in place."""

def logsigmoid(input: Tensor) -> Tensor:
    """log(sigmoid(input)), without overflow."""

def logsigmoid_(input: Tensor) -> Tensor:
    """logsigmoid, in place."""

def logspace(
    start: _float,
    end: _float,
    steps: _int,
    base: _float = 10.0,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """base ** linspace(start, end, steps)."""

def logsumexp(
    input: Tensor, dim: _int | Sequence[_int] | None = None, keepdim: _bool = False
) -> Tensor:
    """log(sum(exp(input))), without overflow."""

def lstm(
    input: Tensor,
    h0: Tensor,
    c0: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
) -> tuple[Tensor, ...]:
    """One LSTM layer over (steps, batch, features): the outputs, and the last h and c."""

def lt(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input < other."""

def lt_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """lt, in place."""

def masked_fill(input: Tensor, mask: Tensor, value: Tensor | _float) -> Tensor:
    """value where mask is true, else input."""

def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements where mask is true, as a vector."""

def matmul(input: Tensor, other: Tensor) -> Tensor:
    """input @ other, with vectors and batches as in NumPy."""

def max(input: Tensor, dim: Any = None, keepdim: _bool = False) -> Any:
    """The largest value; with a dim, values and indices; with a tensor, maximum()."""

def max_pool1d(
    input: Tensor,
    kernel_size: _int | Sequence[_int],
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    dilation: _int | Sequence[_int],
    ceil_mode: _bool,
) -> Tensor:
    """The largest value in each window."""

def max_pool1d_with_indices(
    input: Tensor,
    kernel_size: _int | Sequence[_int],
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    dilation: _int | Sequence[_int],
    ceil_mode: _bool,
) -> tuple[Tensor, ...]:
    """The largest value in each window, and where in its channel it was."""

def max_pool2d(
    input: Tensor,
    kernel_size: _int | Sequence[_int],
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    dilation: _int | Sequence[_int],
    ceil_mode: _bool,
) -> Tensor:
    """The largest value in each window."""

def max_pool2d_with_indices(
    input: Tensor,
    kernel_size: _int | Sequence[_int],
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    dilation: _int | Sequence[_int],
    ceil_mode: _bool,
) -> tuple[Tensor, ...]:
    """The largest value in each window, and where in its channel it was."""

def max_pool3d(
    input: Tensor,
    kernel_size: _int | Sequence[_int],
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    dilation: _int | Sequence[_int],
    ceil_mode: _bool,
) -> Tensor:
    """The largest value in each window."""

def max_pool3d_with_indices(
    input: Tensor,
    kernel_size: _int | Sequence[_int],
    stride: _int | Sequence[_int],
    padding: _int | Sequence[_int],
    dilation: _int | Sequence[_int],
    ceil_mode: _bool,
) -> tuple[Tensor, ...]:
    """The largest value in each window, and where in its channel it was."""

def maximum(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """The larger of each pair; NaN wins."""

def maximum_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """maximum, in place."""

def mean(
    input: Tensor,
    dim: _int | Sequence[_int] | None = None,
    keepdim: _bool = False,
    *,
    dtype: _dtype | None = None,
) -> Tensor:
    """The mean over these dims, or over all."""

def median(input: Tensor, dim: _int | None = None, keepdim: _bool = False) -> Any:
    """The lower middle value; with a dim, values and indices."""

def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    """Coordinate grids from coordinate vectors."""

def min(input: Tensor, dim: Any = None, keepdim: _bool = False) -> Any:
    """The smallest value; with a dim, values and indices; with a tensor, minimum()."""

def minimum(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """The smaller of each pair; NaN wins."""

def minimum_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """minimum, in place."""

def mish(input: Tensor) -> Tensor:
    """input * tanh(softplus(input))."""

def mish_(input: Tensor) -> Tensor:
    """mish, in place."""

def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""

def moveaxis(
    input: Tensor, source: _int | Sequence[_int], destination: _int | Sequence[_int]
) -> Tensor:
    """Moves dims to new places."""

def movedim(
    input: Tensor, source: _int | Sequence[_int], destination: _int | Sequence[_int]
) -> Tensor:
    """Moves dims to new places."""

def mse_loss(input: Tensor, target: Tensor) -> Tensor:
    """The mean of (input - target) ** 2."""

def mul(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input * other."""

def mul_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """mul, in place."""

def multinomial(
    input: Tensor,
    num_samples: _int,
    replacement: _bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Positions drawn in proportion to the weights in each row."""

def multiply(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input * other."""

def multiply_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """mul, in place."""

def mv(input: Tensor, vec: Tensor) -> Tensor:
    """A matrix times a vector."""

def nan_to_num(
    input: Tensor, nan: _float = 0.0, posinf: _float | None = None, neginf: _float | None = None
) -> Tensor:
    """Replaces NaN and the infinities, the latter by default with the largest finite values."""

def narrow(input: Tensor, dim: _int, start: _int, length: _int) -> Tensor:
    """A range along one dim."""

def ne(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input != other."""

def ne_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """ne, in place."""

def neg(input: Tensor) -> Tensor:
    """-input."""

def neg_(input: Tensor) -> Tensor:
    """neg, in place."""

def negative(input: Tensor) -> Tensor:
    """-input."""

def negative_(input: Tensor) -> Tensor:
    """neg, in place."""

def nelement(input: Tensor) -> _int:
    """The number of elements."""

def new_level(size: _int, randomness: str) -> Any:
    """The level of a new vmap."""

def next_epoch() -> _int:
    """A number that `born` reaches only for memory made after this call."""

def nonzero(input: Tensor, *, as_tuple: _bool = False) -> Any:
    """The coordinates of the non-zero elements: one row each, or one vector for each dim."""

def norm(
    input: Tensor,
    p: Any = "fro",
    dim: _int | Sequence[_int] | None = None,
    keepdim: _bool = False,
    *,
    dtype: _dtype | None = None,
) -> Tensor:
    """The vector p-norm over these dims."""

def normal(
    mean: Tensor | _float = 0.0,
    std: Tensor | _float = 1.0,
    size: _int | Sequence[_int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """Normal draws. mean and std are tensors, or numbers with a size."""

def normalize(input: Tensor, p: _float, dim: _int | Sequence[_int] | None, eps: _float) -> Tensor:
    """input / max(norm, eps), for float32 or float64."""

def not_equal(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input != other."""

def not_equal_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """ne, in place."""

def numel(input: Tensor) -> _int:
    """The number of elements."""

def observe(run: Any, on_instruction: Any, on_read: Any, knows: Any) -> Any:
    """Calls run(), and tells of each instruction before it runs and each memory before it is read. An instruction for which on_instruction returns True is skipped. A fused op decomposes unless knows(the name of its kernel)."""

def on_storage_of(input: Tensor, other: Tensor) -> Tensor:
    """The elements of other's storage that lie where input's do in its own."""

def one_hot(input: Tensor, num_classes: _int = -1) -> Tensor:
    """A new last dim that is 1 at each label and 0 elsewhere."""

def ones(
    *size: _int | Sequence[_int],
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A tensor of ones."""

def ones_like(
    input: Tensor,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A tensor of ones with the shape and dtype of input."""

def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The outer product of two vectors."""

def pad(
    input: Tensor,
    pad: _int | Sequence[_int],
    mode: str = "constant",
    value: Tensor | _float | None = None,
) -> Tensor:
    """Pads the last dims by (before, after) pairs, the last dim first."""

def peek(input: Tensor) -> Tensor:
    """The tensor's memory as it lies, even in a hidden layout. It must only be read."""

def permute(input: Tensor, *dims: _int | Sequence[_int]) -> Tensor:
    """Reorders the dims."""

def pick_labels(scores: Tensor, target: Tensor, ignore_index: _int = -100) -> Tensor:
    """scores[i, target[i]], and 0 where the label is ignored."""

def place_of(input: Tensor) -> Any:
    """A tensor's memory, dtype, shape, strides and offset, even if its layout is hidden."""

def pow(input: Tensor | _float, exponent: Tensor | _float) -> Tensor:
    """input ** exponent."""

def prod(
    input: Tensor,
    dim: _int | Sequence[_int] | None = None,
    keepdim: _bool = False,
    *,
    dtype: _dtype | None = None,
) -> Tensor:
    """The product over these dims, or over all."""

def quantile(
    input: Tensor,
    q: Tensor | _float,
    dim: _int | None = None,
    keepdim: _bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The value below which a share q of the elements lies."""

def rand(
    *size: _int | Sequence[_int],
    generator: Generator | None = None,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """Uniform draws from [0, 1)."""

def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """Uniform draws from [0, 1), with the shape and dtype of input."""

def randint(
    low: _int = 0,
    high: Any = None,
    size: _int | Sequence[_int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """Integers from low up to, but without, high. Also randint(high, size)."""

def randint_like(
    input: Tensor,
    low: _int = 0,
    high: _int | None = None,
    *,
    generator: Generator | None = None,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """randint with the shape and dtype of input."""

def randn(
    *size: _int | Sequence[_int],
    generator: Generator | None = None,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """Standard normal draws."""

def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """Standard normal draws, with the shape and dtype of input."""

def randperm(
    n: _int,
    *,
    generator: Generator | None = None,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """The integers below n in random order."""

def ravel(input: Tensor) -> Tensor:
    """All elements as a contiguous vector."""

def reciprocal(input: Tensor) -> Tensor:
    """1 / input."""

def reciprocal_(input: Tensor) -> Tensor:
    """reciprocal, in place."""

def record_function(
    name: str,
    derivative: Any,
    inputs: Any,
    results: Sequence[Tensor],
    saved: Any,
    dirty: Sequence[Tensor],
) -> Any:
    """Puts the results of an autograd.Function into the graph."""

def relu(input: Tensor) -> Tensor:
    """max(input, 0)."""

def relu6(input: Tensor) -> Tensor:
    """input, clamped to [0, 6]."""

def relu6_(input: Tensor) -> Tensor:
    """relu6, in place."""

def relu_(input: Tensor) -> Tensor:
    """relu, in place."""

def remainder(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input % other, with the sign of other."""

def remove_batch(input: Tensor, level: Any) -> Tensor:
    """The samples along a new first dim, on the same memory."""

def repeat_interleave(input: Tensor, repeats: Tensor | _float, dim: _int | None = None) -> Tensor:
    """Repeats each element in its place."""

def require_same_shape(name: str, input: Any, target: Any) -> None:
    """Raises unless a loss's two arguments have one shape."""

def reshape(input: Tensor, *shape: _int | Sequence[_int]) -> Tensor:
    """Another shape: a view if possible, else a copy. One size may be -1."""

def restore_if_jit_fails(dicts: Any, only_with_step: _bool = False) -> None:
    """Puts the present entries back if the ops that are now queued fail; if asked, only if an optimizer's step is among them."""

def result_type(tensor: Tensor | _float, other: Tensor | _float) -> _dtype:
    """The dtype of tensor + other."""

def rms_norm(
    input: Tensor,
    normalized_shape: _int | Sequence[_int],
    weight: Tensor | None = None,
    eps: _float | None = None,
) -> Tensor:
    """Divides by the root mean square over the last dims."""

def roll(
    input: Tensor, shifts: _int | Sequence[_int], dims: _int | Sequence[_int] | None = None
) -> Tensor:
    """Shifts elements along dims, around the ends."""

def round(input: Tensor, *, decimals: _int = 0) -> Tensor:
    """Rounds to the nearest, and halves to even."""

def rsqrt(input: Tensor) -> Tensor:
    """1 / sqrt(input)."""

def rsqrt_(input: Tensor) -> Tensor:
    """rsqrt, in place."""

def run_backward(
    tensors: Sequence[Tensor],
    gradients: Any,
    retain_graph: _bool | None,
    create_graph: _bool,
    inputs: Any,
) -> None:
    """Adds gradients to .grad."""

def run_checkpointed(run: Any, again: Any) -> Any:
    """Calls run() without keeping what backward() needs; that calls again() to get it back."""

def run_grad(
    outputs: Sequence[Tensor],
    gradients: Any,
    retain_graph: _bool | None,
    create_graph: _bool,
    inputs: Sequence[Tensor],
) -> tuple[Tensor, ...]:
    """Returns gradients; None for an unused input."""

def scale_(tensors: Sequence[Tensor], factor: Tensor) -> None:
    """Multiplies several tensors in place."""

def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: _float = 0.0,
    is_causal: _bool = False,
    scale: _float | None = None,
    enable_gqa: _bool = False,
) -> Tensor:
    """softmax(query @ key.mT * scale + mask) @ value. A query that sees no key gives 0."""

def scatter(
    input: Tensor,
    dim: _int,
    index: Tensor,
    src: Tensor | _float | None = None,
    *,
    value: Tensor | _float | None = None,
) -> Tensor:
    """For dim 0: input[index[i][j]][j] = src[i][j]. On a copy."""

def scatter_add(input: Tensor, dim: _int, index: Tensor, src: Tensor) -> Tensor:
    """For dim 0: input[index[i][j]][j] += src[i][j]. On a copy."""

def select(input: Tensor, dim: _int, index: _int) -> Tensor:
    """One slice along a dim, without that dim."""

def selu(input: Tensor) -> Tensor:
    """The self-normalising multiple of elu."""

def selu_(input: Tensor) -> Tensor:
    """selu, in place."""

def set_anomaly_enabled(mode: _bool) -> _bool:
    """Sets whether this thread watches for anomalies, and returns the setting before."""

def set_autocast(device_type: _device | str | _int, dtype: _dtype | None) -> Any:
    """Sets the half float of this thread's products on a type of device, or None; returns the one before."""

def set_grad_enabled(mode: _bool) -> _bool:
    """Sets the grad mode of this thread, and returns the one before."""

def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + exp(-input))."""

def sigmoid_(input: Tensor) -> Tensor:
    """sigmoid, in place."""

def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1."""

def sign_(input: Tensor) -> Tensor:
    """sign, in place."""

def silu(input: Tensor) -> Tensor:
    """input * sigmoid(input)."""

def silu_(input: Tensor) -> Tensor:
    """silu, in place."""

def sin(input: Tensor) -> Tensor:
    """The sine."""

def sin_(input: Tensor) -> Tensor:
    """sin, in place."""

def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine."""

def sinh_(input: Tensor) -> Tensor:
    """sinh, in place."""

def softmax(input: Tensor, dim: _int, dtype: _dtype | None = None) -> Tensor:
    """exp(input), scaled to sum to 1 along a dim."""

def softplus(
    input: Tensor | _float, beta: Tensor | _float = 1.0, threshold: Tensor | _float = 20.0
) -> Tensor:
    """log(1 + exp(beta * input)) / beta; input itself where beta * input > threshold."""

def softplus_(
    input: Tensor | _float, beta: Tensor | _float = 1.0, threshold: Tensor | _float = 20.0
) -> Tensor:
    """softplus, in place."""

def softsign(input: Tensor) -> Tensor:
    """input / (1 + abs(input))."""

def softsign_(input: Tensor) -> Tensor:
    """softsign, in place."""

def solve_by_elimination(a: Tensor, b: Tensor, condition_limit: _float) -> Any:
    """Solves small systems, without a derivative. None unless all are well conditioned."""

def solve_by_substitution(a: Tensor, b: Tensor, upper: _bool) -> Tensor:
    """Solves small triangular systems, without checks or a derivative."""

def sort(
    input: Tensor, dim: _int = -1, descending: _bool = False, *, stable: _bool = False
) -> ValuesAndIndices:
    """The values in order, and their indices. Always stable."""

def split(input: Tensor, split_size_or_sections: Any, dim: _int = 0) -> tuple[Tensor, ...]:
    """Parts of one size, or of the sizes listed."""

def sqrt(input: Tensor) -> Tensor:
    """The square root."""

def sqrt_(input: Tensor) -> Tensor:
    """sqrt, in place."""

def square(input: Tensor) -> Tensor:
    """input ** 2."""

def square_(input: Tensor) -> Tensor:
    """square, in place."""

def squared_error(input: Tensor | _float, target: Tensor | _float) -> Tensor:
    """(input - target) ** 2."""

def squeeze(input: Tensor, dim: _int | Sequence[_int] | None = None) -> Tensor:
    """Drops dims of size 1: all of them, or those named."""

def stack(tensors: Sequence[Tensor], dim: _int = 0) -> Tensor:
    """Joins tensors along a new dim."""

def std(
    input: Tensor,
    dim: Any = None,
    unbiased: _bool | None = None,
    keepdim: _bool = False,
    *,
    correction: _float | None = None,
) -> Tensor:
    """The standard deviation, dividing by the count minus correction (1 by default)."""

def std_mean(
    input: Tensor,
    dim: Any = None,
    unbiased: _bool | None = None,
    keepdim: _bool = False,
    *,
    correction: _float | None = None,
) -> tuple[Tensor, ...]:
    """The standard deviation and the mean."""

def storage_bytes(input: Tensor) -> Tensor:
    """The whole storage of which the tensor is a part, as a vector of uint8."""

def storage_id(input: Tensor) -> _int:
    """The same number for all tensors on one storage, as long as one of them lives."""

def sub(
    input: Tensor | _float, other: Tensor | _float, *, alpha: Tensor | _float | None = None
) -> Tensor:
    """input - alpha * other."""

def subtract(
    input: Tensor | _float, other: Tensor | _float, *, alpha: Tensor | _float | None = None
) -> Tensor:
    """input - alpha * other."""

def sum(
    input: Tensor,
    dim: _int | Sequence[_int] | None = None,
    keepdim: _bool = False,
    *,
    dtype: _dtype | None = None,
) -> Tensor:
    """The sum over these dims, or over all."""

def swapaxes(input: Tensor, dim0: _int, dim1: _int) -> Tensor:
    """Swaps two dims."""

def switch_grad_mode(mode: _bool) -> _bool:
    """set_grad_enabled for no_grad and its kin, which count_grad_pauses counts."""

def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""

def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements of the flattened input at these positions."""

def take_along_dim(input: Tensor, indices: Tensor, dim: _int | None = None) -> Tensor:
    """gather, with broadcasting."""

def take_result(input: Tensor, level: Any) -> Tensor:
    """Like remove_batch, but it shares no memory with anything from outside the vmap."""

def tan(input: Tensor) -> Tensor:
    """The tangent."""

def tan_(input: Tensor) -> Tensor:
    """tan, in place."""

def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""

def tanh_(input: Tensor) -> Tensor:
    """tanh, in place."""

def tensor(
    data: Any,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A copy of a number, nested lists, an array or a tensor."""

def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sums products over the last dims of a and the first of b, or those listed."""

def tile(input: Tensor, *dims: _int | Sequence[_int]) -> Tensor:
    """repeat, with missing counts taken as 1."""

def to_dlpack_capsule(input: Tensor, versioned: _bool, is_copy: _bool) -> Any:
    """A DLPack capsule on the tensor's memory."""

def topk(
    input: Tensor, k: _int, dim: _int = -1, largest: _bool = True, sorted: _bool = True
) -> ValuesAndIndices:
    """The k largest or smallest values, and their indices. Always sorted."""

def total_norm(tensors: Sequence[Tensor], norm_type: _float) -> Tensor:
    """The norm of all the elements of several tensors."""

def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""

def transpose(input: Tensor, dim0: _int, dim1: _int) -> Tensor:
    """Swaps two dims."""

def tril(input: Tensor, diagonal: _int = 0) -> Tensor:
    """Zeroes what lies above a diagonal."""

def triu(input: Tensor, diagonal: _int = 0) -> Tensor:
    """Zeroes what lies below a diagonal."""

def true_divide(
    input: Tensor | _float, other: Tensor | _float, *, rounding_mode: str | None = None
) -> Tensor:
    """input / other; rounded by 'floor' or 'trunc' if asked."""

def trunc(input: Tensor) -> Tensor:
    """Rounds towards zero."""

def trunc_(input: Tensor) -> Tensor:
    """trunc, in place."""

def unbind(input: Tensor, dim: _int = 0) -> tuple[Tensor, ...]:
    """All slices along a dim."""

def unflatten(input: Tensor, dim: _int, sizes: _int | Sequence[_int]) -> Tensor:
    """Splits one dim into several."""

def unique(
    input: Tensor,
    sorted: _bool = True,
    return_inverse: _bool = False,
    return_counts: _bool = False,
    dim: _int | None = None,
) -> Any:
    """The distinct values, or slices along a dim. Always sorted."""

def unsqueeze(input: Tensor, dim: _int) -> Tensor:
    """Adds a dim of size 1."""

def update_parameters(formula: Any, param_groups: Any, state: Any) -> None:
    """Steps every parameter that has a gradient by formula(param, grad, state, group)."""

def var(
    input: Tensor,
    dim: Any = None,
    unbiased: _bool | None = None,
    keepdim: _bool = False,
    *,
    correction: _float | None = None,
) -> Tensor:
    """The variance, dividing by the count minus correction (1 by default)."""

def var_mean(
    input: Tensor,
    dim: Any = None,
    unbiased: _bool | None = None,
    keepdim: _bool = False,
    *,
    correction: _float | None = None,
) -> tuple[Tensor, ...]:
    """The variance and the mean."""

def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Joins tensors as rows."""

def where(condition: Any, input: Any = None, other: Any = None) -> Any:
    """input where the condition holds, else other. With only a condition, where it holds."""

def with_buffers(tensors: Sequence[Tensor], writable: _bool, function: Any) -> Any:
    """Calls function with a memoryview of each tensor's bytes. It must not keep them."""

def xlogy(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """input * log(other), and 0 where input is 0."""

def xlogy_(input: Tensor | _float, other: Tensor | _float) -> Tensor:
    """xlogy, in place."""

def zero_grad(param_groups: Any, set_to_none: _bool) -> None:
    """Clears the gradients of all groups."""

def zeros(
    *size: _int | Sequence[_int],
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A tensor of zeros."""

def zeros_like(
    input: Tensor,
    *,
    dtype: _dtype | None = None,
    device: _device | str | _int | None = None,
    requires_grad: _bool = False,
    pin_memory: _bool = False,
) -> Tensor:
    """A tensor of zeros with the shape and dtype of input."""

# end generated
