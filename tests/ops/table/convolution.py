"""Convolution and pooling over [N, C, H, W] images."""

import itertools

import numpy as np

from ops.record import FLOATS, WIDENED, Op, T
from ops.sampling import Call
from ops.table.layers import CHANNELS, CHANNELS_LAST, WEIGHTS, affine, by_channel

ONE, ZERO, TWO = (1, 1), (0, 0), (2, 2)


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
    (groups, outputs, inputs), (n, _, height, width) = matrices.shape, x.shape
    mixed = matrices @ x.reshape(n, groups, inputs, height * width)
    return mixed.reshape(n, groups * outputs, height, width)


def conv2d(x, weight, bias, stride, padding, dilation, groups):
    x, kernel = padded(x, padding, padding), weight.shape[2:]
    counts = (x.shape[2:] - spans(kernel, dilation)) // stride + 1
    grouped = weight.reshape(groups, -1, *weight.shape[1:])
    y = sum(
        mix_channels(x[key], grouped[..., i, j])
        for (i, j), key in taps(kernel, stride, dilation, counts)
    )
    return affine(y, None, *by_channel(y, bias))


def conv_transpose2d(x, weight, bias, stride, padding, output_padding, groups, dilation):
    kernel, grouped = weight.shape[2:], weight.reshape(groups, -1, *weight.shape[1:])
    full = (np.array(x.shape[2:]) - 1) * stride + spans(kernel, dilation) + output_padding
    y = np.zeros((len(x), groups * weight.shape[1], *full))
    for (i, j), key in taps(kernel, stride, dilation, x.shape[2:]):
        y[key] += mix_channels(x, grouped[..., i, j].mT)
    y = y[..., padding[0] : full[0] - padding[0], padding[1] : full[1] - padding[1]]
    return affine(y, None, *by_channel(y, bias))


def pair(s, *options):
    first = s.pick(*options)
    return s.pick((first, first), (first, first), (first, s.pick(*options)))


def image(s, channels, least=ONE):
    """At least `least` pixels high and wide."""
    extent = [int(n) - 1 + s.size((1, 2, 6, 7, 12, 15), (12, 17, 26)) for n in least]
    return s.tensor((s.size((1, 2, 3), (3, 5), least=0), channels, *extent))


def filters(s):
    """Groups, and the input and output channels of each: dense, grouped or depthwise."""
    dense = (1, s.size(CHANNELS, (*CHANNELS, 130)), s.size(CHANNELS, (*CHANNELS, 130)))
    grouped = (s.pick(2, 3), s.size((1, 3, 16, 17)), s.size((1, 3, 16, 17)))
    return s.pick(dense, dense, grouped, (s.size(CHANNELS[1:]), 1, s.pick(1, 1, 2)))


def conv_inputs(s):
    (groups, inputs, outputs), kernel = filters(s), pair(s, 3, 1, 2, 3, 5)
    stride, padding, dilation = pair(s, 1, 1, 2, 3), pair(s, 0, 1, 1, 3), pair(s, 1, 1, 1, 2)
    least = np.maximum(spans(kernel, dilation) - 2 * np.array(padding), 1)
    weight = s.tensor((groups * outputs, inputs, *kernel), WEIGHTS)
    bias = s.maybe(s.tensor((groups * outputs,)))
    return Call(image(s, groups * inputs, least), weight, bias, stride, padding, dilation, groups)


def conv_transpose_inputs(s):
    (groups, inputs, outputs), kernel = filters(s), pair(s, 3, 1, 2, 4)
    stride, dilation = pair(s, 2, 1, 1, 3), pair(s, 1, 1, 1, 2)
    padding = tuple(s.integer(0, int(span - 1) // 2) for span in spans(kernel, dilation))
    extra = tuple(s.integer(0, step - 1) for step in stride)
    weight = s.tensor((groups * inputs, outputs, *kernel), WEIGHTS)
    bias = s.maybe(s.tensor((groups * outputs,)))
    return Call(image(s, groups * inputs), weight, bias, stride, padding, extra, groups, dilation)


def windows(x, fill, kernel, stride, padding, dilation, ceil_mode, beyond=None):
    """Every window's pixels along a new first axis; `beyond` fills what overhangs the padding."""
    size, stride = np.array(x.shape[2:]), np.array(stride)
    counts = (
        size + 2 * np.array(padding) - spans(kernel, dilation) + ceil_mode * (stride - 1)
    ) // stride + 1
    counts -= (counts - 1) * stride >= size + padding  # no window starts in the far padding
    x = padded(padded(x, padding, padding, fill), ZERO, stride, fill if beyond is None else beyond)
    return np.stack([x[key] for _, key in taps(kernel, stride, dilation, counts)])


def pixel_numbers(x):
    return np.broadcast_to(np.arange(x.shape[2] * x.shape[3]).reshape(x.shape[2:]), x.shape)


def first_maximum(values, numbers):
    return values.max(0), np.take_along_axis(numbers, values.argmax(0)[None], 0)[0]


def max_pool(x, *geometry):
    return first_maximum(windows(x, -np.inf, *geometry), windows(pixel_numbers(x), -1, *geometry))


def avg_pool(x, kernel, stride, padding, ceil_mode, count_include_pad, divisor):
    geometry = (kernel, stride, padding, ONE, ceil_mode)
    counts = windows(np.ones_like(x), count_include_pad, *geometry, beyond=0).sum(0)
    return windows(x, 0, *geometry).sum(0) / (divisor or counts)


def pool_inputs(s, dilations):
    kernel, dilation = pair(s, 2, 3, 2, 1), pair(s, *dilations)
    stride, padding = s.pick(kernel, pair(s, 1, 2, 3)), tuple(s.pick(0, k // 2) for k in kernel)
    return image(s, s.size(CHANNELS), spans(kernel, dilation)), kernel, stride, padding, dilation


def max_pool_inputs(s):
    return Call(*pool_inputs(s, (1, 1, 2)), s.flag())


def avg_pool_inputs(s):
    return Call(*pool_inputs(s, (1,))[:-1], s.flag(), s.flag(), s.pick(None, None, 3))


def adaptive(x, size, reduce):
    """Applies `reduce(pixels, their numbers)` to each cell; it returns a list of results."""
    rows, columns = (
        [slice(i * n // count, -(-(i + 1) * n // count)) for i in range(count)]
        for n, count in zip(x.shape[2:], size, strict=True)
    )

    def pixels(array, row, column):
        return np.concatenate(array[..., row, column].transpose(2, 3, 0, 1))

    cells = [reduce(pixels(x, r, c), pixels(pixel_numbers(x), r, c)) for r in rows for c in columns]
    return [np.stack(parts, -1).reshape(*x.shape[:2], *size) for parts in zip(*cells, strict=True)]


def adaptive_inputs(s):
    return Call(image(s, s.size(CHANNELS)), pair(s, 1, 2, 3, 7))


def kernel(id, reference, inputs, *wrong, effort=3, memory=(WIDENED, CHANNELS_LAST)):
    """Each wrong call is a ShapeError or a plain ValueError."""
    errors = [(ValueError, call) for call in wrong]
    return Op(id, reference, inputs, FLOATS, errors, effort=effort, memory=memory)


IMAGE, FILTER = T(1, 2, 3, 3), T(2, 2, 2, 2)

OPS = [
    kernel(
        "conv2d",
        conv2d,
        conv_inputs,
        Call(IMAGE, T(2, 3, 2, 2), None, ONE, ZERO, ONE, 1),
        Call(IMAGE, T(2, 2, 4, 4), None, ONE, ZERO, ONE, 1),
        Call(IMAGE, T(3, 1, 2, 2), None, ONE, ZERO, ONE, 2),
        Call(IMAGE, FILTER, T(3), ONE, ZERO, ONE, 1),
        Call(IMAGE, FILTER, None, ZERO, ZERO, ONE, 1),
        Call(IMAGE, FILTER, None, ONE, (-1, 0), ONE, 1),
        Call(IMAGE, FILTER, None, ONE, ZERO, ONE, 0),
        effort=8,
        memory=[WIDENED],
    ),
    kernel(
        "conv_transpose2d",
        conv_transpose2d,
        conv_transpose_inputs,
        Call(IMAGE, T(3, 2, 2, 2), None, ONE, ZERO, ZERO, 1, ONE),
        Call(IMAGE, FILTER, None, ONE, ZERO, ONE, 1, ONE),
        Call(IMAGE, FILTER, None, ONE, (3, 3), ZERO, 1, ONE),
    ),
    kernel(
        "max_pool2d",
        lambda *args: max_pool(*args)[0],
        max_pool_inputs,
        Call(IMAGE, (4, 4), ONE, ZERO, ONE, False),
        Call(IMAGE, TWO, ZERO, ZERO, ONE, False),
        Call(IMAGE, TWO, ONE, TWO, ONE, False),
    ),
    kernel("max_pool2d_with_indices", max_pool, max_pool_inputs, effort=1),
    kernel(
        "avg_pool2d", avg_pool, avg_pool_inputs, Call(IMAGE, ZERO, ONE, ZERO, False, True, None)
    ),
    kernel(
        "adaptive_avg_pool2d",
        lambda x, size: adaptive(x, size, lambda values, _: [values.mean(0)]),
        adaptive_inputs,
        Call(IMAGE, (-1, 1)),
        effort=2,
    ),
    kernel(
        "adaptive_max_pool2d",
        lambda x, size: adaptive(x, size, first_maximum),
        adaptive_inputs,
        effort=1,
    ),
]
