"""What an export refuses, and what it leaves as it was."""

import functools
import io
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx_support import BATCH, File

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn
from tinygrad_like.onnx._layers import Kernels


def refused(function, message, example=None, **options):
    example = tg.rand(4, 4) if example is None else example
    buffer = io.BytesIO()
    with pytest.raises(tg.onnx.OnnxExporterError, match=message) as caught:
        tg.onnx.export(function, example, buffer, **options)
    assert not buffer.getvalue()
    return str(caught.value)


def swallows_errors(x):
    try:
        return x * x.sum().item()
    except Exception:
        return x


def read_after_a_write(x):
    y = tg.zeros(4)
    view = y[1:]
    y += x[0]
    return x * float(view[0])


READS = {
    "item": lambda x: x * x.max().item(),
    "if": lambda x: x if x.sum() > 0 else -x,
    "numpy": lambda x: tg.tensor(np.sin(x.numpy())),
    "dlpack": lambda x: tg.tensor(np.from_dlpack(x * 2)),
    "tolist": lambda x: tg.tensor(x.tolist()),
    "nonzero": lambda x: x.nonzero(),
    "mask": lambda x: x[x > 0.5],
    "slice": lambda x: x[: x[0].argmax()],
    "draw": lambda x: x * tg.rand(()).item(),
    "swallowed": swallows_errors,
    "written": read_after_a_write,
    "jitted": tg.jit(lambda x: x * (x + 1).max().item()),
    "thread": lambda x: x * ThreadPoolExecutor().submit(x.sum().item).result(),
}


@pytest.mark.parametrize("function", READS.values(), ids=READS)
def test_a_read_that_would_be_frozen(function):
    refused(function, "Python reads a value")


def test_the_message_gives_the_line_and_the_op():
    message = refused(lambda x: tg.linalg.inv(x), "Python reads")
    assert "test_onnx_safety.py" in message
    assert "lambda x: tg.linalg.inv(x)" in message


def test_reads_of_parameters_and_checks_of_arguments_are_fine():
    scale = nn.Parameter(tg.tensor(2.0))
    File(lambda x: x * (scale + 1).item(), tg.rand(3)).check(tg.rand(3))
    File(lambda x: F.binary_cross_entropy(x, x.flip(0)), tg.rand(3)).check(tg.rand(3))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (tg.erfinv, "erfinv"),
        (lambda x: x.cumprod(0), "cumprod"),
        (lambda x: tg.linalg.solve_triangular(tg.eye(4), x, upper=True), "solve"),
        (lambda x: x.view(tg.int32) + 1, r"view\(dtype\)"),
        (tg.func.grad(lambda x: F.layer_norm(x, (4,)).sin().sum()), "the gradient of layer_norm"),
    ],
)
def test_an_op_that_cannot_be_written_is_named(function, name):
    refused(function, f"no op for {name}")
    File(lambda x: (function(x), x + 1)[1], tg.rand(4, 4)).check(tg.rand(4, 4))


@pytest.mark.parametrize(
    ("kernel", "function"),
    [("layer_norm", lambda x: F.layer_norm(x, (4,))), ("softmax", lambda x: x.softmax(1))],
)
def test_a_fused_op_without_an_onnx_form_is_written_as_its_decomposition(
    kernel, function, monkeypatch
):
    monkeypatch.delattr(Kernels, kernel)
    File(function, tg.rand(3, 4)).check(tg.rand(3, 4))


def test_what_changes_between_calls():
    calls, earlier = [], [tg.zeros(4, 4)]
    generator = np.random.default_rng(0)

    def counts(x):
        calls.append(None)
        return x * len(calls)

    def remembers(x):
        earlier.append(x * 2)
        return x + earlier[-2]

    refused(counts, "no simple rule")
    refused(remembers, "an earlier call")
    refused(lambda x: x * tg.tensor(generator.random(4)), "other values in each call")
    before = random.getstate()
    refused(lambda x: -x if random.random() < 1e-9 else x, "Python's or NumPy's random")
    assert random.getstate() == before
    refused(lambda x: x + np.random.rand(), "Python's or NumPy's random")


def test_work_that_cannot_be_heard():
    shared = tg.from_numpy(array := np.zeros((4, 4), np.float32))
    refused(lambda x: ThreadPoolExecutor().submit(x.exp).result() + 1, "another thread")
    refused(lambda x: (shared.copy_(x), x * float(array.sum()))[1], "NumPy shares")
    assert not array.any()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: tg.stack([row * 2 for row in x]), "other ops when 'batch' changes"),
        (lambda x: x.sin() if len(x) > 500 else x.cos(), "other ops when 'batch' changes"),
        (lambda x: x.sin() if len(x) % 32 else x.cos(), "other ops when 'batch' changes"),
        (lambda x: x + tg.zeros(4, 4), "fails with the sizes"),
        (lambda x: -x if len(x) == 777 else x, "other ops when 'batch' changes"),
        (lambda x: x.clamp(max=1e6) if len(x) > 8 else x, "other ops when 'batch' changes"),
        (lambda x: x.flip(0) if len(x) * 3 > 10**6 else x.clone(), "no simple rule|other ops"),
        (lambda x: (F.pad(x, (0, 0, 0, 9 - len(x))) if len(x) < 9 else x)[:5000], "other values"),
        (lambda x: x * (2 if 7 * len(x) > 4000 else 1), "no simple rule"),
        (lambda x: x * 2.0 ** -len(x), "no simple rule"),
        (
            lambda x: x * tg.tensor([*range(len(x))])[:, None],
            "other values in each call or at each size",
        ),
        (lambda x: x + 1 if len(x) == 1 else x, "other ops when 'batch' changes"),
        (lambda x: x[:2] + tg.ones_like(x[:2]), "other values than the model"),
        (lambda x: x.squeeze(), r"squeeze\(\) also drops"),
        (lambda x: x.squeeze(0).sum(0), r"squeeze\(\) also drops"),
        (lambda x: x[: len(x) // 4].squeeze(), r"sizes {'batch': 4}"),
    ],
)
def test_a_batch_that_cannot_be_free(function, message):
    refused(function, message, dynamic_axes=BATCH, verify=False)
    File(function, tg.rand(4, 4)).check(tg.rand(4, 4))


def test_an_example_of_equal_rows_hides_no_change_of_order():
    def function(x):
        return x[[2, 1, 0]] if len(x) == 3 else x

    refused(function, "other values than the model", tg.ones(1, 4), dynamic_axes=BATCH)


def test_sizes_that_the_model_rules_out_do_not_count():
    def function(x):
        assert len(x) > 1
        return x.squeeze()

    File(function, tg.rand(4, 1), dynamic_axes=BATCH, verify=True).check(tg.rand(2, 1))


def test_a_causal_example_does_not_fix_the_mask():
    attention, x = nn.MultiheadAttention(4, 2), tg.randn(3, 4)

    def attend(x, mask):
        return attention(x, x, x, attn_mask=mask, need_weights=False)

    causal = nn.Transformer.generate_square_subsequent_mask(3)
    File(attend, (x, causal)).check(x, causal.T)
    assert not tg.onnx.is_in_onnx_export()


def test_a_cache_that_the_first_call_fills():
    steps = functools.cache(lambda n: tg.arange(n).sqrt())
    File(lambda x: x * steps(4), tg.rand(4)).check(tg.rand(4))


@pytest.mark.parametrize(
    ("function", "mean", "deviation"),
    [
        (lambda x: F.dropout(x, 0.2, training=True), 1, 0.5),
        (lambda x: tg.randn_like(x) - tg.randn_like(x), 0, 2**0.5),
        (lambda x: tg.normal(x, x * 3), 1, 3),
        (lambda x: x.clone().uniform_(2, 5), 3.5, 0.75**0.5),
        (lambda x: tg.randint(1, 3, x.shape), 1.5, 0.5),
        (lambda x: F.scaled_dot_product_attention(*[x[:, None, None]] * 3, dropout_p=0.2), 1, 0.5),
    ],
)
def test_draws_stay_random(function, mean, deviation):
    file = File(function, tg.ones(5), dynamic_axes=BATCH, verify=True)
    (one,), (other,) = file(tg.ones(40_000)), file(tg.ones(40_000))
    assert not np.array_equal(one, other)
    assert (one.mean(), one.std()) == pytest.approx((mean, deviation), abs=0.1)


class Restless(nn.Module):
    def __init__(self, fails):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
        self.register_buffer("total", tg.zeros(4))
        self.register_buffer("last", tg.zeros(4))
        self.generator = tg.Generator().manual_seed(1)
        self.calls, self.history, self.fails = 0, [], fails

    def forward(self, x):
        self.calls += 1
        self.history.append(x)
        self.total += x.sum(0) + tg.rand(4) + tg.rand(4, generator=self.generator)
        self.last = x[0]
        self.layers[0].weight.data *= 2
        self.layers[0].bias.data = tg.ones(4)
        return x.erfinv() if self.fails else self.layers(x)


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_and_the_random_streams_are_left_alone(fails):
    model, x = Restless(fails), tg.rand(5, 4)
    model.layers[2].eval()
    loss = model.layers(x.requires_grad_()).sum()

    def state():
        tensors = [*model.state_dict().values(), tg.get_rng_state(), model.generator.get_state(), x]
        modes = [module.training for module in model.modules()]
        return [t.tolist() for t in tensors], modes, model.calls, len(model.history)

    before = state()
    if fails:
        refused(model, "erfinv", x, dynamic_axes=BATCH)
    else:
        File(model, x, dynamic_axes=BATCH, verify=True)
    assert state() == before
    loss.backward()  # The weight that it saved still has its version.


def test_a_model_in_training_is_written_in_eval_mode():
    model = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout())
    model(tg.randn(9, 4))
    file = File(model, tg.randn(3, 4))
    assert model.training
    model.eval()
    file.check(tg.randn(3, 4))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: lambda x: model(x).softmax(1),
        lambda model: tg.jit(lambda x: [layer(x) for layer in [model]]),
        lambda model: tg.no_grad()(lambda x, layers=(model,): layers[0](x)),
        lambda model: tg.jit(model.forward),
        functools.partial,
    ],
)
def test_so_is_a_model_that_a_function_calls(wrap):
    model = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout())
    file = File(wrap(model), tg.randn(3, 4))
    assert model.training
    model.eval()
    file.check(tg.randn(3, 4))


def test_an_input_that_the_model_writes_to():
    x = tg.full((3,), -1.0)
    assert File(nn.ReLU(inplace=True), x)(tg.tensor([-2.0, 0.0, 2.0]))[0].tolist() == [0, 0, 2]
    assert x.tolist() == [-1] * 3


def test_an_existing_file_outlives_a_failure(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    tg.onnx.export(nn.Linear(2, 2), (tg.rand(2),), path)
    before = path.read_bytes()
    with pytest.raises(tg.onnx.OnnxExporterError):
        tg.onnx.export(tg.erfinv, tg.rand(2), path)

    def full_disk(_):
        raise OSError("no space")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        tg.onnx.export(nn.Linear(2, 3), tg.rand(2), str(path))
    assert path.read_bytes() == before
    assert [*tmp_path.iterdir()] == [path]
    onnx.checker.check_model(path)


@pytest.mark.parametrize("opset", [18, 21])
def test_names_and_nested_arguments(opset):
    def function(pair, scale, *, shift):
        return {"sum": (pair[0] + pair[1]) * scale + shift, "none": None, "first": pair[0]}

    x = tg.ones(2, 3)
    file = File(
        function,
        ([x, x], 2.0),
        kwargs={"shift": tg.ones(3)},
        input_names=["a b\n", "add_1"],
        output_names=["sum"],
        dynamic_axes={"a b\n": {0: "n"}, "add_1": {-2: "n"}, "sum": {0: "rows"}},
        opset_version=opset,
    )
    graph = file.proto.graph
    names = [value.name for value in (*graph.input, *graph.output)]
    assert names == ["a b\n", "add_1", "input_2", "sum", "output_1"]
    assert [y.type.tensor_type.shape.dim[0].dim_param for y in graph.output] == ["rows", "n"]
    assert file.proto.opset_import[0].version == opset
    assert file(tg.ones(1, 3), tg.zeros(1, 3), tg.arange(3.0))[0].tolist() == [[2, 3, 4]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"args": np.ones((3, 2))}, TypeError, "tg.tensor"),
        ({"model": lambda x: 3}, TypeError, "must return tensors"),
        ({"f": None}, TypeError, "a path or a binary file"),
        ({"input_names": "x"}, TypeError, "a list of names"),
        ({"input_names": ["x", "y"]}, ValueError, "2 input_names for 1"),
        ({"output_names": ["weight"]}, ValueError, "named 'weight'"),
        ({"dynamic_axes": {"x": [0]}}, ValueError, "not in .'input', 'output'"),
        ({"dynamic_axes": {"input": [2]}}, ValueError, "no axis 2"),
        ({"dynamic_axes": {"input": {0: "n", 1: "n"}}}, ValueError, "sizes 3 and 2"),
        ({"opset_version": 11}, ValueError, "opset_version"),
        ({"args": tg.ones(3, 2).bfloat16()}, RuntimeError, "bfloat16"),
        ({"model": tg.erf, "args": tg.ones(2).bool().double()}, RuntimeError, "float64"),
    ],
)
def test_bad_arguments(options, error, message):
    usual = {"model": nn.Linear(2, 2), "args": tg.ones(3, 2), "f": io.BytesIO()}
    with pytest.raises(error, match=message):
        tg.onnx.export(**usual | options)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['onnx'] = None; import tinygrad_like as tg; tg.onnx.export"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    assert 'pip install ".[onnx]"' in result.stderr
