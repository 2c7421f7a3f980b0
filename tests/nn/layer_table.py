"""One record for each way of using a layer or a loss, runnable on this library or on PyTorch.

`layer("Linear", 3, 2)(x(4, 3))` builds `nn.Linear(3, 2)` and calls it on a (4, 3) tensor.
Floating-point arguments get a gradient if they are positional, and none if they go by keyword.
"""

import dataclasses
import importlib

import numpy as np

rng = np.random.default_rng(0)


def x(*shape):
    return rng.standard_normal(shape)


def unit(*shape):
    return rng.uniform(0.1, 0.9, shape)


def labels(classes, *shape):
    return rng.integers(0, classes, shape)


def signs(*shape):
    return np.resize([1.0, -1.0, -1.0], shape)


def distributions(*shape, axis=-1):
    values = unit(*shape)
    return values / values.sum(axis, keepdims=True)


def hidden(*shape):
    """A bool attention mask that leaves every query its first key."""
    mask = rng.random(shape) < 0.4
    mask[..., 0] = False
    return mask


def causal(size):
    return np.triu(np.full((size, size), -np.inf), 1)


SAME = object()  # Stands for the argument before it: the very same tensor.


def _describe(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype.kind}{list(value.shape)}"
    if isinstance(value, tuple):
        return "(" + ",".join(map(_describe, value)) + ")"
    return "same" if value is SAME else str(value)


def _signature(args, kwargs):
    parts = [*map(_describe, args), *(f"{key}={_describe(v)}" for key, v in kwargs.items())]
    return "(" + ",".join(parts).replace(" ", "") + ")"


def _convert(lib, value, dtype, requires_grad=False):
    if isinstance(value, Case):
        return value.build(lib, dtype)
    if isinstance(value, tuple):
        return tuple(_convert(lib, item, dtype, requires_grad) for item in value)
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.kind != "f":
        return lib.tensor(value)
    return lib.tensor(value.astype(dtype), requires_grad=requires_grad)


def leaves(value):
    """The entries of nested tuples, without the Nones."""
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    options: tuple | None  # The constructor's (args, kwargs); None for a function.
    args: tuple = ()
    kwargs: dict = dataclasses.field(default_factory=dict)
    true_gradient: bool = True  # False where the gradient is by design not the derivative.

    def __call__(self, *args, **kwargs):
        return dataclasses.replace(self, args=args, kwargs=kwargs)

    def __str__(self):
        options = _signature(*self.options) if self.options else ""
        return self.name + options + _signature(self.args, self.kwargs)

    def build(self, lib, dtype):
        """The module, made from the classes of `lib`."""
        nn = importlib.import_module(lib.__name__ + ".nn")
        if self.options is None:
            module = nn.Module()
            module.forward = getattr(nn.functional, self.name)
            return module
        args, kwargs = self.options
        kwargs = {key: _convert(lib, value, dtype) for key, value in kwargs.items()}
        return getattr(nn, self.name)(*_convert(lib, args, dtype), **kwargs).to(getattr(lib, dtype))

    def inputs(self, lib, dtype):
        """The arguments of one call, and those of them that get a gradient."""
        args = list(_convert(lib, self.args, dtype, requires_grad=True))
        variables = [leaf for leaf in leaves(args) if getattr(leaf, "requires_grad", False)]
        for place, value in enumerate(args):
            if value is SAME:
                args[place] = args[place - 1]
        kwargs = {key: _convert(lib, value, dtype) for key, value in self.kwargs.items()}
        return args, kwargs, variables


def layer(name, *args, **kwargs):
    return Case(name, (args, kwargs))


def function(name):
    return Case(name, None)


def not_the_derivative(case):
    return dataclasses.replace(case, true_gradient=False)


ACTIVATIONS = [
    *(
        layer(name)(4 * x(3, 6))
        for name in [
            *("ReLU", "ReLU6", "LeakyReLU", "PReLU", "ELU", "CELU", "SELU", "GELU", "SiLU", "Mish"),
            *("Softplus", "Sigmoid", "LogSigmoid", "Tanh", "Softsign", "Hardtanh", "Hardsigmoid"),
            *("Hardswish", "Hardshrink", "Softshrink", "Tanhshrink", "GLU", "Identity"),
        ]
    ),
    *(
        layer("Sequential", layer("Linear", 3, 5), layer(name, inplace=True))(4 * x(4, 3))
        for name in [
            *("ReLU", "ReLU6", "LeakyReLU", "ELU", "CELU", "SELU", "SiLU", "Mish", "Hardtanh"),
            *("Hardsigmoid", "Hardswish"),
        ]
    ),
    layer("LeakyReLU", 0.3)(x(7)),
    layer("PReLU", 3, 0.1)(x(2, 3, 4)),
    layer("PReLU")(x()),
    layer("Threshold", 0.2, -3.0)(x(9)),
    layer("ELU", 0.6)(x(7)),
    layer("CELU", 0.6)(x(7)),
    layer("GELU", "tanh")(x(7)),
    layer("Softplus", 2.0, 1.5)(x(9)),
    layer("Hardtanh", -0.2, 0.7)(x(9)),
    layer("Softshrink", 0.2)(x(9)),
    layer("GLU", 0)(x(4, 3)),
    *(layer(name, 0)(x(3, 4)) for name in ("Softmax", "Softmin", "LogSoftmax")),
    *(layer("Softmax")(x(*[2] * ndim)) for ndim in (1, 2, 3, 4)),
]

SIMPLE = [
    layer("Linear", 3, 2)(x(4, 3)),
    layer("Linear", 3, 2, bias=False)(x(2, 4, 3)),
    layer("Linear", 1, 1)(x(1)),
    layer("Flatten")(x(2, 3, 4)),
    layer("Flatten", 0, 1)(x(2, 3, 4)),
    layer("Unflatten", 1, (2, -1))(x(2, 6)),
    *(layer(name, 0.0)(x(2, 3, 4)) for name in ("Dropout", "Dropout1d")),
    layer("Dropout2d", 1.0)(x(2, 3, 2, 2)),
    layer("Dropout3d", 1.0)(x(2, 3, 2, 1, 2)),
    layer("Dropout3d", 0.0)(x(3, 2, 1, 2)),
    layer("Embedding", 5, 3)(labels(5, 2, 6)),
    not_the_derivative(layer("Embedding", 5, 3, padding_idx=-2)(np.array([3, 0, 3, 4]))),
    not_the_derivative(layer("Embedding", 5, 3, max_norm=1.2, norm_type=1.0)(labels(4, 7))),
    layer("CosineSimilarity")(x(3, 4), x(3, 4)),
    layer("CosineSimilarity", -1)(x(3, 1, 4), x(2, 4)),
    layer("PairwiseDistance")(x(3, 4), x(3, 4)),
    layer("PairwiseDistance", 1.0, keepdim=True)(x(3, 4), x(4)),
    function("normalize")(x(3, 4)),
    function("normalize")(x(3, 4), p=1, dim=0),
    layer("ZeroPad1d", (1, 2))(x(2, 3)),
    layer("ZeroPad2d", (1, -1, 0, 2))(x(2, 3, 3)),
    layer("ZeroPad3d", (1, 0, 0, -1, 2, 1))(x(2, 2, 3, 2)),
    layer("ConstantPad1d", 2, 1.5)(x(2, 3)),
    layer("ConstantPad2d", 1, -2.0)(x(2, 2, 3)),
    layer("ConstantPad3d", 1, 0.5)(x(1, 1, 2, 1, 2)),
    *(
        case
        for kind in ("Reflection", "Replication", "Circular")
        for case in (
            layer(f"{kind}Pad1d", (2, 1))(x(2, 4)),
            layer(f"{kind}Pad2d", (2, 1, 0, 2))(x(1, 2, 3, 4)),
            layer(f"{kind}Pad3d", (2, 1, 0, 1, 1, 2))(x(1, 2, 3, 2, 3)),
        )
    ),
]

CONVOLUTIONS = [
    layer("Conv1d", 2, 3, 3)(x(2, 2, 6)),
    layer("Conv1d", 4, 2, 2, stride=2, padding=1, dilation=2, groups=2, bias=False)(x(4, 7)),
    layer("Conv1d", 2, 2, 4, padding="same")(x(1, 2, 5)),
    layer("Conv1d", 2, 2, 3, padding=2, padding_mode="circular")(x(2, 5)),
    layer("Conv2d", 2, 3, 3, padding=1)(x(2, 2, 4, 5)),
    layer("Conv2d", 2, 3, (2, 3), (2, 1), (1, 0), (1, 2))(x(2, 5, 6)),
    layer("Conv2d", 3, 6, 3, groups=3, padding="valid")(x(1, 3, 4, 4)),
    layer("Conv2d", 1, 2, (2, 4), padding="same", dilation=(3, 1))(x(2, 1, 4, 5)),
    layer("Conv2d", 1, 2, (3, 2), padding="same", padding_mode="reflect")(x(2, 1, 4, 3)),
    layer("Conv2d", 2, 1, 3, 2, (1, 2), padding_mode="replicate")(x(2, 4, 3)),
    layer("Conv3d", 2, 2, 3, padding=1)(x(2, 2, 3, 2, 3)),
    layer("Conv3d", 2, 4, (2, 1, 2), (2, 1, 1), (1, 0, 1), (2, 1, 2), groups=2)(x(2, 5, 2, 3)),
    layer("Conv3d", 1, 2, (2, 3, 2), padding="same", dilation=(1, 1, 2))(x(1, 1, 3, 2, 3)),
    layer("Conv3d", 1, 1, (4, 2, 3), padding="same", padding_mode="reflect")(x(1, 3, 2, 2)),
    layer("Conv3d", 1, 2, 2, 2, (1, 0, 1), padding_mode="replicate")(x(1, 1, 3, 2, 2)),
    layer("Conv3d", 2, 2, 2, 1, (1, 1, 0), 1, 2, False, "circular")(x(1, 2, 2, 2, 3)),
    function("conv1d")(x(2, 2, 5), x(3, 2, 2), x(3), stride=2),
    function("conv2d")(x(1, 2, 4, 4), x(2, 2, 3, 3), padding="same"),
    function("conv3d")(x(1, 2, 3, 3, 2), x(2, 2, 2, 2, 1), x(2), padding="valid"),
    layer("ConvTranspose1d", 2, 3, 3, 2, 1, 1)(x(2, 2, 4)),
    layer("ConvTranspose1d", 2, 1, 2, 3)(x(2, 3), output_size=[10]),
    layer("ConvTranspose2d", 2, 3, 4, 2, 1, bias=False)(x(2, 2, 3, 2)),
    layer("ConvTranspose2d", 4, 2, (2, 3), (1, 2), (0, 1), (0, 1), 2, True, (2, 1))(x(4, 2, 3)),
    layer("ConvTranspose2d", 1, 2, 3, 2, 1)(x(1, 1, 3, 3), output_size=(1, 2, 6, 5)),
    layer("ConvTranspose3d", 2, 1, 2, 2)(x(2, 2, 2, 1, 2)),
    layer("ConvTranspose3d", 2, 2, 2, (2, 1, 1), (1, 0, 0), (1, 0, 1), 2, True, 2)(x(2, 2, 1, 2)),
    layer("ConvTranspose3d", 1, 1, 3, 2, 1)(x(1, 1, 2, 2, 2), output_size=(4, 3, 4)),
    function("conv_transpose1d")(x(1, 2, 3), x(2, 2, 3), x(2), dilation=2),
    function("conv_transpose2d")(x(1, 2, 2, 3), x(2, 1, 2, 2), stride=2),
    function("conv_transpose3d")(x(1, 2, 2, 1, 2), x(2, 1, 1, 2, 2), stride=(3, 1, 2)),
]

POOLING = [
    layer("MaxPool1d", 2)(x(2, 2, 7)),
    layer("MaxPool1d", 3, 2, 1, 2, return_indices=True, ceil_mode=True)(x(2, 8)),
    layer("MaxPool2d", 2)(x(2, 2, 5, 4)),
    layer("MaxPool2d", (3, 2), (2, 1), (1, 0), return_indices=True, ceil_mode=True)(x(2, 6, 4)),
    layer("MaxPool3d", 2)(x(2, 2, 5, 2, 3)),
    layer("MaxPool3d", (3, 1, 2), 2, (1, 0, 1), (2, 1, 1), True, True)(x(2, 6, 2, 3)),
    layer("AvgPool1d", 3, 2, 1)(x(2, 2, 7)),
    layer("AvgPool1d", 3, 2, 1, ceil_mode=True, count_include_pad=False)(x(2, 6)),
    layer("AvgPool2d", 2)(x(2, 2, 5, 4)),
    layer("AvgPool2d", 3, 2, 1, ceil_mode=True)(x(2, 6, 4)),
    layer("AvgPool2d", (2, 3), 1, divisor_override=2)(x(1, 2, 3, 4)),
    layer("AvgPool3d", 2, divisor_override=3)(x(2, 1, 4, 2, 3)),
    layer("AvgPool3d", (3, 2, 1), 2, (1, 1, 0), True, False)(x(2, 4, 3, 2)),
    layer("AdaptiveAvgPool1d", 3)(x(2, 2, 7)),
    layer("AdaptiveAvgPool2d", 1)(x(2, 2, 3, 4)),
    layer("AdaptiveAvgPool2d", (None, 5))(x(2, 3, 4)),
    layer("AdaptiveAvgPool3d", 1)(x(2, 2, 3, 2)),
    layer("AdaptiveAvgPool3d", (3, None, 2))(x(1, 2, 4, 2, 3)),
    layer("AdaptiveMaxPool1d", 3, return_indices=True)(x(2, 7)),
    layer("AdaptiveMaxPool2d", (2, None))(x(2, 2, 5, 3)),
    layer("AdaptiveMaxPool3d", (2, 1, None), return_indices=True)(x(2, 3, 3, 2)),
    function("max_pool1d")(x(2, 2, 6), 2, 1),
    function("max_pool2d")(x(1, 2, 5, 5), 2, 1, 0, 2),
    function("max_pool3d")(x(1, 2, 3, 3, 2), 2, 1, return_indices=True),
    function("avg_pool1d")(x(2, 2, 6), kernel_size=3),
    function("avg_pool2d")(x(1, 2, 4, 4), 2, stride=1),
    function("avg_pool3d")(x(1, 2, 3, 3, 3), 3, 2, 1, ceil_mode=True),
    function("adaptive_avg_pool1d")(x(2, 2, 5), 2),
    function("adaptive_avg_pool2d")(x(1, 2, 5, 4), (2, 3)),
    function("adaptive_avg_pool3d")(x(1, 1, 2, 5, 3), (3, 2, 1)),
    function("adaptive_max_pool1d")(x(2, 2, 5), 2),
    function("adaptive_max_pool2d")(x(1, 2, 5, 4), 2, return_indices=True),
    function("adaptive_max_pool3d")(x(1, 2, 3, 2, 3), 2),
]

NORMS = [
    layer("BatchNorm1d", 3)(x(5, 3)),
    layer("BatchNorm1d", 3, momentum=None, affine=False)(x(2, 3, 4)),
    layer("BatchNorm2d", 2, 1e-2, 0.3)(x(3, 2, 2, 3) + 2),
    layer("BatchNorm2d", 2, track_running_stats=False, bias=False)(x(3, 2, 2, 3)),
    layer("BatchNorm3d", 2)(x(2, 2, 2, 1, 3)),
    layer("InstanceNorm1d", 2)(x(2, 5)),
    layer("InstanceNorm1d", 2, affine=True, track_running_stats=True)(x(3, 2, 5)),
    layer("InstanceNorm2d", 2, momentum=0.4, track_running_stats=True)(x(2, 2, 3, 2)),
    layer("InstanceNorm3d", 2)(x(2, 2, 1, 3)),
    layer("InstanceNorm3d", 2, affine=True, track_running_stats=True)(x(2, 2, 2, 3, 2)),
    layer("LayerNorm", 4)(x(2, 3, 4)),
    layer("LayerNorm", (3, 4), 1e-2, bias=False)(x(2, 3, 4)),
    layer("LayerNorm", 4, elementwise_affine=False)(x(4)),
    layer("RMSNorm", 4)(x(2, 3, 4)),
    layer("RMSNorm", (3, 4), 1e-2, elementwise_affine=False)(x(2, 3, 4)),
    layer("GroupNorm", 2, 4)(x(2, 4, 3)),
    layer("GroupNorm", 1, 4, affine=False)(x(3, 4)),
    function("layer_norm")(x(3, 4), [4], x(4)),
    function("group_norm")(x(2, 4, 2, 2), 4, x(4), x(4)),
    function("batch_norm")(x(4, 3), running_mean=x(3), running_var=unit(3)),
    function("instance_norm")(x(2, 3, 4)),
]

RESAMPLING = [
    layer("Upsample", scale_factor=2)(x(1, 2, 2, 3)),
    layer("Upsample", (3, 1, 4), mode="nearest-exact")(x(1, 1, 2, 3, 3)),
    layer("Upsample", scale_factor=1.7)(x(1, 2, 6)),
    layer("Upsample", 7, mode="linear")(x(2, 1, 4)),
    layer("Upsample", scale_factor=(1.7, 0.6), mode="bilinear")(x(1, 2, 3, 4)),
    layer("Upsample", None, 1.7, "bilinear", recompute_scale_factor=True)(x(1, 1, 3, 4)),
    layer("Upsample", 3, mode="trilinear", align_corners=True)(x(1, 1, 2, 4, 2)),
    layer("Upsample", (5, 3), mode="bicubic")(x(1, 2, 3, 4)),
    layer("Upsample", (1, 6), mode="bicubic", align_corners=True)(x(1, 1, 3, 4)),
    layer("Upsample", (2, 3), mode="area")(x(1, 2, 5, 4)),
    layer("Upsample", (2, 3, 1), mode="area")(x(1, 2, 3, 2, 3)),
    layer("Upsample", scale_factor=(2, 1.5, 0.7))(x(1, 2, 2, 2, 3)),
    layer("Upsample", scale_factor=(2, 1, 1.5), mode="trilinear")(x(1, 2, 2, 2, 3)),
    layer("UpsamplingNearest2d", (3, 5))(x(1, 2, 2, 3)),
    layer("UpsamplingBilinear2d", scale_factor=2)(x(1, 2, 2, 3)),
    layer("PixelShuffle", 2)(x(2, 8, 1, 2)),
    layer("PixelUnshuffle", 2)(x(2, 2, 4)),
]

RECURRENT = [
    *(
        case
        for name in ("RNN", "GRU", "LSTM")
        for case in (
            layer(name, 3, 2)(x(4, 2, 3)),
            layer(name, 3, 2, bias=False, batch_first=True)(x(4, 3)),
            layer(name, 2, 2, 2, batch_first=True, bidirectional=True)(x(2, 3, 2)),
            layer(f"{name}Cell", 3, 2)(x(4, 3)),
        )
    ),
    layer("RNN", 3, 2, 2, "relu")(x(3, 2, 3), x(2, 2, 2)),
    layer("GRU", 3, 2, bidirectional=True)(x(3, 3), x(2, 2)),
    layer("GRU", 2, 2, 2, dropout=1.0)(x(3, 2, 2)),
    layer("LSTM", 3, 2, 2)(x(3, 4, 3), (x(2, 4, 2), x(2, 4, 2))),
    layer("LSTM", 3, 2, bidirectional=True)(x(3, 3), (x(2, 2), x(2, 2))),
    layer("LSTM", 2, 3, 2, proj_size=1, bidirectional=True)(x(3, 1, 2), (x(4, 1, 1), x(4, 1, 3))),
    layer("RNNCell", 3, 2, False, "relu")(x(3), x(2)),
    layer("GRUCell", 3, 2)(x(4, 3), x(4, 2)),
    layer("LSTMCell", 3, 2)(x(4, 3), (x(4, 2), x(4, 2))),
    layer("LSTMCell", 3, 2, bias=False)(x(3), (x(2), x(2))),
]


def _attention_cases(**options):
    def attention(**settings):
        return layer("MultiheadAttention", 4, 2, **settings)

    def cross():
        return x(3, 2, 4), x(5, 2, 4), SAME

    return [
        attention()(x(3, 2, 4), SAME, SAME, **options),
        attention(bias=False, batch_first=True)(x(2, 3, 4), x(2, 5, 4), x(2, 5, 4), **options),
        attention(kdim=3, vdim=2)(x(3, 4), x(5, 3), x(5, 2), key_padding_mask=hidden(5), **options),
        attention()(*cross(), attn_mask=hidden(3, 5), key_padding_mask=hidden(2, 5), **options),
        attention()(*cross(), attn_mask=x(4, 3, 5), average_attn_weights=False, **options),
        attention()(x(3, 4), SAME, SAME, None, options["need_weights"], x(3, 3)),
        attention()(x(3, 2, 4), SAME, SAME, attn_mask=causal(3), is_causal=True, **options),
        attention()(x(3, 2, 4), SAME, SAME, attn_mask=causal(3) < 0, **options),
        attention(add_bias_kv=True, add_zero_attn=True)(*cross(), attn_mask=x(3, 5), **options),
        attention(add_zero_attn=True)(*cross(), key_padding_mask=x(2, 5), **options),
    ]


_ENCODER_LAYER = layer("TransformerEncoderLayer", 4, 2, 3, 0.0)
_DECODER_LAYER = layer("TransformerDecoderLayer", 4, 2, 3, 0.0)

ATTENTION = [
    *_attention_cases(need_weights=True),
    *_attention_cases(need_weights=False),
    _ENCODER_LAYER(x(3, 2, 4), src_key_padding_mask=hidden(2, 3)),
    layer("TransformerEncoderLayer", 4, 2, 3, 0.0, "gelu", 1e-3, True, True, False)(
        x(2, 3, 4), src_mask=causal(3), is_causal=True
    ),
    layer("TransformerEncoderLayer", 4, 1, 3, 0.0, layer("PReLU"))(x(3, 4)),
    _DECODER_LAYER(x(3, 2, 4), x(2, 2, 4), tgt_mask=causal(3), memory_mask=x(3, 2)),
    layer("TransformerDecoderLayer", 4, 2, 3, 0.0, batch_first=True, norm_first=True)(
        x(2, 3, 4), x(2, 5, 4), memory_key_padding_mask=hidden(2, 5)
    ),
    layer("TransformerEncoder", _ENCODER_LAYER, 2, layer("LayerNorm", 4), False)(
        x(3, 2, 4), mask=hidden(3, 3), src_key_padding_mask=hidden(2, 3)
    ),
    layer("TransformerDecoder", _DECODER_LAYER, 2)(x(3, 1, 4), x(2, 1, 4), tgt_mask=causal(3)),
    layer("Transformer", 4, 2, 1, 1, 3, 0.0)(
        x(4, 2, 4),
        x(3, 2, 4),
        src_mask=hidden(4, 4),
        tgt_mask=causal(3) < 0,
        memory_mask=hidden(3, 4),
        src_key_padding_mask=hidden(2, 4),
        tgt_key_padding_mask=hidden(2, 3),
        memory_key_padding_mask=hidden(2, 4),
    ),
]


def _loss_cases(reduction):
    def loss(name, *args, **kwargs):
        return layer(name + "Loss", *args, reduction=reduction, **kwargs)

    some_ignored = np.array([0, 2, 1, 2, 3])
    class_options = [{}, {"weight": unit(4)}, {"ignore_index": 2, "weight": unit(4)}]
    smoothed = [{**options, "label_smoothing": 0.2} for options in class_options]
    return [
        *(loss(name)(x(4, 3), x(4, 3)) for name in ("MSE", "L1", "Huber", "SmoothL1")),
        loss("MSE")(x(), x()),
        loss("Huber", delta=0.4)(x(9), x(9)),
        *(loss("SmoothL1", beta=beta)(x(9), x(9)) for beta in (0.0, 2.0)),
        *(
            function(name)(x(4, 3), x(4, 3), weight=unit(4, 3), reduction=reduction)
            for name in ("mse_loss", "l1_loss", "huber_loss")
        ),
        *(
            loss("GaussianNLL")(x(4, 3), x(4, 3), 1 + unit(*s))
            for s in ((4, 3), (4, 1), (4,), (1, 3))
        ),
        loss("GaussianNLL", full=True)(x(4), x(4), 0.7),
        not_the_derivative(loss("GaussianNLL", eps=0.5)(x(6), x(6), unit(6))),
        loss("PoissonNLL")(x(5), 3 * unit(5)),
        loss("PoissonNLL", False, True)(unit(5), target=np.arange(5.0)),
        *(loss("NLL", **options)(x(5, 4), some_ignored) for options in class_options),
        loss("NLL", unit(4))(x(2, 4, 3, 2), labels(4, 2, 3, 2)),
        loss("NLL")(x(4), np.array(1)),
        *(loss("CrossEntropy", **o)(x(5, 4), some_ignored) for o in class_options + smoothed),
        loss("CrossEntropy")(x(4, 3), np.array([0, -100, 2, 1])),
        loss("CrossEntropy")(x(4), np.array(3)),
        loss("CrossEntropy", ignore_index=0)(x(2, 4, 3, 2), labels(4, 2, 3, 2)),
        loss("CrossEntropy", unit(4), label_smoothing=0.1)(x(2, 4, 3), labels(4, 2, 3)),
        loss("CrossEntropy")(x(5, 4), distributions(5, 4)),
        loss("CrossEntropy")(x(4), distributions(4)),
        loss("CrossEntropy", **smoothed[1])(x(2, 4, 3), distributions(2, 4, 3, axis=1)),
        loss("BCE")(unit(4, 3), unit(4, 3)),
        loss("BCE", unit(3))(unit(4, 3), target=unit(4, 3).round()),
        loss("BCEWithLogits")(x(4, 3), unit(4, 3)),
        loss("BCEWithLogits", unit(4, 1), pos_weight=4 * unit(3))(x(4, 3), unit(4, 3)),
        loss("KLDiv")(x(3, 4), distributions(3, 4)),
        loss("KLDiv")(x(2, 2), target=np.eye(2)),
        loss("KLDiv", log_target=True)(x(3, 4), x(3, 4)),
        loss("SoftMargin")(x(3, 4), target=signs(3, 4)),
        loss("MultiLabelSoftMargin", unit(4))(x(3, 4), target=unit(3, 4).round()),
        loss("HingeEmbedding", 0.6)(x(3, 4), target=signs(3, 4)),
        loss("MarginRanking", 0.3)(x(7), x(7), target=signs(7)),
        loss("CosineEmbedding", -0.2)(x(6, 3), x(6, 3), target=signs(6)),
        loss("CosineEmbedding")(x(3), x(3), target=signs()),
        loss("MultiMargin")(x(5, 4), labels(4, 5)),
        loss("MultiMargin", 2, 0.7, unit(4))(x(5, 4), labels(4, 5)),
        loss("MultiMargin")(x(4), np.array(2)),
        loss("MultiLabelMargin")(x(3, 3), np.array([[2, 0, -1], [1, -1, 2], [-1, 0, 0]])),
        loss("TripletMargin")(x(6, 3), x(6, 3), x(6, 3)),
        loss("TripletMargin", 0.5, 1.0, swap=True)(x(6, 3), x(6, 3), x(6, 3)),
    ]


LOSSES = [
    *(case for reduction in ("mean", "sum", "none") for case in _loss_cases(reduction)),
    layer("KLDivLoss", reduction="batchmean")(x(3, 4), distributions(3, 4)),
]

CASES = [
    *ACTIVATIONS,
    *SIMPLE,
    *CONVOLUTIONS,
    *POOLING,
    *NORMS,
    *RESAMPLING,
    *RECURRENT,
    *ATTENTION,
    *LOSSES,
]
