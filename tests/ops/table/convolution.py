"""Convolution and pooling over one, two and three axes."""

import itertools
import math
from functools import partial

import numpy as np

from ops.record import FLOATS, WIDENED, Op, T
from ops.sampling import Call
from ops.table.layers import CHANNELS, CHANNELS_LAST, WEIGHTS, affine, by_channel

# By the number of axes: how much longer than the least a side is, at the wide and large scales.
SIDES = {
    1: ((1, 2, 6, 7, 12, 15, 40), (150, 301)),
    2: ((1, 2, 6, 7, 12, 15), (12, 17, 26)),
    3: ((1, 2, 3, 6), (4, 5, 8)),
}


def taps(kernel, stride, dilation, counts):
    """Each kernel position, and the key of the padded image's pixels that it meets."""
    for position in itertools.product(*map(range, kernel)):
        axes = zip(position, stride, dilation, counts, strict=True)
        yield position, (..., *[slice(p * d, p * d + (n - 1) * s + 1, s) for p, s, d, n in axes])


def spans(kernel, dilation):
    return (np.array(kernel) - 1) * dilation + 1


def padded(x, before, after, value=0):
    return np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)], constant_values=value)


def mix_channels(x, matrices):
    """Applies one [out, in] matrix to each group of channels."""
    (groups, outputs, inputs), (n, _, *sides) = matrices.shape, x.shape
    mixed = matrices @ x.reshape(n, groups, inputs, math.prod(sides))
    return mixed.reshape(n, groups * outputs, *sides)


def conv(x, weight, bias, stride, padding, dilation, groups):
    x, kernel = padded(x, padding, padding), weight.shape[2:]
    counts = (x.shape[2:] - spans(kernel, dilation)) // stride + 1
    grouped = weight.reshape(groups, -1, *weight.shape[1:])
    y = sum(
        mix_channels(x[key], grouped[..., *tap])
        for tap, key in taps(kernel, stride, dilation, counts)
    )
    return affine(y, None, *by_channel(y, bias))


def conv_transpose(x, weight, bias, stride, padding, output_padding, groups, dilation):
    kernel, grouped = weight.shape[2:], weight.reshape(groups, -1, *weight.shape[1:])
    full = (np.array(x.shape[2:]) - 1) * stride + spans(kernel, dilation) + output_padding
    y = np.zeros((len(x), groups * weight.shape[1], *full))
    for tap, key in taps(kernel, stride, dilation, x.shape[2:]):
        y[key] += mix_channels(x, grouped[..., *tap].mT)
    y = y[..., *map(slice, padding, full - padding)]
    return affine(y, None, *by_channel(y, bias))


def sizes(s, axes, *options):
    first = s.pick(*options)
    mixed = (first, *[s.pick(*options) for _ in range(axes - 1)])
    return s.pick((first,) * axes, (first,) * axes, mixed)


def image(s, channels, least):
    """With sides of at least `least` pixels."""
    extent = [int(n) - 1 + s.size(*SIDES[len(least)]) for n in least]
    return s.tensor((s.size((1, 2, 3), (3, 5), least=0), channels, *extent))


def filters(s):
    """Groups, and the input and output channels of each: dense, grouped or depthwise."""
    dense = (1, s.size(CHANNELS, (*CHANNELS, 130)), s.size(CHANNELS, (*CHANNELS, 130)))
    grouped = (s.pick(2, 3), s.size((1, 3, 16, 17)), s.size((1, 3, 16, 17)))
    return s.pick(dense, dense, grouped, (s.size(CHANNELS[1:]), 1, s.pick(1, 1, 2)))


def conv_inputs(axes, s):
    (groups, inputs, outputs), kernel = filters(s), sizes(s, axes, 3, 1, 2, 3, 5 if axes < 3 else 1)
    stride, padding, dilation = (
        sizes(s, axes, 1, 1, 2, 3),
        sizes(s, axes, 0, 1, 1, 3),
        sizes(s, axes, 1, 1, 1, 2),
    )
    least = np.maximum(spans(kernel, dilation) - 2 * np.array(padding), 1)
    weight = s.tensor((groups * outputs, inputs, *kernel), WEIGHTS)
    bias = s.maybe(s.tensor((groups * outputs,)))
    return Call(image(s, groups * inputs, least), weight, bias, stride, padding, dilation, groups)


def conv_transpose_inputs(axes, s):
    (groups, inputs, outputs), kernel = filters(s), sizes(s, axes, 3, 1, 2, 4 if axes < 3 else 2)
    stride, dilation = sizes(s, axes, 2, 1, 1, 3), sizes(s, axes, 1, 1, 1, 2)
    padding = tuple(s.integer(0, int(span - 1) // 2) for span in spans(kernel, dilation))
    extra = tuple(s.integer(0, step - 1) for step in stride)
    weight = s.tensor((groups * inputs, outputs, *kernel), WEIGHTS)
    bias = s.maybe(s.tensor((groups * outputs,)))
    return Call(
        image(s, groups * inputs, [1] * axes),
        weight,
        bias,
        stride,
        padding,
        extra,
        groups,
        dilation,
    )


def windows(x, fill, kernel, stride, padding, dilation, ceil_mode, beyond=None):
    """Every window's pixels along a new first axis; `beyond` fills what overhangs the padding."""
    size, stride = np.array(x.shape[2:]), np.array(stride)
    counts = (
        size + 2 * np.array(padding) - spans(kernel, dilation) + ceil_mode * (stride - 1)
    ) // stride + 1
    counts -= (counts - 1) * stride >= size + padding  # no window starts in the far padding
    x = padded(
        padded(x, padding, padding, fill), 0 * stride, stride, fill if beyond is None else beyond
    )
    return np.stack([x[key] for _, key in taps(kernel, stride, dilation, counts)])


def pixel_numbers(x):
    return np.broadcast_to(np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:]), x.shape)


def first_maximum(values, numbers):
    return values.max(0), np.take_along_axis(numbers, values.argmax(0)[None], 0)[0]


def max_pool(x, *geometry):
    return first_maximum(windows(x, -np.inf, *geometry), windows(pixel_numbers(x), -1, *geometry))


def avg_pool(x, kernel, stride, padding, ceil_mode, count_include_pad, divisor=None):
    geometry = (kernel, stride, padding, [1] * len(kernel), ceil_mode)
    counts = windows(np.ones_like(x), count_include_pad, *geometry, beyond=0).sum(0)
    return windows(x, 0, *geometry).sum(0) / (divisor or counts)


def pool_inputs(axes, s, dilations):
    kernel, dilation = sizes(s, axes, 2, 3, 2, 1), sizes(s, axes, *dilations)
    stride, padding = (
        s.pick(kernel, sizes(s, axes, 1, 2, 3)),
        tuple(s.pick(0, k // 2) for k in kernel),
    )
    return image(s, s.size(CHANNELS), spans(kernel, dilation)), kernel, stride, padding, dilation


def max_pool_inputs(axes, s):
    return Call(*pool_inputs(axes, s, (1, 1, 2)), s.flag())


def avg_pool_inputs(axes, s):
    arguments = *pool_inputs(axes, s, (1,))[:-1], s.flag(), s.flag(), s.pick(None, None, 3)
    return Call(*arguments[: -1 if axes == 1 else None])  # PyTorch has no divisor in 1-d.


def adaptive(x, size, reduce):
    """Applies `reduce(pixels, their numbers)` to each cell; it returns a list of results."""
    cuts = (
        [slice(i * n // count, -(-(i + 1) * n // count)) for i in range(count)]
        for n, count in zip(x.shape[2:], size, strict=True)
    )

    def pixels(array, cell):
        part = array[..., *cell]
        return np.moveaxis(part.reshape(*x.shape[:2], math.prod(part.shape[2:])), 2, 0)

    cells = [reduce(pixels(x, c), pixels(pixel_numbers(x), c)) for c in itertools.product(*cuts)]
    return [np.stack(parts, -1).reshape(*x.shape[:2], *size) for parts in zip(*cells, strict=True)]


def adaptive_inputs(axes, s):
    return Call(
        image(s, s.size(CHANNELS), [1] * axes), sizes(s, axes, 1, 2, 3, 7 if axes < 3 else 4)
    )


def records(axes):
    def kernel(name, reference, inputs, *wrong, effort=3, memory=(WIDENED, CHANNELS_LAST)):
        """Each wrong call is a ShapeError or a plain ValueError."""
        errors = [(ValueError, call) for call in wrong]
        effort = effort if axes == 2 else math.ceil(effort / 3)  # They share their kernels.
        id, inputs = name.format(f"{axes}d"), partial(inputs, axes)
        return Op(id, reference, inputs, FLOATS, errors, effort=effort, memory=memory)

    def cube(first, second, side):
        return T(first, second, *[side] * axes)

    x, weight = cube(1, 2, 3), cube(2, 2, 2)
    return [
        kernel(
            "conv{}",
            conv,
            conv_inputs,
            Call(x, cube(2, 3, 2), None, 1, 0, 1, 1),
            Call(x, cube(2, 2, 4), None, 1, 0, 1, 1),
            Call(x, cube(3, 1, 2), None, 1, 0, 1, 2),
            Call(x, T(2, 2), None, 1, 0, 1, 1),
            Call(T(*[2] * (axes + 3)), weight, None, 1, 0, 1, 1),
            Call(x, weight, T(3), 1, 0, 1, 1),
            Call(x, weight, None, 0, 0, 1, 1),
            Call(x, weight, None, (1,) * (axes + 1), 0, 1, 1),
            Call(x, weight, None, 1, (-1, 0, 0)[:axes], 1, 1),
            Call(x, weight, None, 1, 0, 1, 0),
            effort=8,
            memory=[WIDENED],
        ),
        kernel(
            "conv_transpose{}",
            conv_transpose,
            conv_transpose_inputs,
            Call(x, cube(3, 2, 2), None, 1, 0, 0, 1, 1),
            Call(x, weight, None, 1, 0, 1, 1, 1),
            Call(x, weight, None, 1, 3, 0, 1, 1),
        ),
        kernel(
            "max_pool{}",
            lambda *args: max_pool(*args)[0],
            max_pool_inputs,
            Call(x, 4, 1, 0, 1, False),
            Call(x, 2, 0, 0, 1, False),
            Call(x, 2, 1, 2, 1, False),
        ),
        kernel("max_pool{}_with_indices", max_pool, max_pool_inputs, effort=1),
        kernel("avg_pool{}", avg_pool, avg_pool_inputs, Call(x, 0, 1, 0, False, True, None)),
        kernel(
            "adaptive_avg_pool{}",
            lambda x, size: adaptive(x, size, lambda values, _: [values.mean(0)]),
            adaptive_inputs,
            Call(x, (-1, 1, 1)[:axes]),
            effort=2,
        ),
        kernel(
            "adaptive_max_pool{}",
            lambda x, size: adaptive(x, size, first_maximum),
            adaptive_inputs,
            effort=1,
        ),
    ]


OPS = [op for axes in SIDES for op in records(axes)]
