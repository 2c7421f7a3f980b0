"""The fused kernels behind norms, attention, LSTM and cross-entropy."""

import numpy as np

from ops.record import FLOATS, SCATTERS, WIDENED, Op, T, Temporaries
from ops.sampling import BROAD, POSITIVE, Call, Domain
from ops.table.special_functions import log_softmax, sigmoid
from tinygrad_like import ShapeError

CHANNELS = (1, 3, 8, 16, 17, 32, 70)
WEIGHTS = Domain(-0.3, 0.3)
EPS = 0.01  # large enough to show if it is misplaced
CHANNELS_LAST = Temporaries(1, "a copy of the input with its channels last")


def fused(id, reference, inputs, *errors, effort=3, **options):
    return Op(id, reference, inputs, FLOATS, errors, fused=True, effort=effort, **options)


def standardized(x, axes, eps):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def affine(x, weight, bias):
    return x * (1 if weight is None else weight) + (0 if bias is None else bias)


def by_channel(x, *vectors):
    return [None if v is None else v.reshape(-1, *[1] * (x.ndim - 2)) for v in vectors]


def last_axes(shape):
    return tuple(range(-len(shape), 0))


def layer_norm(x, shape, weight, bias, eps):
    return affine(standardized(x, last_axes(shape), eps), weight, bias)


def rms_norm(x, shape, weight, eps):
    return affine(x / np.sqrt((x * x).mean(last_axes(shape), keepdims=True) + eps), weight, None)


def row_norm_inputs(parameters):
    def inputs(s):
        rows = [s.size((1, 3, 9), (7, 19), least=0) for _ in range(s.pick(2, 1, 0, 2))]
        shape = (*s.pick((), (2,)), s.size(large=(128, 301, 1025)))
        learned = [s.maybe(s.tensor(shape)) for _ in range(parameters)]
        return Call(s.tensor((*rows, *shape)), shape, *learned, EPS)

    return inputs


def channel_inputs(s, channels, least_batch=1):
    """An [N, C, *] input, with a weight and a bias that may each be missing."""
    space = [s.size((1, 4, 7), (9, 16)) for _ in range(s.pick(2, 0, 1, 2))]
    x = s.tensor((s.size((2, 5), (13, 70), least=least_batch), channels, *space))
    return x, s.maybe(s.tensor((channels,))), s.maybe(s.tensor((channels,)))


def group_norm(x, groups, weight, bias, eps):
    grouped = standardized(x.reshape(len(x), groups, -1), 2, eps)
    return affine(grouped.reshape(x.shape), *by_channel(x, weight, bias))


def group_norm_inputs(s):
    groups = s.pick(2, 1, 3)
    x, weight, bias = channel_inputs(s, groups * s.size((1, 3, 8, 17)))
    return Call(x, groups, weight, bias, EPS)


def batch_norm(x, weight, bias, eps):
    axes = (0, *range(2, x.ndim))
    return affine(standardized(x, axes, eps), *by_channel(x, weight, bias))


def batch_norm_inputs(s):
    return Call(*channel_inputs(s, s.size(CHANNELS), least_batch=2), EPS)


def batch_statistics(x, *_):
    axes = (0, *range(2, x.ndim))
    return x.mean(axes), x.var(axes)


def batch_norm_inference(x, mean, var, weight, bias, eps):
    mean, var, weight, bias = by_channel(x, mean, var, weight, bias)
    return affine((x - mean) / np.sqrt(var + eps), weight, bias)


def batch_norm_inference_inputs(s):
    shape = (s.size(CHANNELS),)
    x, weight, bias = channel_inputs(s, *shape, least_batch=0)
    mean, var = s.tensor(shape, constant=True), s.tensor(shape, POSITIVE, constant=True)
    return Call(x, mean, var, weight, bias, EPS)


def attention(q, k, v, attn_mask=None, is_causal=False, scale=None, enable_gqa=False):
    if enable_gqa:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        attn_mask = np.tri(*scores.shape[-2:], dtype=bool)
    if attn_mask is not None:
        scores = scores + (
            np.where(attn_mask, 0, -np.inf) if attn_mask.dtype == bool else attn_mask
        )
    return np.nan_to_num(np.exp(log_softmax(scores, -1))) @ v


def attention_inputs(s):
    batch = s.pick((2, 2), (), (3,), (1, 4))
    queries = s.size((1, 7, 16, 33, 64, 65), (70, 130, 259))
    keys = s.pick(queries, s.size((1, 9, 17, 64, 67), (129, 300)))
    width = s.size((1, 3, 8, 16, 17, 32), (16, 17, 70))
    grouped = len(batch) == 2 and s.flag()
    kv_batch = (batch[0], batch[1] // 2) if grouped else batch
    entries = Domain(-1.5, 1.5)
    q, k = s.tensor((*batch, queries, width), entries), s.tensor((*kv_batch, keys, width), entries)
    v = s.tensor((*kv_batch, keys, s.pick(width, s.size((5, 33)))))
    mask_shape = (*s.broadcastable(batch), s.pick(queries, 1), keys)
    causal, hidden = {"is_causal": True}, {"attn_mask": s.mask(mask_shape, s.pick(0.7, 0.05))}
    masking = s.pick({}, causal, causal, hidden, {"attn_mask": s.tensor(mask_shape)})
    return Call(q, k, v, **masking, scale=s.pick(None, 0.3), enable_gqa=grouped)


def lstm(x, h, c, weight_ih, weight_hh, bias_ih, bias_hh):
    outputs = []
    for row in x:
        gates = affine(row @ weight_ih.T, None, bias_ih) + affine(h @ weight_hh.T, None, bias_hh)
        i, f, g, o = np.split(gates, 4, -1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs), h, c


def lstm_inputs(s):
    steps, batch = s.size((1, 2, 7), (9, 67)), s.size((1, 3, 7, 17), (13, 32))
    width, hidden = s.size(CHANNELS), s.size(CHANNELS, (17, 64, 70))
    state = [s.tensor((batch, hidden), Domain(-1, 1)) for _ in "hc"]
    weights = [s.tensor((4 * hidden, size), WEIGHTS) for size in (width, hidden)]
    biases = s.pick([s.tensor((4 * hidden,), WEIGHTS) for _ in "ih"], [None, None])
    return Call(s.tensor((steps, batch, width)), *state, *weights, *biases)


def pick_labels(scores, target, ignore_index):
    kept = target != ignore_index
    return np.where(kept, scores[np.arange(len(target)), target * kept], 0)


def cross_entropy(scores, target, ignore_index, reduction):
    losses = -pick_labels(log_softmax(scores, 1), target, ignore_index)
    count = max((target != ignore_index).sum(), 1)
    return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / count}[reduction]


def label_inputs(s, *rest):
    rows, classes = s.size(large=(301, 768), least=0), s.size((1, 2, 3, 10, 16, 17, 65), (65, 257))
    target, ignored = s.indices(rows, classes), s.pick(-100, 0)
    target[s.mask(rows, 0.2)] = ignored
    return Call(s.tensor((rows, classes), BROAD), target, ignored, *rest)


def regression_inputs(s):
    shape = s.shape(empty=False)
    return Call(s.tensor(shape), s.tensor(shape))


def label_errors(*rest):
    wrong_count = (ShapeError, Call(T(2, 5), np.array([0]), -100, *rest))
    return [
        wrong_count,
        *[(IndexError, Call(T(1, 5), np.array([n]), -100, *rest)) for n in (5, -4)],
    ]


OPS = [
    fused(
        "layer_norm",
        layer_norm,
        row_norm_inputs(2),
        (ShapeError, Call(T(2, 3), (2,), None, None, EPS)),
        (ShapeError, Call(T(2, 3), (3,), T(2), None, EPS)),
        memory=[WIDENED],
    ),
    fused(
        "rms_norm",
        rms_norm,
        row_norm_inputs(1),
        (ShapeError, Call(T(2, 3), (2,), None, EPS)),
        memory=[WIDENED],
    ),
    fused(
        "group_norm",
        group_norm,
        group_norm_inputs,
        (ValueError, Call(T(2, 3), 2, None, None, EPS)),
        (ValueError, Call(T(2, 3), 0, None, None, EPS)),
        memory=[WIDENED, Temporaries(0.5, "the normalised values, before the weight and the bias")],
    ),
    Op(
        "batch_norm",
        batch_norm,
        batch_norm_inputs,
        FLOATS,
        [(ShapeError, Call(T(2, 3), T(2), None, EPS))],
        lambda f, *args: f(*args)[0],
        fused=True,
        effort=4,
        memory=[WIDENED, CHANNELS_LAST],
    ),
    Op(
        "batch_norm/statistics",
        batch_statistics,
        batch_norm_inputs,
        call=lambda f, x, *args: [statistic.to(x.dtype) for statistic in f(x, *args)[1:]],
        differentiable=False,
        fused=True,
        memory=[WIDENED, CHANNELS_LAST],
    ),
    fused(
        "batch_norm_inference",
        batch_norm_inference,
        batch_norm_inference_inputs,
        (ShapeError, Call(T(2, 3), T(2), T(2), None, None, EPS)),
        memory=[WIDENED],
    ),
    fused(
        "scaled_dot_product_attention",
        attention,
        attention_inputs,
        (ShapeError, Call(T(2, 3), T(2, 4), T(2, 4))),
        (ShapeError, Call(T(2, 3), T(4, 3), T(5, 3))),
        (ShapeError, Call(T(2, 3), T(4, 3), T(4, 3), T(3, 3))),
        effort=5,
        memory=[
            WIDENED,
            Temporaries(12, "all the scores, for the gradient of a mask", forward=False),
        ],
    ),
    fused(
        "lstm",
        lstm,
        lstm_inputs,
        (ShapeError, Call(T(1, 2, 3), T(2, 1), T(2, 1), T(4, 2), T(4, 1), None, None)),
        (ShapeError, Call(T(1, 2, 3), T(3, 1), T(2, 1), T(4, 3), T(4, 1), None, None)),
        memory=[WIDENED, Temporaries(7, "four gates and a cell state for each step")],
    ),
    fused(
        "cross_entropy",
        cross_entropy,
        lambda s: label_inputs(s, s.pick("mean", "sum", "none")),
        *label_errors("mean"),
        (ValueError, Call(T(1, 5), np.array([0]), -100, "average")),
    ),
    Op(
        "mse_loss",
        lambda x, target: ((x - target) ** 2).mean(),
        regression_inputs,
        FLOATS,
        [(ShapeError, Call(T(3, 1), T(3)))],
        memory=[Temporaries(0.6, "all the differences are made before they are reduced")],
    ),
    Op("pick_labels", pick_labels, label_inputs, FLOATS, label_errors(), memory=[SCATTERS]),
]
