"""What the table knows about one op."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from hypothesis import settings
from hypothesis import strategies as st

from ops.sampling import ANY, Call, Operand, Sampler, Scale

FLOATS = ("float32", "float64", "float16", "bfloat16")
HALVES = FLOATS[2:]
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, "bool")
BITS = (*INTEGERS, "bool")
SMALL_SCALES = (Scale.SMALL, Scale.SMALL, Scale.SMALL, Scale.LOWEST_RANK, Scale.EMPTY)


@dataclass(frozen=True)
class Temporaries:
    """Memory that an op needs beyond what test_op_memory.py allows every op."""

    count: float  # each as large as the operands and results together, at 4 bytes or more a value
    reason: str
    dtypes: tuple = ALL
    forward: bool = True  # False if only the backward pass needs them


WIDENED = Temporaries(1.25, "16-bit operands are converted to float32 first", HALVES)
SCATTERS = Temporaries(0.3, "a 16-bit gradient is added up in float32", HALVES, forward=False)


@st.composite
def _calls(draw, inputs, scales):
    scale = draw(st.sampled_from(scales))
    return inputs(Sampler(lambda low, high: draw(st.integers(low, high)), scale))


@dataclass(frozen=True)
class Op:
    id: str  # the op's name, then "/variant" if it has several records
    reference: Callable  # the same call on NumPy arrays
    inputs: Callable[[Sampler], Call]
    dtypes: tuple = FLOATS
    errors: tuple | list = ()  # (exception, Call) pairs
    call: Callable | None = None  # call(function, *args), if the plain call is not what to compare
    differentiable: bool = True
    view: bool | None = False  # the result shares a contiguous input's memory; None: sometimes
    fused: bool = False  # has a decomposition to compare with
    effort: int = 1  # multiplies the number of wide and large samples, for tuned kernels
    memory: tuple | list = ()  # its Temporaries
    # Elementwise ops only:
    arity: int = 0  # how many of the leading arguments are swept over all floats
    slack: float = 0.0  # absolute error allowed in float32, where the formula cancels
    signed_zero: bool = True  # the sign of a zero result is specified

    @property
    def name(self):
        return self.id.partition("/")[0]

    def strategy(self, scales=SMALL_SCALES):
        return _calls(self.inputs, scales)

    def samples(self, scale, count):
        """Seeded calls: `count` of them, or more under a longer hypothesis profile."""
        for index in range(count * max(1, settings().max_examples // 40)):
            yield self.inputs(Sampler(random.Random(f"{self.id} {scale} {index}").randint, scale))


def T(*shape, domain=ANY):
    """An operand for an error case."""
    return Operand(shape, domain)
