"""Every record's peak memory, against the size of its operands and results.

Beyond its results, a forward pass may take as much again, and an eighth of its operands. So an op
with a small result cannot copy or convert an operand. A backward pass may take the gradients, and
one and a half times the operands and results. A record's `memory` says what else it needs, and why.
"""

import contextlib
import itertools
import math
from dataclasses import replace

import numpy as np

import tinygrad_like as tg
from ops.harness import Run, as_list, for_each, native, vjp
from ops.peak import MEGABYTE, peak_of
from ops.sampling import DTYPE, Operand, Scale, resized
from ops.table import DIFFERENTIABLE, OPS

SLACK = 16384  # For row statistics, and the rounding of sizes by the allocator.
# Twice this many floats overflow a kernel's scratch stack, the only memory that the peak misses.
HUGE = 2_200_000


def size_of(tensors, least_width=1):
    return sum(x.numel() * max(x.element_size(), least_width) for x in tensors)


class Measured:
    """A call's peak and what it may take. Its values repeat, because drawing them all is slow."""

    def __init__(self, op, call, dtype, *, backward=False):
        self.op, self.dtype, self.backward, self.variables = op, dtype, backward, []
        self.run = Run(op, call.map(lambda _: None), dtype, function=self.noting_results)
        self.results = None
        self.text = f"{op.id} in {dtype}, {'backward' if backward else 'forward'}: {call}"
        arguments = call.map(self.convert)
        self.operands = [x for x in arguments.leaves() if isinstance(x, tg.Tensor)]
        _, self.peak = peak_of(lambda: self.compute(arguments))

    def convert(self, value):
        if isinstance(value, np.ndarray):
            return tg.tensor(value)
        if not isinstance(value, Operand):
            return getattr(tg, self.dtype) if value is DTYPE else value
        count = math.prod(value.shape)
        some = self.run.tensor(replace(value, shape=(251,)).values(self.dtype))
        x = some.repeat(count // 251 + 1)[:count].view(value.shape).clone()
        if self.backward and not value.constant:
            self.variables.append(x.requires_grad_())
        return x

    def noting_results(self, *args, **kwargs):
        """A record's `call` may drop some of the op's results."""
        results = native(self.op.name)(*args, **kwargs)
        self.results = as_list(results)
        return results

    def compute(self, arguments):
        results = self.run.apply(arguments)
        self.results = self.results or results
        wanted = [y for y in self.results if y.requires_grad]
        vjp(wanted, self.variables, [tg.ones_like(y) for y in wanted])

    @property
    def needs(self):
        needs = [need for need in self.op.memory if self.dtype in need.dtypes]
        return sum(need.count for need in needs if need.forward or self.backward)

    @property
    def excess(self):
        operands, results = size_of(self.operands), size_of(self.results)
        allowed = self.needs * size_of([*self.operands, *self.results], 4)
        if not self.backward:
            return self.peak - (allowed + 2 * results + operands / 8)
        # Each temporary has a gradient too, and each result a cotangent.
        allowed = 2 * allowed + 2 * results + size_of(self.variables) + 1.5 * (operands + results)
        return self.peak - allowed


def reshaped(call, new_shape):
    def convert(x):
        return replace(x, shape=tuple(new_shape(x))) if isinstance(x, Operand) else x

    return call.map(convert)


def stretched(call, times):
    """With its operands' longest axis so long that each has `times` HUGE elements."""
    shape = call.variables()[0].shape
    axis, factor = int(np.argmax(shape)), times * (HUGE // math.prod(shape) + 1)
    return reshaped(call, lambda _: resized(shape, axis, shape[axis] * factor))


def may_work_in_pieces(call, measured):
    """Its operands are alike, and it has a small result or more temporaries than usual."""
    shapes, count = {x.shape for x in measured.operands}, len(measured.operands)
    if measured.needs or len(shapes) != 1 or len(call.variables()) != count:
        return False
    results = sum(y.numel() for y in measured.results)
    return 8 * results < measured.operands[0].numel() or measured.excess > SLACK


def large_calls(op, dtypes):
    """Each dtype at least once, and each with other samples."""
    count = max(len(dtypes), op.effort)
    return zip(op.samples(Scale.LARGE, count), itertools.cycle(dtypes), strict=False)


@for_each(OPS)
def test_forward(op):
    for call, dtype in large_calls(op, op.dtypes):
        measured = Measured(op, call, dtype)
        if not may_work_in_pieces(call, measured):
            assert measured.excess <= SLACK, measured.text
            continue
        # Working in pieces takes a fixed amount, so what counts is how the peak grows.
        single, double = (Measured(op, stretched(call, n), dtype) for n in (1, 2))
        assert double.excess - single.excess <= SLACK, double.text


@for_each(DIFFERENTIABLE)
def test_backward(op):
    dtypes = [dtype for dtype in op.dtypes if "float" in dtype]
    for call, dtype in large_calls(op, dtypes):
        measured = Measured(op, call, dtype, backward=True)
        assert measured.excess <= SLACK, measured.text


def broadcast_calls(call):
    """One operand gets a long batch of single rows, which the others would share."""
    for chosen in call.variables():
        if len(chosen.shape) >= 2:
            shape = (64, *resized(chosen.shape, -2, 1))
            yield reshaped(call, lambda x, c=chosen, s=shape: s if x is c else (1, *x.shape))


@for_each([op for op in DIFFERENTIABLE if not op.arity])
def test_backward_to_a_broadcast_operand(op):
    for call in op.samples(Scale.LARGE, op.effort):
        for variant in broadcast_calls(call) if len(call.variables()) > 1 else ():
            with contextlib.suppress(tg.ShapeError, IndexError):  # Few ops broadcast like that.
                measured = Measured(op, variant, op.dtypes[0], backward=True)
                assert measured.excess <= MEGABYTE, measured.text
