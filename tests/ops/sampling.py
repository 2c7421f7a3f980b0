"""Draws the arguments of one call, for hypothesis or from a plain seed."""

import functools
import math
from dataclasses import dataclass
from enum import Enum

import numpy as np


class Scale(Enum):
    SMALL = "a few elements"
    LOWEST_RANK = "0-d where the op allows it"
    EMPTY = "no elements where the op allows it"
    WIDE = "sizes around multiples of the vector width"
    LARGE = "above the threading threshold"


WIDE_SIZES = (7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 70, 127, 129, 255, 257)
LARGE_SHAPES = (
    *[(40_009,), (3, 13_003), (13_003, 3), (1, 33_001), (33_001, 1), (193, 211), (64, 1024)],
    *[(37, 17, 70), (2, 6_007, 3), (1_201, 2, 16), (5, 70, 3, 37), (8, 16, 17, 16)],
)


@dataclass(frozen=True)
class Domain:
    """An interval, less (-gap, gap); `zeros` is the share of the values that are exactly 0."""

    low: float
    high: float
    gap: float = 0.0
    zeros: float = 0.0


ANY = Domain(-2.5, 3.5)
BROAD = Domain(-8, 9)
POSITIVE = Domain(0.2, 4)
NONZERO = Domain(-3, 4, gap=0.3)
UNIT = Domain(-0.9, 0.9)
PROBABILITY = Domain(0.05, 0.95)
SPARSE = Domain(-3, 3, zeros=0.5)


@functools.lru_cache(maxsize=16)  # A test takes the same operands in several dtypes and layouts.
def _drawn(count, domain, seed):
    rng = np.random.default_rng(seed)
    # One value in each of `count` equal bins: finite differences never step across a tie.
    fractions = (rng.permutation(count) + rng.uniform(0.2, 0.8, count)) / count
    values = domain.low + (domain.high - domain.low) * fractions
    values += np.copysign(domain.gap, values)
    if domain.zeros:
        values[rng.random(count) < domain.zeros] = 0
    return values


@dataclass(frozen=True)
class Operand:
    """A tensor argument that takes the dtype under test. A constant one gets no gradient."""

    shape: tuple
    domain: Domain = ANY
    seed: int = 0
    constant: bool = False

    def values(self, dtype):
        """Values that `dtype` holds exactly; floating ones are returned as float64."""
        domain = self.domain
        values = _drawn(math.prod(self.shape), domain, self.seed).copy()
        if dtype == "bool":
            values = (values > 0) | (domain.gap > 0)
        elif "int" in dtype:
            whole = np.where(values > 0, np.ceil(values), np.floor(values) + (domain.gap == 0))
            whole[values == 0] = 0
            values = (np.abs(whole) if dtype == "uint8" else whole).astype(dtype)
        return rounded(values, dtype).reshape(self.shape)


def rounded(values, dtype):
    """Floating values rounded to the precision of `dtype`, as float64; others as they are."""
    if "float" not in dtype:
        return values
    if dtype == "bfloat16":
        fraction, exponent = np.frexp(values)
        return np.ldexp(np.rint(fraction * 256) / 256, exponent)
    return np.asarray(values).astype(dtype).astype(np.float64)


DTYPE = "<the dtype under test>"


def _visit(convert, value):
    if isinstance(value, list | tuple):
        return type(value)(_visit(convert, item) for item in value)
    return convert(value)


class Call:
    """The arguments of one call: operands, NumPy arrays of indices or masks, and plain values."""

    def __init__(self, *args, **kwargs):
        self.args, self.kwargs = args, kwargs

    def __repr__(self):
        named = [f"{name}={value!r}" for name, value in self.kwargs.items()]
        return f"Call({', '.join([*map(repr, self.args), *named])})"

    def map(self, convert):
        """The call with every argument converted, also those inside lists and tuples."""
        named = {name: _visit(convert, value) for name, value in self.kwargs.items()}
        return Call(*_visit(convert, self.args), **named)

    def leaves(self):
        found = []
        self.map(found.append)
        return found

    def variables(self):
        return [x for x in self.leaves() if isinstance(x, Operand) and not x.constant]

    def apply(self, function):
        return function(*self.args, **self.kwargs)


class Sampler:
    """Makes every choice through `integer(low, high)`, so that hypothesis can shrink it."""

    def __init__(self, integer, scale):
        self.integer, self.scale = integer, scale
        self.rng = np.random.default_rng(integer(0, 2**16))

    def pick(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def flag(self):
        return self.pick(False, True)

    def maybe(self, value):
        return self.pick(value, None)

    def size(self, wide=WIDE_SIZES, large=None, *, least=1):
        """One size: small, or taken from `wide` or `large` at those scales."""
        if self.scale is Scale.LARGE:
            return self.pick(*(large or wide))
        if self.scale is Scale.WIDE:
            return self.pick(*wide)
        if self.scale is Scale.EMPTY and least == 0 and self.flag():
            return 0
        return max(least, self.pick(2, 3, 1, 4, 5))

    def shape(self, min_rank=0, max_rank=4, *, empty=True):
        if self.scale is Scale.LARGE:
            return self.pick(*[s for s in LARGE_SHAPES if min_rank <= len(s) <= max_rank])
        if self.scale is Scale.LOWEST_RANK:
            max_rank = min_rank
        rank = self.integer(min(max(min_rank, 1), max_rank), max_rank)
        shape = [self.pick(2, 3, 1, 4) for _ in range(rank)]
        if rank and self.scale is Scale.WIDE:
            shape[self.integer(0, rank - 1)] = self.pick(3, 16, 17)
            shape[self.integer(0, rank - 1)] = self.pick(*WIDE_SIZES)
        if rank and self.scale is Scale.EMPTY and empty:
            shape[self.integer(0, rank - 1)] = 0
        return tuple(shape)

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`: often itself."""
        if self.flag():
            return shape
        return tuple(self.pick(size, 1) for size in shape[self.integer(0, len(shape)) :])

    def tensor(self, shape, domain=ANY, *, constant=False):
        return Operand(tuple(shape), domain, int(self.rng.integers(2**16)), constant)

    def tensors(self, *domains):
        """Operands that broadcast together; one of them has the whole shape."""
        shape, whole = self.shape(), self.integer(0, len(domains) - 1)
        return [
            self.tensor(shape if i == whole else self.broadcastable(shape), domain)
            for i, domain in enumerate(domains)
        ]

    def dim(self, rank):
        rank = max(rank, 1)
        return self.integer(0, rank - 1) - self.pick(0, rank)

    def dims(self, rank, least=1):
        """Distinct dimensions in any order, some counted from the end."""
        order = self.rng.permutation(rank)[: self.integer(min(least, rank), rank)]
        return tuple(int(dim) - self.pick(0, rank) for dim in order)

    def tensor_and_dim(self, min_rank=0, domain=ANY, *, empty=True):
        shape = self.shape(min_rank, empty=empty)
        return self.tensor(shape, domain), self.dim(len(shape))

    def indices(self, shape, size, low=0):
        return np.asarray(self.rng.integers(low, max(size, low + 1), shape))

    def mask(self, shape, share=0.5):
        return np.asarray(self.rng.random(shape) < share)


def resized(shape, dim, size):
    changed = list(shape)
    changed[dim] = size
    return tuple(changed)
