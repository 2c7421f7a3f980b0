"""Whole models, at the example's sizes and at others."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from onnx_support import BATCH, File

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn

sys.path.append(str(Path(__file__).parents[3]))
from benchmarks.contestants.torch_style_models import bare_mlp_loss, build
from benchmarks.workloads import MODELS

BATCH_AND_TIME = {"input": {0: "batch", 1: "time"}}


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


def benchmark_model(name):
    workload = replace(MODELS[name], batch=3)
    model = build(tg, workload)
    for parameter, weights in zip(model.parameters(), workload.weights(), strict=True):
        parameter.data = tg.tensor(weights)
    return model, lambda batch: tg.tensor(replace(workload, batch=batch).batches()[1][0])


@pytest.mark.parametrize("name", ["mlp32", "cnn", "lstm", "gpt", "lstm-scratch", "gpt-scratch"])
def test_benchmark_model(name):
    model, batch_of = benchmark_model(name)
    file = File(model, batch_of(3).flip(0), verify=True).check(batch_of(3))
    assert {*model.state_dict()} <= {x.name for x in file.proto.graph.initializer}
    assert not {"ScatterElements", "Shape"} & {*file.ops}


@pytest.mark.parametrize("name", ["mlp32", "cnn", "gpt-scratch"])
def test_free_batch_from_an_example_of_one(name):
    model, batch_of = benchmark_model(name)
    file = File(model, batch_of(1), dynamic_axes=BATCH, verify=True)
    for batch in (1, 2, 19):
        file.check(batch_of(batch))
    assert file.session.get_outputs()[0].shape[0] == "batch"


@pytest.mark.parametrize("name", ["lstm", "gpt"])
def test_free_batch_and_length(name):
    model, batch_of = benchmark_model(name)
    file = File(model, batch_of(1)[:, :8], dynamic_axes=BATCH_AND_TIME, verify=True)
    for batch, length in [(1, 1), (9, 1), (1, 33), (11, 17)]:
        file.check(batch_of(batch)[:, :length])
    assert file.session.get_outputs()[0].shape == ["batch", "time", 65]


def test_a_recurrence_from_scratch_that_asks_for_its_batch():
    from_input, from_state = tg.randn(4, 20), tg.randn(5, 20)

    def lstm(x):
        h = c = tg.zeros(x.shape[0], 5)
        outputs = []
        for step in range(x.shape[1]):
            i, f, g, o = (x[:, step] @ from_input + h @ from_state).chunk(4, 1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            outputs.append(h := o.sigmoid() * c.tanh())
        return tg.stack(outputs, 1)

    File(lstm, tg.randn(1, 3, 4), dynamic_axes=BATCH).check(tg.randn(9, 3, 4))


def test_the_tail_of_a_normal_distribution_keeps_its_digits():
    file = File(lambda x: tg.distributions.Normal(0.0, 1.0).cdf(x).log(), tg.randn(200))
    file.check(tg.linspace(-12, 5, 200))


def test_bare_tensors():
    workload = MODELS["mlp-scratch"]
    weights = [tg.tensor(array.T.copy(), requires_grad=True) for array in workload.weights()]
    one, other = (tuple(map(tg.tensor, batch)) for batch in workload.batches()[:2])
    File(bare_mlp_loss(tg, workload, weights), one, verify=True).check(*other)


def test_layers_become_their_own_ops():
    model, batch_of = benchmark_model("cnn")
    expected = ["Conv", "Relu", "MaxPool"] * 2 + ["Reshape", "Gemm"]
    assert File(model, batch_of(2), dynamic_axes=BATCH).ops == expected
    model, batch_of = benchmark_model("lstm")
    ops = File(model, batch_of(2)).ops
    assert (ops.count("LSTM"), ops.count("Gemm") + ops.count("MatMul")) == (1, 1)


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)),
            *(nn.Conv2d(outputs, outputs, 3, 1, 1, groups=2), nn.BatchNorm2d(outputs)),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, 2)

    def forward(self, x):
        y = self.body(x)
        y += self.shortcut(x)
        return y.relu_()


def test_resnet_with_free_height_and_width():
    model = nn.Sequential(
        *(Residual(3, 4), nn.MaxPool2d(3, 2, 1), Residual(4, 6), nn.AdaptiveAvgPool2d(1)),
        *(nn.Flatten(), nn.Dropout(), nn.Linear(6, 5)),
    )
    model(tg.randn(8, 3, 20, 20) * 3 + 1)
    axes = {"input": {0: "batch", 2: "height", 3: "width"}}
    file = File(model.eval(), tg.randn(2, 3, 32, 32), dynamic_axes=axes, verify=True)
    for shape in [(1, 3, 32, 32), (5, 3, 47, 18)]:
        file.check(tg.randn(shape))


@pytest.mark.parametrize("middle", [nn.ReLU(), nn.MaxPool1d(2)], ids=str)
def test_a_free_length_that_the_layers_can_shrink_to_one(middle):
    model = nn.Sequential(nn.Conv1d(3, 4, 3), middle, nn.Conv1d(4, 5, 2))
    file = File(model, tg.randn(2, 3, 50), dynamic_axes={"input": {2: "time"}}, verify=True)
    for length in (6, 7, 33):
        file.check(tg.randn(2, 3, length))


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_stacked_bidirectional_recurrence(kind):
    model = kind(3, 4, 2, batch_first=True, bidirectional=True, dropout=0.5).eval()
    file = File(model, tg.randn(2, 5, 3), dynamic_axes=BATCH, verify=True)
    file.check(tg.randn(1, 5, 3)).check(tg.randn(9, 5, 3))


def test_transformer_with_two_free_lengths():
    class Translator(nn.Module):
        def __init__(self):
            super().__init__()
            self.core = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)

        def forward(self, source, target, padding):
            mask = nn.Transformer.generate_square_subsequent_mask(target.shape[1])
            return self.core(source, target, tgt_mask=mask, src_key_padding_mask=padding)

    def inputs(batch, read, written):
        padding = tg.rand(batch, read) < 0.3
        return tg.randn(batch, read, 8), tg.randn(batch, written, 8), padding

    names = ["source", "target", "padding"]
    axes = {name: {0: "batch", 1: "written" if name == "target" else "read"} for name in names}
    file = File(Translator().eval(), inputs(2, 6, 6), input_names=names, dynamic_axes=axes)
    file.check(*inputs(1, 1, 1)).check(*inputs(9, 13, 10))


def test_jitted_module():
    model, x = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), tg.randn(2, 5, 8)
    jitted = tg.jit(model)
    jitted(x)
    file = File(jitted, x, dynamic_axes=BATCH).check(tg.randn(6, 5, 8))
    assert file.proto == File(model, x, dynamic_axes=BATCH).proto


def write_through_views(x):
    y = x.clone()
    earlier = y[:, 1]
    y[:, 1:3] *= 2
    y.T[0] = 7
    y[:, ::2] += x[:, 1::2]
    return y, earlier


def fill_an_empty_tensor(x):
    y = tg.empty(len(x), 3)
    for i in range(3):
        y[:, i] = x[:, i] * i
    return y


TABLE = tg.arange(12_000.0).view(2000, 6)
FOLLOWING_THE_BATCH = {
    "writes": write_through_views,
    "empty": fill_an_empty_tensor,
    "detach": lambda x: x.detach() * x.data,
    "itself": lambda x: (x, x, x[:]),
    "last row": lambda x: x[-1],
    "differences": lambda x: (x[1:] - x[:-1]).flatten(),
    "every other": lambda x: x[::2] * 2,
    "mean by hand": lambda x: x.sum(0) / len(x) + x.var(0) * len(x) ** -0.5,
    "pairs": lambda x: (x @ x.T + tg.eye(len(x))).tril().flatten(),
    "diagonal": lambda x: (x @ x.T).diagonal(),
    "table": lambda x: x + TABLE[: len(x)],
    "rows": lambda x: x[tg.arange(len(x)), x.argmax(1)],
    "joined": lambda x: tg.cat([x, x.flip(0), tg.ones(2, 6)]).roll(1, 1),
    "padded": lambda x: F.pad(x, (1, 2, 3, 4), value=5.0),
    "windows": lambda x: x.unfold(1, 3, 1).sum(2),
    "one hot": lambda x: F.one_hot(x.argmin(1), 6),
    "sorted": lambda x: x.sort(0),
    "vmap": tg.func.vmap(lambda row: row.outer(row).softmax(0)),
    "gradient": tg.func.grad(lambda x: (x.tanh().softmax(1) ** 2).sum()),
}


@pytest.mark.parametrize("function", FOLLOWING_THE_BATCH.values(), ids=FOLLOWING_THE_BATCH)
def test_sizes_follow_the_batch(function):
    file = File(function, tg.randn(8, 6), dynamic_axes=BATCH, verify=True)
    for batch in (2, 10, 33):
        file.check(tg.randn(batch, 6))


def test_unnamed_axes_are_tied_only_if_they_must_be():
    x, axes = tg.randn(4, 3), {"input_0": [0], "input_1": [0]}
    File(tg.add, (x, x), dynamic_axes=axes).check(tg.randn(9, 3), tg.randn(9, 3))
    file = File(lambda a, b: a @ b.T / len(b), (x, x), dynamic_axes=axes)
    file.check(tg.randn(9, 3), tg.randn(2, 3))


@pytest.mark.parametrize("dtype", [tg.float16, tg.float64])
def test_other_float_types(dtype):
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.LayerNorm(8), nn.Tanh()).to(dtype)
    File(model, tg.randn(3, 4, dtype=dtype), verify=True).check(tg.randn(3, 4, dtype=dtype))


def test_a_constant_is_stored_without_the_rest_of_its_memory():
    file = File(lambda x: x + TABLE[5], tg.randn(6)).check(tg.randn(6))
    assert file.proto.ByteSize() < 500


def test_numpy_writes_between_ops():
    def function(x):
        array = np.ones(3, np.float32)
        shared = tg.from_numpy(array)
        y = x * shared
        array[1] = 5
        return y + shared

    File(function, tg.randn(3)).check(tg.randn(3))


def test_distances_and_their_gradient_take_a_few_features_at_a_time():
    centres = tg.randn(6, 21)

    def function(x):
        return tg.cdist(x, centres), tg.func.grad(lambda x: tg.cdist(x, centres).sum())(x)

    file = File(function, tg.randn(3, 21), dynamic_axes=BATCH).check(tg.randn(9, 21))
    assert file.ops.count("ReduceSumSquare") >= 3


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.pad(x, (2, 2), "reflect"),
        lambda x: F.pad(x, (0, 2), "reflect"),
        lambda x: x.log_softmax(1),
        lambda x: (x[0].T @ x[0]).softmax(0),
    ],
)
def test_a_free_last_axis_down_to_its_least_size(function):
    file = File(function, tg.randn(1, 5, 10), dynamic_axes={"input": {2: "length"}})
    for length in (3, 4, 40):
        file.check(tg.randn(1, 5, length))
